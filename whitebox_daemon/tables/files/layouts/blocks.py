"""Blocks, as in the Netflix Prize: a line such as `17:` names the item of the ratings below it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import texts, to_arrow
from whitebox_daemon.tables.cells import matches
from whitebox_daemon.tables.columns import choose_columns, known_names
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.layouts.layout import natives
from whitebox_daemon.tables.files.layouts.lines import LineLayout, split_cells, split_lines
from whitebox_daemon.tables.files.structure import Head
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import NO_COLUMN, Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage, UnevenParts

_TITLE_LINES = 5
"""More lines above the first heading are ratings that have none."""
_MOST_FIELDS = 100
"""A later column must be seen in the file to be named."""


@dataclass(frozen=True)
class Blocks(LineLayout):
    heading: str
    """The pattern of a heading's line."""
    name = "blocks"

    @property
    def _heading_at(self) -> int:
        return len(self.chosen.names) - 1

    @property
    def form(self) -> str:
        outer = "user" if self.chosen.user == self._heading_at else "item"
        return f"blocks, one for each {outer}, {self._container}"

    @property
    def storage(self) -> Storage:
        return self._storage()

    def for_later_parts(self, settings: TableSettings) -> TableSettings:
        """A part may hold a heading alone."""
        given = {
            role: at + 1 for role, at in self.chosen.positions().items() if at != self._heading_at
        }
        columns = Columns(**{"rating": NO_COLUMN, "timestamp": NO_COLUMN} | given)
        return replace(super().for_later_parts(settings), columns=columns)

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        """Each piece of text is parsed below the last heading before it."""
        last = re.compile(rb"(?ms).*^(%s)\n" % self.heading.encode())
        heading = b""
        for block in self._blocks(0, start) if start else ():
            heading = found[1] if (found := last.match(block)) else heading
        for block in self._blocks(start, stop):
            yield partial(self._parse, b"%s\n%s" % (heading, block), -1, extra)
            heading = found[1] if (found := last.match(block)) else heading

    def _parse(self, block: bytes, first_line: int, extra: Extra) -> Batch:
        lines, cells = split_lines(block), split_cells(block, self.separator)
        is_heading = matches(lines, self.heading)
        ratings = np.flatnonzero(~is_heading & ~matches(lines, f"[ \t{_marks(self.separator)}]*"))
        above = np.maximum.accumulate(np.where(is_heading, np.arange(cells.lines), 0))
        wanted, headings = to_arrow(ratings), to_arrow(above[ratings])
        positions = self.chosen.positions(timestamps=extra == "timestamp").values()
        found = {at: cells.column(at).take(wanted) for at in positions if at != self._heading_at}
        found[self._heading_at] = pc.utf8_rtrim(cells.column(0), ":").take(headings)
        native = None
        if extra == "native":
            file = texts([os.fsencode(self.file.path).hex()])
            files = pa.DictionaryArray.from_arrays(to_arrow(np.zeros(len(ratings), np.int32)), file)
            native = {"file": files, "heading": lines.take(headings), "line": lines.take(wanted)}
        return self._batch(found, native, cells.lines + first_line, ratings + first_line)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        self._write(natives(batches), path)

    def write_folder(self, batches: Iterable[Rows], table: Path, folder: Path) -> bool:
        """Where each block has a file, a script may take only a file's first line for a heading."""
        if not self._is_one_block():
            return False
        if not table.is_dir():
            raise UnevenParts(
                f"{table} has a file for each block, which a script's samples can have only "
                "in a folder; give the folder as `path`, and not a glob"
            )
        folder.mkdir()
        for file, ratings in groupby(natives(batches), lambda rating: rating[0]):
            path = folder / Path(os.fsdecode(bytes.fromhex(str(file)))).relative_to(table)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._write(ratings, path)
        return True

    def _is_one_block(self) -> bool:
        headings = 0
        for block in self._blocks(0, self.file.path.stat().st_size):
            if (headings := headings + matches(split_lines(block), self.heading).sum()) > 1:
                return False
        return True

    def _write(self, ratings: Iterable[tuple[str | int, ...]], path: Path) -> None:
        blocks = (
            "\n".join([str(heading), *(str(line) for _, _, line in block), ""])
            for heading, block in groupby(ratings, lambda rating: rating[1])
        )
        self.file.write_like(path, chain(self._top_lines(), blocks))


def _marks(separator: str) -> str:
    return "".join(f"\\x{ord(mark):02x}" if mark.isascii() else mark for mark in separator)


def _heading(separator: str, colons: bool) -> str:
    marks = _marks(separator)
    return f" *[^\\n {marks}][^\\n{marks}]*{':"?' * colons}[ \\t{marks}]*"


def _is_id(line: str) -> bool:
    return bool(re.fullmatch(r"\S*\d\S*", line.strip()))


def recognize(text: TextFile, head: Head, settings: TableSettings) -> Blocks | None:
    lines, rows, is_given = head.lines, head.rows, settings.layout == "blocks"
    for colons in (True, False):
        heading = _heading(head.separator, colons)
        found = [at for at, line in enumerate(lines) if rows[at] and re.fullmatch(heading, line)]
        # A title may end in a colon too.
        ids = [at for at in found if _is_id(rows[at][0])] or found[len(found) < 2 - is_given :]
        if ids:
            break
    else:
        return None
    headings, title = set(found), [row for row in rows[: ids[0]] if any(row)]
    data = [row for at, row in enumerate(rows) if at > ids[0] and at not in headings and any(row)]
    if not is_given:
        is_table = any(known_names(row[:20], settings.columns) > 1 for row in title + data[:1])
        is_followed = sum(at + 1 not in headings for at in ids) > 1
        if is_table or len(title) > _TITLE_LINES or not data:
            return None
        if not colons and is_followed and _is_id(rows[ids[0]][0]) and not title:
            raise WhiteboxError(
                "some lines have only one field; if each names the item or the user of the lines "
                "below it, set `layout` to blocks and `rows` to items or users, and if they are "
                "faults, set `layout` to ratings"
            )
        if not colons or not (is_followed or _is_id(rows[ids[0]][0])):
            return None
    given = [at for at in astuple(settings.columns) if isinstance(at, int) and at <= _MOST_FIELDS]
    width = max([1, *given, *(at + 1 for row in data for at, field in enumerate(row) if field)])
    names = [*(f"column {at + 1}" for at in range(width)), "heading"]
    outer = {"user" if settings.rows == "users" else "item": "heading"}
    chosen = choose_columns(names, data, replace(settings.columns, **outer), named=False)
    top = tuple(lines[: ids[0]]) if len(title) <= _TITLE_LINES else ()
    return Blocks(replace(chosen, doubted={}), text, head.separator, top, "id", heading)
