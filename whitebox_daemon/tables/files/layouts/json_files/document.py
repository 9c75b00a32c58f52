"""A JSON file, the array or object in it that holds the ratings, and what its layouts share."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

from whitebox_daemon.tables.arrays import coded, spelt, texts
from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.files.format import Batch, Extra, Job, named_labels
from whitebox_daemon.tables.files.layouts.json_files.cursor import (
    MAX_VALUE_CHARS,
    Cursor,
    Member,
    NotJson,
    is_container,
)
from whitebox_daemon.tables.files.layouts.layout import Layout
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_BATCH_RATINGS = 1 << 15

type Record = dict[str, Any]
type Native = tuple[str, ...]


@dataclass(frozen=True)
class Document:
    file: TextFile
    size: int
    title: str
    opener: str
    """Of what holds the ratings. Empty for a file with a value on each line."""
    within: tuple[int, ...] = ()
    """The way to it from the top: which member of each object around it."""
    indent: str | None = None
    is_compact: bool = False

    @contextmanager
    def opened(self) -> Iterator[Cursor]:
        try:
            with self.file.open(0, self.size) as stream:
                stream.read(len(self.title))
                yield Cursor(stream)
        except NotJson as fault:
            raise WhiteboxError(
                f"{self.file.path} is cut short or is not JSON, or has a member of over "
                f"{MAX_VALUE_CHARS >> 20} MiB, from character {fault.args[0] + 1:,}; write it again"
            ) from None
        except RecursionError:
            raise WhiteboxError(f"{self.file.path} is nested too deeply to hold ratings") from None

    def members(self, *deeper: int) -> Iterator[Member]:
        with self.opened() as cursor:
            if self.opener:
                yield from _members(cursor, (*self.within, *deeper), to_the_end=not deeper)
            while cursor.peek() and not self.opener:
                yield None, cursor.value()
            if cursor.peek() and not deeper:
                raise cursor.fault()

    def dumped(self, value: Any, key: str | None = None, depth: int = 0) -> str:
        """As a member, spaced as the file is: loading costs by the length of the text."""
        comma, colon = (",", ":") if self.is_compact else ("," if self.indent else ", ", ": ")
        text = json.dumps(value, indent=self.indent, separators=(comma, colon))
        text = text if key is None else json.dumps(key) + colon + text
        return f"\n{text}".replace("\n", "\n" + self.indent * (depth + 1)) if self.indent else text

    def write(self, members: Iterable[str], path: Path, ratings: int = 0) -> None:
        """With all that surrounds the ratings in the file."""
        if not self.opener:
            self.file.write_like(path, chain([self.title], (f"{each}\n" for each in members)))
            return
        before, after = (
            [piece or json.dumps(list(range(ratings))) for piece in side] for side in self._around
        )
        joined = (f",{member}" if at else member for at, member in enumerate(members))
        closer = "}" if self.opener == "{" else "]"
        self.file.write_like(
            path, chain([self.title], before, [self.opener], joined, [closer], after, "\n")
        )

    @cached_property
    def _around(self) -> tuple[list[str], list[str]]:
        with self.opened() as cursor:
            return _around(cursor, self.within) if self.within else ([], [])


def _members(cursor: Cursor, way: Sequence[int], to_the_end: bool) -> Iterator[Member]:
    if not way:
        yield from cursor.members()
        return
    for at, _ in enumerate(cursor.keys()):
        if at != way[0]:
            cursor.outline()
            continue
        yield from _members(cursor, way[1:], to_the_end)
        if not to_the_end:
            return


def _around(cursor: Cursor, way: Sequence[int]) -> tuple[list[str], list[str]]:
    """An empty piece stands for pandas' `index`, which must be as long as the ratings."""
    if not way:
        cursor.outline()
        return [], []
    before, after = ["{"], list[str]()
    for at, key in enumerate(cursor.keys()):
        side = before if at <= way[0] else after
        side.append(f"{',' * bool(at)}{json.dumps(key)}:")
        if at == way[0]:
            inner = _around(cursor, way[1:])
            before += inner[0]
            after += inner[1]
        elif key == "index" and cursor.peek() == "[":
            cursor.outline()
            side.append("")
        else:
            side.append(json.dumps(cursor.value()))
    return before, [*after, "}"]


@dataclass(frozen=True)
class JsonLayout(Layout):
    document: Document

    @abstractmethod
    def _records(self, native: bool) -> Iterator[tuple[Record, Native]]:
        """Each rating by the names in `chosen`, and if asked for, what `write` needs of it."""

    @property
    def row_form(self) -> object:
        return self.form, self.chosen.names, self.document.opener

    def _storage(self, shape: str, **details: Any) -> Storage:
        document, file = self.document, self.document.file
        details |= {"shape": shape, "within": document.within, "lines": not document.opener}
        return Storage(
            "json",
            len(self.chosen.names),
            named_labels(self.chosen),
            encoding=file.encoding,
            packing=file.packing,
            details=tuple(details.items()),
        )

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        positions = list(self.chosen.positions(timestamps=extra == "timestamp").values())
        names = [self.chosen.names[at] for at in positions]
        records = self._records(extra == "native")
        taken = ((*map(record.get, names), *native) for record, native in records)
        for batch in batched(taken, _BATCH_RATINGS, strict=False):
            yield partial(self._check, batch, positions)

    def _check(self, batch: Sequence[tuple[Any, ...]], positions: list[int]) -> Batch:
        fields = list(zip(*batch, strict=True))
        columns = {
            at: coded([None if type(value) in (dict, list) else value for value in field])
            for at, field in zip(positions, fields, strict=False)
        }
        native = {str(at): texts(field) for at, field in enumerate(fields[len(positions) :])}
        return self._batch(columns, native, len(batch))


def choose_among(records: Sequence[Record], wanted: Columns, named: bool = True) -> Chosen:
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [
        ["" if is_container(value) else spelt(value) for value in map(record.get, names)]
        for record in records
    ]
    return choose_columns(names, rows, wanted, named=named)
