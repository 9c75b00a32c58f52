"""Finds the header, the labels and the cells of a pivot table in a file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from whitebox_daemon.tables.columns import role_of
from whitebox_daemon.tables.contents import (
    JUDGED_COLUMNS,
    MISSING,
    Row,
    hold_cells,
    holds_grades,
    is_gap,
    is_gappy,
    is_number,
    mostly,
    seldom_repeats,
    values_at,
)
from whitebox_daemon.tables.files.layouts.lines import Lead
from whitebox_daemon.tables.files.structure import COMMENT, Head
from whitebox_daemon.tables.settings import Side, TableSettings

_NARROW = 6
"""A table of one rating a row often has fewer columns than this, all of small numbers."""
_TOP_ROWS = 8
"""A title and a header take no more rows of several cells."""


@dataclass(frozen=True)
class Grid:
    header: Row | None
    label: str
    """What the column of labels is called."""
    lead: Lead
    width: int
    first_line: int
    body: Sequence[Row]

    def labelled_side(self) -> Side | None:
        return _side(self.label) if self.lead == "id" else None

    def is_pivot(self) -> bool:
        """Rather than one rating a row, or lists."""
        body, cells = [row for row in self.body if len(row) > 1], range(bool(self.lead), self.width)
        is_even = sum(len(row) == self.width for row in body) >= 0.9 * len(body)
        if not (body and is_even and len(cells) > 1):
            return False
        # The last column may be one of totals.
        firsts = cells[: max(2, len(cells) - 1)]
        is_numbered = self.header and all(self.header[at].isdecimal() for at in firsts)
        if is_numbered and self.labelled_side():
            return True
        if self.lead == "id" and not seldom_repeats(values_at(body, 0)):
            return False
        if self.header is None:
            return self.width >= _NARROW and hold_cells(body, cells)
        # A film may be called "Game", but its column has gaps.
        named = [at for at in cells[:JUDGED_COLUMNS] if _is_role(self.header[at])]
        if any(self.width < _NARROW or not is_gappy(body, at) for at in named):
            return False
        if self.lead == "id" and is_numbered:
            values = [value for at in cells[:_NARROW] for value in values_at(body, at)]
            return sum(map(_is_cell, values)) >= 0.8 * len(values)
        has_blanks = any("" in row[1:] for row in body)
        is_sparse = bool(self.lead) and any(is_gappy(body, at) for at in cells[:2])
        if len(cells) == 2:
            return (not self.header[0] or is_sparse) and has_blanks and hold_cells(body, cells)
        return (has_blanks or is_sparse or self.width >= _NARROW) and hold_cells(body, cells)


def find_grid(head: Head, settings: TableSettings) -> Grid | None:
    rows = head.rows
    if not any(row[-1] for row in rows if len(row) > 1):
        rows = [row[:-1] if len(row) > 1 else row for row in rows]
    filled = [at for at, row in enumerate(rows) if any(row) and not COMMENT.match(row[0])]
    widths = Counter(len(rows[at]) for at in filled if len(rows[at]) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda each: (widths[each], each))
    # R writes no corner above the labels.
    full = [at for at in filled if len(rows[at]) >= width - 1 and any(rows[at][1:])]
    if not full:
        return None
    header_at = _header_line(rows, full, width, settings.header)
    header = (
        None if header_at is None else [*[""] * (width - len(rows[header_at])), *rows[header_at]]
    )
    label = header[0] if header else ""
    if header_at is None:
        first = next((at for at in full if _is_data(rows[at], width)), full[0])
    else:
        first = header_at + 1
        # Below a header of several rows, pandas names the labels in a row of their own.
        if first < len(rows) and rows[first] and not any(rows[first][1:]) and _side(rows[first][0]):
            label, first = rows[first][0], first + 1
    body = [rows[at] for at in filled if at >= first]
    has_corner = header is not None and (not label or bool(_side(label)))
    lead = "id" if has_corner else _lead(body)
    if settings.columns.user is not None:
        lead = None if settings.columns.lack("user") else "id"
    return Grid(header, label, lead, max(width, len(header or ())), first, body)


def _side(label: str) -> Side | None:
    """A corner such as `user/item` names the rows first."""
    word = re.split(r"[/\\|]", label)[0]
    role = role_of(word) or role_of(word.strip().removesuffix("s"))
    return "users" if role == "user" else "items" if role == "item" else None


def _is_role(name: str) -> bool:
    return len(name) > 1 and role_of(name) is not None


def _is_cell(text: str) -> bool:
    return text.lower() in MISSING or is_number(text)


def _is_data(row: Row, width: int) -> bool:
    return len(row) == width and all(map(_is_cell, row[1:JUDGED_COLUMNS]))


def _header_line(
    rows: Sequence[Row], full: list[int], width: int, given: bool | None
) -> int | None:
    def is_header(at: int) -> bool:
        corner, *names = rows[at][:JUDGED_COLUMNS]
        if not all(names[:-1]) or not seldom_repeats(names) or not names[-1]:
            return False
        if 2 * sum(map(_is_cell, names)) <= len(names):
            return True
        ids = [int(name) for name in names if name.isdecimal() and len(name) < 20]
        is_rising = len(ids) == len(names) and ids == sorted(ids)
        is_first = at == next((each for each in full if _is_data(rows[each], width)), at)
        is_apart = not is_number(corner) and mostly(is_number, rows[at + 1 :], 0)
        has_corner = not corner or bool(_side(corner)) or is_apart
        has_corner |= len(rows[at]) < width and is_rising and corner < names[0] and len(full) > 2
        return has_corner or (is_first and is_rising and width >= _NARROW)

    found = None
    for at in full[:_TOP_ROWS] if given is not False else ():
        if is_header(at):
            found = at
        if _is_data(rows[at], width):
            break
    return full[0] if given and found is None else found


def _lead(body: Sequence[Row]) -> Lead:
    firsts = values_at(body, 0)
    if not mostly(_is_cell, body, 0):
        return "id"
    # As in the Jester data. Its ratings may be 0, so a few cells that count look like gaps.
    beyond = (int(r[0]) - sum(not is_gap(c) for c in r[1:]) for r in body if r[0].isdecimal())
    if len(body) > _TOP_ROWS and sum(each == 0 for each in beyond) > 0.8 * len(body):
        return "count"
    are_ids = len(firsts) == len(body) and all(each.isdecimal() for each in firsts)
    if are_ids and seldom_repeats(firsts):
        return "id"
    return None if is_gappy(body, 0) or holds_grades(body, 0) else "id"
