"""What a column holds, judged from its values in a table's first rows."""

import re
import time
from collections.abc import Callable, Sequence

NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE](?:-\d{1,3}|\+?\d{1,2}))?"
GROUPED_NUMBER = r"[+-]?\d{1,3}(?:[.,' \xa0]\d{3})+(?:[.,]\d+)?"
EARLIEST_SECONDS = 1e8
"""1973. Smaller numbers are ratings, counts or placeholders, not times."""
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-"}
MARKERS = {-1, 99, -99, 999, -999}
"""Numbers that, like 0, are often written for "not rated"."""
TOP_GRADE = 10
"""No usual scale of stars goes higher."""
JUDGED_COLUMNS = 200
"""A wider table is judged by this many."""
_GAPPY_SHARE = 0.1
"""A column with this share of blanks, zeros or markers holds no ids."""
_WEB_SECONDS = 8e8
"""1995. A large number below this is likelier an id than the time of a rating."""
_LOG_ROWS = 50
"""Fewer values may be in order by chance."""
_LOG_STEP_SECONDS = 20
"""Rising numbers that lie closer on average are likelier sorted ids."""
DAY = 86_400

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d\d:\d\d|[a-z]{3}\W.*\d{4}|\d\W[a-z]{3}\W\d")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d)?"
_ONLY_A_DATE = re.compile(
    r"((19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|(\w{{3}},? )?(\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}))([t, ]+{_CLOCK}.*)?"
    rf"|\w{{3}} {_MONTH} +\d\d? {_CLOCK}.* \d{{4}}|\d\d?:\d\d:\d\d"
)

Row = Sequence[str]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER}|{GROUPED_NUMBER}", text, re.ASCII))


def number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER, text, re.ASCII) else None


def is_time(text: str) -> bool:
    """Generous, for a column that holds no ids: any large number will do."""
    if not is_number(text):
        return bool(_DATE.search(text[:64].lower()))
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return True
    is_grouped = not re.fullmatch(NUMBER, text)
    return (
        float(re.sub(r"\D", "", text) if is_grouped else text.replace(",", ".")) >= EARLIEST_SECONDS
    )


def is_date(text: str) -> bool:
    """Strict: a title with a year in it is none."""
    return bool(_ONLY_A_DATE.fullmatch(text[:64].lower()))


def is_grade(text: str) -> bool:
    value = number(text)
    return value is not None and abs(value) <= TOP_GRADE


def is_gap(text: str) -> bool:
    return text.lower() in MISSING or number(text) in (0, *MARKERS)


def values_at(rows: Sequence[Row], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and row[position]]


def mostly(test: Callable[[str], bool], rows: Sequence[Row], position: int) -> bool:
    values = values_at(rows, position)
    return 2 * sum(map(test, values)) > len(values)


def holds_grades(rows: Sequence[Row], position: int) -> bool:
    numbers = [value for value in set(values_at(rows, position)) if is_number(value)]
    return all(map(is_grade, numbers)) and mostly(is_number, rows, position)


def holds_numeric_times(rows: Sequence[Row], position: int, least_span: float) -> bool:
    """Unlike large ids, times seldom repeat, and span that many seconds or are in order."""
    values = [found for text in values_at(rows, position) if (found := number(text)) is not None]
    if len(set(values)) > 1 and all(_COMPACT_DATE.fullmatch(f"{each:.0f}") for each in values):
        return True
    if 2 * len(set(values)) <= max(len(rows), 2):
        return False
    for unit in (1, 1e3, 1e6, 1e9):
        first, last = min(values) / unit, max(values) / unit
        if first >= _WEB_SECONDS and last <= time.time() + DAY:
            is_sorted = values in (sorted(values), sorted(values, reverse=True))
            is_log = is_sorted and len(values) >= _LOG_ROWS
            return last - first > (_LOG_STEP_SECONDS * len(values) if is_log else least_span)
    return False


def seldom_repeats(values: Sequence[str]) -> bool:
    """Two films may share a title."""
    return len(set(values)) >= 0.95 * len(values)


def is_gappy(rows: Sequence[Row], position: int) -> bool:
    gaps = sum(position >= len(row) or is_gap(row[position]) for row in rows)
    return gaps >= _GAPPY_SHARE * len(rows)


def hold_cells(rows: Sequence[Row], positions: Sequence[int]) -> bool:
    """Whether the columns are alike, as a pivot table's are: all sparse, or all on one scale."""
    positions = positions[:JUDGED_COLUMNS]

    def is_cell(text: str) -> bool:
        return text.lower() in MISSING or number(text) is not None

    def is_cell_column(at: int) -> bool:
        """One typo spoils no column, however short."""
        values = values_at(rows, at)
        return 2 * sum(not is_cell(value) for value in values) <= max(len(values), 2)

    if not (rows and positions and all(map(is_cell_column, positions))):
        return False
    if all(holds_grades(rows, at) for at in positions):
        return True
    gappy = [is_gappy(rows, at) for at in positions]
    starts_alike = all(gappy[n] or holds_grades(rows, at) for n, at in enumerate(positions[:2]))
    return starts_alike and 3 * sum(gappy) > 2 * len(gappy)
