"""Lists: a user and then all their items on one line, as in `7 12 15 31` or `7,"[12, 15, 31]"`.

An entry may carry its rating, as in `12:4`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import to_arrow, to_numpy
from whitebox_daemon.tables.columns import role_of
from whitebox_daemon.tables.contents import (
    NUMBER,
    TOP_GRADE,
    Row,
    holds_grades,
    is_date,
    is_number,
    is_time,
    mostly,
    number,
    seldom_repeats,
    values_at,
)
from whitebox_daemon.tables.files.format import Batch, Extra
from whitebox_daemon.tables.files.layouts.layout import chosen_sides, natives
from whitebox_daemon.tables.files.layouts.lines import Lead, LineLayout, split_cells, split_each
from whitebox_daemon.tables.files.structure import COMMENT, Head
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_PAIR = rf"\s*:\s*({NUMBER})$"
_WRAPPING = "[]{}'\" "
_JUDGED_ENTRIES = 20
"""Of each line."""
_LONG = 6
"""A line of one rating seldom has this many fields that all look like ids."""


class Packed(NamedTuple):
    """How a list stands within one field."""

    opening: str
    joiner: str
    closing: str


@dataclass(frozen=True)
class Lists(LineLayout):
    packed: Packed | None
    name = "lists"

    @property
    def form(self) -> str:
        return f"lists, a line for each {self._outer}, {self._container}"

    @property
    def row_form(self) -> object:
        return self.form, self.packed

    @property
    def storage(self) -> Storage:
        return self._storage(joiner=self.packed and self.packed.joiner)

    def _parse(self, block: bytes, first_line: int, extra: Extra) -> Batch:
        cells = split_cells(block, self.separator)
        owners, skipped = self._owners(cells, first_line), int(bool(self.lead))
        if self.packed:
            inside = pc.utf8_trim(cells.column(1), "[]{} ")
            cells, skipped = split_each(inside, self.packed.joiner.strip() or " "), 0
        filled = np.flatnonzero(to_numpy(pc.binary_length(cells.values)))
        lines, columns = cells.places(filled)
        filled, lines = filled[columns >= skipped], lines[columns >= skipped]
        entries, line = cells.values.take(to_arrow(filled)), to_arrow(lines)
        found = {0: pc.utf8_rtrim(owners, ":").take(line), 1: entries}
        if len(self.chosen.names) > 2:
            found[1] = pc.replace_substring_regex(entries, _PAIR, "")
            found[2] = pc.replace_substring_regex(entries, "^.*:", "")
        found[1] = pc.utf8_trim(found[1], _WRAPPING) if self.packed else found[1]
        if b".0" in block:
            # pandas pads short lists with NaN, which turns the ids in those columns into floats.
            found[1] = pc.replace_substring_regex(found[1], r"^(\d+)\.0$", r"\1")
        native = {"line": to_arrow(first_line + lines), "owner": owners.take(line), "id": entries}
        return self._batch(found, native if extra == "native" else None, cells.lines, lines)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        def body() -> Iterator[str]:
            for (_, owner), found in groupby(natives(batches), lambda rating: rating[:2]):
                entries = [str(entry) for _, _, entry in found]
                lead = self._led(owner, len(entries))
                if packed := self.packed:
                    entries = [packed.opening + packed.joiner.join(entries) + packed.closing]
                yield self._line(lead + entries)

        self.file.write_like(path, chain(self._top_lines(), body()))


def recognize(text: TextFile, head: Head, settings: TableSettings) -> Lists | None:
    rows = [_trimmed(row) for row in head.rows]
    first = _first_line(rows, settings.header)
    body = [row for row in rows[first:] if row]
    packed = _packed(body)
    if packed:
        joiner = packed.joiner.strip() or None
        body = [[row[0], *"".join(row[1:2]).strip("[]{}").split(joiner)] for row in body]
    is_counted = len(body) > 2 and all(row[0] == str(len(row) - 1) for row in body)
    lead: Lead = "count" if is_counted and not packed and len({*map(len, body)}) > 1 else "id"
    if settings.columns.lack("user"):
        lead = None
    body = [[field.strip(_WRAPPING) for field in row[: 1 + _JUDGED_ENTRIES]] for row in body]
    if settings.layout is None and packed:
        if not (packed.opening or seldom_repeats(values_at(body, 0))):
            raise _doubt()
    elif settings.layout is None:
        header = next((row for row in reversed(rows[:first]) if len(row) > 1), [])
        widths = Counter(len(row) for row in rows[first:] if len(row) > 1)
        is_table = max(widths, default=0) <= len(header) and any(map(role_of, header[1:]))
        is_table |= len(widths) == 1 and settings.columns.item is not None
        if is_table or not _are_lists(body, widths, lead):
            return None
    is_rated = bool(body) and mostly(_is_pair, body, 1)
    names = ("first field" if lead == "id" else "line number", "the list", "after the colon")
    chosen = chosen_sides(names[: 2 + is_rated], settings.rows or "users", settings)
    return Lists(chosen, text, head.separator, tuple(head.lines[:first]), lead, packed)


def _trimmed(row: Row) -> Row:
    """A spreadsheet pads every line to the longest."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))


def _first_line(rows: Sequence[Row], has_header: bool | None) -> int:
    """A title or a header has words where the lists have numbers."""
    several = [row for row in rows if len(row) > 1]
    usual = [(0, _has_digit), (0, lambda field: field.rstrip(":").isdecimal()), (1, _has_digit)]
    tests = [(at, test) for at, test in usual if mostly(test, several[1:] or several, at)]
    for line, row in enumerate(rows):
        if len(row) > 1 and not COMMENT.match(row[0]) and all(t(row[at]) for at, t in tests):
            is_header = role_of(row[0]) or (has_header and not any(rows[:line]))
            return line + bool(is_header and has_header is not False)
    return 0


def _packed(body: Sequence[Row]) -> Packed | None:
    lists = values_at(body, 1)
    if not lists or sum(len(row) > 2 for row in body) > len(body) / 10:
        return None
    for opening, closing in ("[]", "{}"):
        if all(each[0] == opening and each[-1] == closing for each in lists):
            if any(re.match(r".[\[({]", each) for each in lists):
                return None
            joiner = next((j for j in (", ", ",", " ") if any(j in each for each in lists)), None)
            return Packed(opening, joiner, closing) if joiner else None
    for joiner in ("|", ";", ", ", ",", " "):
        split = [each.split(joiner) for each in lists if not is_date(each)]
        # Titles have commas and spaces too, but few of their words have digits.
        words = [word for each in split for word in each[:_JUDGED_ENTRIES]]
        are_ids = joiner in "|;" or sum(map(_has_digit, words)) >= 0.95 * len(words)
        is_ragged = len({len(each) for each in split}) > 1
        is_long = len(words) > 1.5 * len(lists)
        if are_ids and is_ragged and is_long:
            return Packed("", joiner, "")
        # Short lists, or equally long ones, are told from compound ids by their owners.
        are_numbered = len(words) > len(lists) and all(map(_has_digit, words))
        is_owned = len(body) > 2 and seldom_repeats(values_at(body, 0))
        if are_numbered and is_owned and (is_ragged or len(words) > 2 * len(lists)):
            return Packed("", joiner, "")
    return None


def _is_pair(entry: str) -> bool:
    return bool(re.search(_PAIR, entry)) and not is_date(entry)


def _kind(field: str) -> str:
    if _is_pair(field) or not (is_number(field) or is_date(field)):
        return "id" if _has_digit(field) else "word"
    return "id" if field.removesuffix(".0").isdecimal() else "measure"


def _are_lists(body: Sequence[Row], widths: Counter[int], lead: Lead) -> bool:
    """Raises WhiteboxError where they could as well be something else."""
    if not widths or max(widths) < 3:
        return False
    entries = Counter(_kind(field) for row in body for field in row[1:])
    [(kind, count)] = entries.most_common(1)
    if kind == "measure" or count < 0.9 * entries.total():
        return False
    is_owned = lead != "id" or seldom_repeats(values_at(body, 0))
    if is_owned and all(mostly(_is_pair, body, at) for at in (1, 2)):
        return True
    if not _columns_are_alike(body):
        if is_owned and kind == "id" and len(widths) > _LONG / 2:
            raise _doubt()
        return False
    is_ragged = max(widths.values()) < 0.9 * widths.total()
    if is_ragged and (len(widths) > 2 or max(widths) >= _LONG):
        if is_owned and kind == "id":
            return True
        raise _doubt("" if is_owned else ", and `columns` to user=none if they start with no user")
    if is_owned and min(widths) >= _LONG and kind == "id":
        raise _doubt()
    return False


def _doubt(more: str = "") -> WhiteboxError:
    return WhiteboxError(
        f"its lines could be lists of items; if they are, set `layout` to lists{more}, "
        "and if each line is one rating, set `layout` to ratings"
    )


def _columns_are_alike(body: Sequence[Row]) -> bool:
    """In a rating's line, the item is followed by stars, a time or a flag."""
    later = [at for at in range(2, _LONG) if values_at(body, at)]
    is_small = all((number(item) or 0) <= 2 * TOP_GRADE for item in values_at(body, 1))
    is_small &= mostly(is_number, body, 1)
    for at in later:
        values = values_at(body, at)
        is_telling = at == 2 or len(values) > _LONG
        if is_telling and not is_small and holds_grades(body, at):
            return False
        if any(mostly(test, body, at) != mostly(test, body, 1) for test in (is_time, is_number)):
            return False
    return True
