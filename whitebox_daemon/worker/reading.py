"""Reading a sample into pandas as a plain retrain reads the table, and what memory that takes.

Delimited text is read with `read_csv(usecols=...)`, JSON Lines with `read_json(lines=True)` and
Parquet with `read_parquet(columns=...)`. The parts of a text table are read singly, then joined.
Other layouts have their loaders in `layouts.py`.

These measures let the forecast carry the peak to the whole table:
- `read_growing`: the part of the peak that every further row adds to.
- `read_buffer`: the part that the parser holds for one chunk or file, of at most `units` rows.
- `other_columns_passing`, `other_columns_kept`: what a loader that takes every column would add.
- `split_users`, `split_items`: pandas takes some of these ids for numbers and some for text.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import math
import re
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .layouts import LOADERS
from .meter import Meter, Span, anonymous_bytes, now, peak_bytes, reset_peak, resident_bytes, since

_CHUNK_FIELDS = 2**20
"""pandas' C parser takes the largest power of two of rows that has fewer fields than this."""
_POSITION_BYTES = 16
"""What that parser stores for each field and each line, beside the text."""
_NUMBER_BYTES = 8
"""An int64 or a float64 in a column."""
_STRING_BYTES = 57
"""A Python string's header, and a pointer to it."""
_PADDING_BYTES = 4
"""A Python number says that it takes 28 bytes, and is given 32."""
_LONGEST_NUMBER_BYTES = 24
"""Fields that are longer than this on average are taken for text."""
_HEAD_ROWS = 1000
"""How many rows are read to find the columns' types."""
_SIZED_ROWS = 10_000
"""About how many rows are measured to estimate a frame's memory."""
_ARROW_COPIES = 3
"""A Parquet column is in memory as Arrow's pages, as Arrow's table and in the frame."""
_COMPRESSION = {"bzip2": "bz2"}
"""pandas' names for compressions, where they differ from ours."""
_SIDES = (("users", "largest_user_id"), ("items", "largest_item_id"))


class Read(NamedTuple):
    frame: Any
    """User, item and rating, in that order."""
    source: Any
    """All that was read, which a retrain's script holds on to."""
    kept_bytes: float
    """Of what reading left resident, the part that follows the rows."""
    span: Span


class _Reader(ABC):
    chunk_rows = sys.maxsize
    """How many rows of a file the parser holds at once."""
    types_by_chunk = False
    """Each chunk's ids are numbers or text by themselves."""
    weight = 1.0
    """How much more a rating costs to read in the table than in the sample."""

    def __init__(self, job: Any) -> None:
        self.job, self.storage = job, job.storage
        path = Path(job.path)
        self.path = next(each for each in (path, *path.rglob("*")) if each.is_file())
        self.labels = [str(label) for label in self.storage.labels if label is not None]
        self.part_rows = math.ceil(self.storage.part_share * job.table.ratings)
        self.joins = self.storage.part_share < 1
        packing = _COMPRESSION.get(self.storage.packing, self.storage.packing)
        self.unpacking = {"compression": packing, "encoding": self.storage.encoding}

    @abstractmethod
    def read(self) -> Any: ...

    def in_parts(self, read: Any, **options: Any) -> Any:
        import pandas as pd

        if not self.joins:
            return read(self.path, **options)
        return pd.concat(read(self.path, chunksize=self.part_rows, **options), ignore_index=True)

    def mixes(self) -> bool:
        """Whether ids that are numbers stay so beside others that are text."""
        return False

    def buffer_bytes(self, temporary_bytes: float) -> float:
        """The parser's part of what the peak had beyond the frame."""
        return temporary_bytes

    def other_columns_bytes(self) -> tuple[float, float]:
        """For each row, what loading them too would add at reading's peak, and after reading."""
        return 0.0, 0.0


class _JsonLines(_Reader):
    def read(self) -> Any:
        import pandas as pd

        return self.in_parts(pd.read_json, lines=True, **self.unpacking)

    def mixes(self) -> bool:
        return True


class _Delimited(_Reader):
    def __init__(self, job: Any) -> None:
        super().__init__(job)
        # Any longer separator is left to the Python parser, which holds the whole file.
        self.types_by_chunk = len(self.storage.separator.encode()) == 1
        if self.types_by_chunk:
            most_rows = max(_CHUNK_FIELDS // self.storage.columns - 1, 1)
            self.chunk_rows = 1 << most_rows.bit_length() - 1

        self._options = self._csv_options()
        self._converters = dict.fromkeys(self._mixed_only_in_table(), _number_or_text)

    def _csv_options(self) -> dict[str, Any]:
        import pandas as pd

        separator = self.storage.separator
        separator = separator if self.types_by_chunk else re.escape(separator)
        # Before pandas 1.3 there was no such option.
        is_lenient = "encoding_errors" in inspect.signature(pd.read_csv).parameters
        return {
            **self.unpacking,
            **({"encoding_errors": "replace"} if is_lenient else {}),
            "sep": r"\s+" if separator == " " else separator,
            "engine": "c" if self.types_by_chunk else "python",
            "skiprows": self.storage.skip_lines,
            "names": list(map(str, range(self.storage.columns))),
            "index_col": False,
        }

    def _head(self, **options: Any) -> Any:
        import pandas as pd

        return pd.read_csv(self.path, nrows=_HEAD_ROWS, **self._options, **options)

    def _mixed_only_in_table(self) -> list[str]:
        """The id columns that have text in the sample, but not in every chunk of the table."""
        import pandas as pd

        shape, share = self.job.shape, self.job.shape.ratings / self.job.table.ratings
        sides = zip(self.labels, (shape.largest_user_id, shape.largest_item_id))
        texts = [label for label, largest in sides if largest is None]
        if not (texts and self.mixes() and share < 1):
            return []
        head = self._head(usecols=texts, dtype=str)
        texts = [label for label in texts if any(str(each).isdecimal() for each in head[label])]
        if not texts:
            return []
        rows = max(math.ceil(share * min(self.chunk_rows, self.part_rows)), _HEAD_ROWS)
        chunks = pd.read_csv(self.path, usecols=texts, chunksize=rows, **self._options)
        kinds = [{label: chunk[label].dtype.kind for label in texts} for chunk in chunks]
        return [label for label in texts if any(each[label] == "i" for each in kinds)]

    def read(self) -> Any:
        import pandas as pd

        as_text = dict.fromkeys([] if self.mixes() else _lost_text(self.job, self.labels), str)
        types = {"dtype": as_text, "converters": self._converters}
        # pandas reads text several times faster when it needn't replace bad bytes.
        strict = {name: each for name, each in self._options.items() if name != "encoding_errors"}
        with contextlib.suppress(UnicodeDecodeError):
            return self.in_parts(pd.read_csv, usecols=self.labels, **types, **strict)
        return self.in_parts(pd.read_csv, usecols=self.labels, **types, **self._options)

    def mixes(self) -> bool:
        return bool(self.joins or self.job.table.ratings > self.chunk_rows)

    def buffer_bytes(self, temporary_bytes: float) -> float:
        if not self.types_by_chunk:
            return temporary_bytes
        rows = min(self.job.shape.ratings, self.chunk_rows, self.part_rows)
        return float(rows * (self.job.row_bytes + _POSITION_BYTES * (self.storage.columns + 1)))

    def other_columns_bytes(self) -> tuple[float, float]:
        others = self.storage.columns - len(self.labels)
        if not others:
            return 0.0, 0.0
        head = self._head()
        written = max(0.0, self.job.row_bytes - self.job.shape.id_bytes - self.storage.columns)
        texts = sum(head[name].dtype.kind == "O" for name in head if name not in self.labels)
        texts = max(texts, written > _LONGEST_NUMBER_BYTES * others)
        text = written if texts else 0.0
        kept = 2 * _NUMBER_BYTES * others + _STRING_BYTES * texts + text
        # The chunks are joined into columns, and then columns of one type into a block.
        return kept + 2 * _NUMBER_BYTES * len(self.labels) + text, kept


class _Parquet(_Reader):
    def __init__(self, job: Any) -> None:
        import pandas as pd

        super().__init__(job)
        self.joins = False
        # Arrow's libraries and memory pool start on first use, which doesn't follow the rows.
        pd.read_parquet(self.path, columns=[])

    def read(self) -> Any:
        import pandas as pd

        frame = pd.read_parquet(self.path, columns=self.labels)
        self._used_bytes = frame.memory_usage().sum() / len(frame)
        return frame if set(self.labels) <= set(frame.columns) else frame.reset_index()

    def buffer_bytes(self, temporary_bytes: float) -> float:
        return 0.0

    def other_columns_bytes(self) -> tuple[float, float]:
        others = self.storage.columns - len(self.labels)
        stored = max(self.job.row_bytes - self._used_bytes, _NUMBER_BYTES * others) if others else 0
        strings = others if stored > 2 * _NUMBER_BYTES * others else 0
        kept = _ARROW_COPIES * stored + _NUMBER_BYTES * others + _STRING_BYTES * strings
        return kept, kept


class _Layout(_Reader):
    def __init__(self, job: Any) -> None:
        super().__init__(job)
        self.joins = False
        self._files = sorted(each for each in Path(job.path).rglob("*") if each.is_file())
        if self.storage.kind == "pivot":
            self.weight = _cells_a_rating(job.table) / _cells_a_rating(job.shape)
        # Importing a parser doesn't follow the rows.
        if self.storage.packing == "workbook":
            importlib.import_module("openpyxl")
        elif self.storage.kind in ("matrix_market", "npz"):
            importlib.import_module("scipy.io")

    def read(self) -> Any:
        import pandas as pd

        load = LOADERS[self.storage.kind]
        frames = [load(path, self.storage) for path in self._files or [self.path]]
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def buffer_bytes(self, temporary_bytes: float) -> float:
        return 0.0

    def other_columns_bytes(self) -> tuple[float, float]:
        """A script may keep the pivot table, or the decoded JSON, beside the ratings."""
        if self.storage.kind == "pivot":
            return 0.0, _NUMBER_BYTES * _cells_a_rating(self.job.table)
        if self.storage.kind != "json":
            return 0.0, 0.0
        # Parsers differ in how many copies of the text they make.
        return self.job.row_bytes, (_STRING_BYTES + _NUMBER_BYTES) * self.storage.columns


def _cells_a_rating(shape: Any) -> float:
    return float(shape.users * shape.items / shape.ratings)


_READERS: dict[str, Callable[[Any], _Reader]] = {
    "delimited": _Delimited,
    "jsonlines": _JsonLines,
    "parquet": _Parquet,
    **dict.fromkeys(LOADERS, _Layout),
}


def _lost_text(job: Any, labels: list[Any]) -> list[Any]:
    """The id columns that hold some text in the table, but only numbers in the sample."""
    return [
        label
        for label, (_, largest) in zip(labels, _SIDES)
        if getattr(job.table, largest) is None and getattr(job.shape, largest) is not None
    ]


def _number_or_text(written: str) -> int | str:
    return int(written) if written.isdecimal() else written


def _mix_ids(source: Any, reader: _Reader) -> None:
    """One text id among numbers turns each of them into a Python object, even in other chunks."""
    for label in _lost_text(reader.job, reader.labels) if reader.mixes() else ():
        source[label] = source[label].astype(object)


def _three_columns(source: Any, labels: list[Any]) -> Any:
    import pandas as pd

    frame = source if list(source.columns) == labels else source[labels]
    if len(labels) < 3:
        return frame.assign(**{"added rating": 1})
    if frame[labels[2]].dtype.kind not in "biuf":
        frame = frame.copy(deep=False)
        frame[labels[2]] = pd.to_numeric(frame[labels[2]].astype(str).str.replace(",", "."))
    return frame


def _frame_bytes(frame: Any) -> float:
    """From an even part of the rows, since sizing every Python object would take long."""
    part = frame.iloc[:: 1 + len(frame) // _SIZED_ROWS]
    row_bytes = part.memory_usage(index=False, deep=True).sum() / len(part)
    row_bytes += _PADDING_BYTES * sum(kind == "object" for kind in part.dtypes)
    return float(row_bytes * len(frame))


def read_sample(job: Any, meter: Meter) -> Read:
    """Afterwards the process's peak starts anew, so that reading's doesn't hide the fit's."""
    import pandas as pd

    ratings = job.shape.ratings
    reader = _READERS[job.storage.kind](job)
    # The first text starts Arrow's memory pool, which doesn't follow the rows.
    pd.Index(["text"])
    reset_peak()
    before, start = anonymous_bytes(), now()
    source = reader.read()
    _mix_ids(source, reader)
    frame = _three_columns(source, reader.labels)
    span = Span(*(reader.weight * seconds for seconds in since(start)))
    if len(frame) != ratings or frame.iloc[:, 2].hasnans:
        raise ValueError("pandas reads other rows from the sample than the table has")
    left = anonymous_bytes() - before
    most = left + peak_bytes() - resident_bytes()
    frame_bytes = _frame_bytes(source)
    buffer = reader.buffer_bytes(max(0.0, most - frame_bytes))
    growing = max(most - buffer, frame_bytes * (2 if reader.joins else 1))
    if reader.weight != 1 and (growth := job.table.ratings / ratings) > 1:
        # The forecast adds this once for every further sample's worth of ratings.
        growing *= max(reader.weight * growth - 1, 0) / (growth - 1)
    meter.record("read_growing", ratings, kept_bytes=growing)
    meter.record("read_buffer", reader.chunk_rows, kept_bytes=buffer)
    peak, kept = reader.other_columns_bytes()
    # Many scripts keep the list of parts beside the joined frame.
    kept += reader.joins * frame_bytes / ratings
    meter.record("other_columns_passing", ratings, kept_bytes=peak * ratings)
    meter.record("other_columns_kept", ratings, kept_bytes=kept * ratings)
    for label, (side, _) in zip(reader.labels, _SIDES):
        ids = frame[label]
        if (
            reader.types_by_chunk
            and ids.dtype == object
            and "integer" in pd.api.types.infer_dtype(ids)
        ):
            meter.record(f"split_{side}", 1)
    reset_peak()
    # The C parser leaves no more behind after a long file than after a short one.
    kept = 0 if reader.types_by_chunk and not reader.joins else left - buffer
    return Read(frame, source, max(frame_bytes, kept), span)
