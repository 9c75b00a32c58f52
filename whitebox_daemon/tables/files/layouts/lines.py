"""What the layouts in delimited text share: lines that are split into any number of cells."""

import csv
import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import Vector, spans, texts, to_arrow, to_numpy
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.layouts.layout import Layout
from whitebox_daemon.tables.files.quoting import after_last_record, delimiter, fields, regular
from whitebox_daemon.tables.files.scan import Rewritten
from whitebox_daemon.tables.files.structure import SEPARATORS
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import Storage

Lead = Literal["id", "count"] | None
"""What a line starts with: its id, the number of its ratings, or its first rating."""


class Cells(NamedTuple):
    values: pa.Array
    """Trimmed. Every line has at least one."""
    starts: Vector
    """Where each line's cells start, and then where the last line's end."""

    @property
    def lines(self) -> int:
        return len(self.starts) - 1

    def places(self, cells: Vector) -> tuple[Vector, Vector]:
        """The line and the column of each of these cells."""
        lines = np.searchsorted(self.starts, cells, "right") - 1
        return lines, cells - self.starts[lines]

    def column(self, at: int) -> pa.Array:
        """One value for each line, empty where the line is too short."""
        wanted = self.starts[:-1] + at
        padded = pa.concat_arrays([self.values, texts([""])])
        return padded.take(to_arrow(np.where(wanted < self.starts[1:], wanted, len(self.values))))


def split_lines(block: bytes) -> pa.Array:
    return pc.split_pattern(spans(block, np.array([0, len(block) - 1])), "\n").values


def split_each(lines: pa.Array, mark: str) -> Cells:
    split = pc.split_pattern(lines, mark)
    return Cells(pc.ascii_trim_whitespace(split.values), to_numpy(split.offsets))


def split_cells(block: bytes, separator: str) -> Cells:
    plain, mark = regular(block, separator), delimiter(separator)
    if b'"' not in plain:
        return split_each(split_lines(plain), mark)
    text = plain.decode()
    rows = [line.split(mark) for line in text.split("\n")[:-1]]
    for start, end, row in fields(text, mark):
        rows[start:end] = [row or rows[start], *[[""]] * (end - start - 1)]
    values = pc.ascii_trim_whitespace(texts(list(chain.from_iterable(rows))))
    return Cells(values, np.array(list(accumulate(map(len, rows), initial=0))))


@dataclass(frozen=True)
class LineLayout(Layout):
    file: TextFile
    separator: str
    top: tuple[str, ...]
    """The title and any header."""
    lead: Lead
    name: ClassVar[Literal["pivot", "lists", "blocks"]]

    @property
    def text(self) -> TextFile:
        return self.file

    @property
    def skip_lines(self) -> int:
        return len(self.top)

    @property
    def can_be_parts(self) -> bool:  # type: ignore[override]
        return self.lead == "id"

    @property
    def _container(self) -> str:
        if self.file.sheet is not None:
            return f"sheet {self.file.sheet + 1}"
        return f"{SEPARATORS.get(self.separator, self.separator)}-separated"

    def for_later_parts(self, settings: TableSettings) -> TableSettings:
        return replace(settings, layout=self.name, separator=self.separator)

    def _storage(self, **details: str | int | None) -> Storage:
        file, details = self.file, details | {"lead": self.lead, "sheet": self.file.sheet}
        structure = self.separator, self.skip_lines, file.encoding, file.packing
        columns = len(self.chosen.names)
        return Storage(self.name, columns, self._labels, *structure, details=tuple(details.items()))

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        if start and self.lead != "id":
            raise Rewritten
        line = 0
        for block in self._blocks(start, stop):
            yield partial(self._parse, block, line, extra)
            line += block.count(b"\n")

    def _blocks(self, start: int, stop: int) -> Iterator[bytes]:
        return self.file.blocks(start, stop, 0 if start else self.skip_lines, after_last_record)

    @abstractmethod
    def _parse(self, block: bytes, first_line: int, extra: Extra) -> Batch: ...

    def _owners(self, cells: Cells, first_line: int) -> pa.Array:
        """Each line's id. A line that has none goes by its number."""
        if self.lead == "id":
            return cells.column(0)
        return to_arrow(first_line + np.arange(cells.lines)).cast(pa.string())

    def _led(self, owner: object, count: int) -> list[str]:
        return {"id": [str(owner)], "count": [str(count)], None: []}[self.lead]

    def _line(self, row: Sequence[str]) -> str:
        mark = delimiter(self.separator)
        csv.writer(line := io.StringIO(), delimiter=mark, lineterminator="\n").writerow(row)
        return line.getvalue().replace(mark, self.separator)

    def _top_lines(self) -> Iterable[str]:
        return (f"{line}\n" for line in self.top)
