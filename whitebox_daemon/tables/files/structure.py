"""A delimited file's separator, header and columns, judged from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from whitebox_daemon.tables.columns import Chosen, choose_columns, known_names, role_of
from whitebox_daemon.tables.contents import JUDGED_COLUMNS, MISSING, Row, is_number, is_time, mostly
from whitebox_daemon.tables.files.quoting import delimiter, fields, regular
from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError

SEPARATORS = {"::": "::", "\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
COMMENT = re.compile(r"(#+|//|%+)( |$)")


@dataclass(frozen=True)
class Structure:
    separator: str
    has_header: bool
    chosen: Chosen
    top: tuple[str, ...]
    """The title and the header."""


@dataclass(frozen=True)
class Head:
    """A file's first lines, and the fields of each."""

    lines: Sequence[str]
    separator: str
    rows: Sequence[Row]

    def has_plain_ratings(self) -> bool:
        """A few fields on every line, with no header or with one that names both ids."""
        first, *others = [row for row in self.rows if row] or [()]
        if not (3 <= len(first) <= 5 and all(len(row) == len(first) and row[2] for row in others)):
            return False
        is_named = {"user", "item"} <= set(map(role_of, first))
        has_no_header = first[0].isdecimal() and ":" not in first[1]
        return is_named or (has_no_header and all(row[-1] for row in others))


def split_head(lines: Sequence[str], settings: TableSettings) -> Head:
    separator = settings.separator or _separator(lines, settings.columns)
    return Head(lines, separator, split_rows(lines, separator))


def find_structure(head: Head, settings: TableSettings) -> Structure:
    lines, separator, rows = head.lines, head.separator, head.rows
    width = _usual_width(rows)[0]
    if width < 2:
        raise WhiteboxError("found only one column; set `separator`")
    header, first = _header_and_first_row(rows, width, settings)
    data = [row for row in rows[first:] if any(row)]
    names = [f"column {at + 1}" for at in range(width)] if header is None else rows[header]
    chosen = choose_columns(names, data, settings.columns, named=header is not None)
    return Structure(separator, header is not None, chosen, tuple(lines[:first]))


def split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """One row per line. The further lines of a quoted field give empty rows."""
    text = regular("\n".join([*lines, ""]).encode(errors="replace"), separator).decode()
    rows: list[Row] = [()] * len(lines)
    for line, _, row in fields(text, delimiter(separator)):
        rows[line] = [field.strip() for field in row or ()]
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of fields, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    several = [(count, width) for width, count in widths.items() if width > 1]
    count, width = max(several, default=(0, 1))
    return width, count / max(widths.total(), 1)


def _separator(lines: Sequence[str], wanted: Columns) -> str:
    splits = {mark: split_rows(lines, mark) for mark in SEPARATORS if mark in "".join(lines)}
    # The end of the head is free of titles and comments.
    bodies = {mark: [row for row in rows if any(row)][-100:] for mark, rows in splits.items()}
    fits = {mark: _usual_width(body) for mark, body in bodies.items()}
    marked = [mark for mark in fits if mark != " " and fits[mark][1]]
    best_share = max((fits[mark][1] for mark in marked), default=0)

    def is_clean(field: str) -> bool:
        return is_number(field) or not any(mark in field for mark in marked)

    def merit(mark: str) -> tuple[int, bool, float, int]:
        named = max(known_names(row[:JUDGED_COLUMNS], wanted) for row in splits[mark][:30])
        ids = [field for row in bodies[mark] for field in row[:2]]
        return named >= 2, mark == "\t", sum(map(is_clean, ids)) / len(ids), fits[mark][0]

    # Spaces also occur within fields, so they separate only where nothing else does.
    if " " in fits:
        width, share = fits[" "]
        words = [field for row in bodies[" "] for field in row]
        only_decimal_commas = marked == [","] and width > 2 and all(map(is_clean, words))
        only_decimal_commas &= not any(word.endswith(",") for word in words)
        if 2 * best_share < share or only_decimal_commas:
            return " "
    return max((m for m in marked if fits[m][1] >= 0.7 * best_share), key=merit, default=",")


def _header_and_first_row(
    rows: Sequence[Row], width: int, settings: TableSettings
) -> tuple[int | None, int]:
    """Both as line indices. What lies above them is a title."""
    full = [at for at, row in enumerate(rows) if sum(map(bool, row)) > 1]
    full = [at for at in full if not COMMENT.match(rows[at][0])]
    body = [rows[at] for at in full[1:]] or [rows[at] for at in full]
    typed = [at for at in range(width) if mostly(_is_value, body, at)]

    def is_data(row: Row) -> bool:
        if not typed:
            return len(row) == width
        valued = [row[at] for at in typed if at < len(row)]
        gaps_only = len(row) == width and all(value.lower() in MISSING for value in valued)
        return any(map(_is_value, valued)) or (gaps_only and all(row[:2]))

    def is_named(row: Row) -> bool:
        known = known_names(row, settings.columns)
        return known >= 2 and not any(map(_is_value, row))

    first = next((at for at in full if is_data(rows[at])), len(rows))
    if settings.header is False:
        return None, first
    # A line of a title, such as `Exported,2024-01-31`, can pass for data.
    for at, row in enumerate(rows[: first + 20]):
        ratings_above = (is_data(r) and sum(map(bool, r)) >= min(width, 3) for r in rows[:at])
        if is_named(row) and sum(ratings_above) < 3:
            named_below = at + 1 < len(rows) and is_named(rows[at + 1]) and len(row) != width
            if not named_below:
                return at, at + 1
    above = [at for at in full if at < first and len(rows[at]) == width]
    if typed and above:
        return above[-1], above[-1] + 1
    if not typed and full:
        first = min(first, full[-1])
        known = known_names(rows[first], settings.columns)
        if known and not any(known_names(row, settings.columns) for row in rows[first + 1 :]):
            return first, first + 1
    return (first, first + 1) if settings.header and first < len(rows) else (None, first)


def _is_value(text: str) -> bool:
    return is_number(text) or is_time(text)
