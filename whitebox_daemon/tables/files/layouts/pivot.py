"""A pivot table: a row for each user and a column for each item, or the other way round."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import texts, to_arrow, to_numpy
from whitebox_daemon.tables.cells import matches
from whitebox_daemon.tables.contents import MARKERS, MISSING, Row, number
from whitebox_daemon.tables.files.format import Batch, Extra
from whitebox_daemon.tables.files.layouts.grid import Grid
from whitebox_daemon.tables.files.layouts.layout import chosen_sides, natives
from whitebox_daemon.tables.files.layouts.lines import LineLayout, split_cells
from whitebox_daemon.tables.files.structure import Head, split_rows
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import NO_COLUMN, TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_TOTALS = "(?i:grand total|total|totals)"
"""What spreadsheets call their sums. pandas' "All" may be a title, unless it comes last."""


@dataclass(frozen=True)
class Pivot(LineLayout):
    headings: tuple[str | None, ...]
    """The id of each column of cells. A column of totals has none."""
    width: int
    passed_over: str
    """The pattern of the labels of rows that hold no ratings."""
    unrated: float | None
    """Beside blanks."""
    filler: str
    """What the file usually has where there is no rating."""
    name = "pivot"

    @property
    def form(self) -> str:
        unrated = "" if self.unrated is None else f" or {self.unrated:g}"
        rows = f"a row for each {self._outer}"
        return f"pivot table, {rows}, blank{unrated} for not rated, {self._container}"

    @property
    def row_form(self) -> object:
        return self.form, self.headings

    @property
    def storage(self) -> Storage:
        return self._storage(unrated=None if self.unrated is None else str(self.unrated))

    def _parse(self, block: bytes, first_line: int, extra: Extra) -> Batch:
        cells = split_cells(block, self.separator)
        coded = pc.dictionary_encode(cells.values)
        is_rating = np.array([self._is_rating(each) for each in coded.dictionary.to_pylist()])
        filled = np.flatnonzero(is_rating[to_numpy(coded.indices)])
        lines, columns = cells.places(filled)
        # A cell beyond the last heading gets an empty id, and so is rejected.
        columns = np.minimum(columns - bool(self.lead), len(self.headings))
        owners = self._owners(cells, first_line)
        is_wanted = np.array([*(each is not None for each in self.headings), True, False])
        keep = is_wanted[columns] & ~matches(owners, self.passed_over)[lines]
        filled, lines, columns = filled[keep], lines[keep], columns[keep]
        headings = texts([*(each or "" for each in self.headings), ""])
        outer, values = owners.take(to_arrow(lines)), cells.values.take(to_arrow(filled))
        line, column = to_arrow(first_line + lines), to_arrow(columns)
        native = {"line": line, "owner": outer, "column": column, "value": values}
        found = {0: outer, 1: headings.take(column), 2: values}
        return self._batch(found, native if extra == "native" else None, cells.lines, lines)

    def _is_rating(self, cell: str) -> bool:
        is_blank = cell.lower() in MISSING
        return not (is_blank or (self.unrated is not None and number(cell) == self.unrated))

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        """Only the rows and columns that have a rating, as in a pivot table of the sample."""
        held = list(batches)
        used = {at for rows in held for at in rows.extras["native"].field("column").unique()}
        columns = sorted(at.as_py() for at in used)
        place = {column: at for at, column in enumerate(columns)}

        def body() -> Iterator[str]:
            for (_, owner), found in groupby(natives(held), lambda rating: rating[:2]):
                ratings, row = list(found), [self.filler] * len(columns)
                for _, _, column, value in ratings:
                    row[place[column]] = str(value)
                yield self._line(self._led(owner, len(ratings)) + row)

        self.file.write_like(path, chain(self._narrowed_top(columns), body()))

    def _narrowed_top(self, columns: Sequence[int]) -> Iterator[str]:
        for line, row in zip(self._top_lines(), split_rows(self.top, self.separator), strict=True):
            first = bool(self.lead) - max(self.width - len(row), 0)
            is_header = len(row) > 1 and first in (0, 1)
            narrowed = (row[first + at] for at in columns)
            yield self._line([*row[:first], *narrowed]) if is_header else line


def recognize(text: TextFile, head: Head, grid: Grid, settings: TableSettings) -> Pivot:
    first, rows = bool(grid.lead), settings.rows or grid.labelled_side()
    cells: Counter[str] = Counter()
    for row in grid.body:
        cells.update(_padded(row, grid.width)[first:])
    numbers: Counter[float | None] = Counter()
    for cell, count in cells.items():
        numbers[number(cell)] += count
    _refuse_doubts(rows is None, settings.unrated is None and _has_marker(numbers))
    assert rows
    headings: list[str | None] = [str(at) for at in range(grid.width - first)]
    passed_over = _TOTALS
    if grid.header is not None:
        headings = [None if re.fullmatch(_TOTALS, each) else each for each in grid.header[first:]]
        if headings[-1] == "All":
            headings[-1], passed_over = None, f"{passed_over}|All"
        if first and grid.header[0]:
            # Files joined with `cat` repeat their header.
            passed_over += rf"|\Q{grid.header[0].replace('\\', r'\E\\\Q')}\E"
    unrated = _unrated(numbers, settings)
    gaps = (c for c, _ in cells.most_common() if c.lower() in MISSING or number(c) == unrated)
    names = (
        (grid.label or "row labels") if grid.lead == "id" else "row numbers",
        "column numbers" if grid.header is None else "column names",
        "cells",
    )
    filler = next(gaps, "" if unrated is None else f"{unrated:g}")
    chosen, top = chosen_sides(names, rows, settings), tuple(head.lines[: grid.first_line])
    lines = text, head.separator, top, grid.lead
    return Pivot(chosen, *lines, tuple(headings), grid.width, passed_over, unrated, filler)


def _padded(row: Row, width: int) -> Row:
    return [*row, *[""] * (width - len(row))]


def _has_marker(numbers: Counter[float | None]) -> bool:
    return any(commonest in MARKERS for commonest, _ in numbers.most_common(1))


def _refuse_doubts(of_rows: bool, of_marker: bool) -> None:
    side = "nothing says which side is the users, so set `rows` to users or items"
    marker = (
        "its commonest cell is a number such as 99 or -1, "
        "so set `unrated` to that if it means not rated, and otherwise to none"
    )
    if doubts := [side] * of_rows + [marker] * of_marker:
        raise WhiteboxError(
            f"it looks like a pivot table; {'; '.join(doubts)}; "
            "or if each row is one rating, set `columns` to the user's and the item's"
        )


def _unrated(numbers: Counter[float | None], settings: TableSettings) -> float | None:
    """A table that leaves cells blank means its zeros, unless it has more zeros than blanks."""
    if settings.unrated is not None:
        return None if settings.unrated.lower() == NO_COLUMN else float(settings.unrated)
    return 0.0 if numbers[0] >= numbers[None] else None
