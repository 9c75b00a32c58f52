"""Reading the CSV file of past runs that `whitebox record --from` imports."""

import csv
import io
import re
import time
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RunOutcome
from whitebox_daemon.values.resources import LIMITED, TIME, Amounts, Resource
from whitebox_daemon.values.units import format_size

COUNTS = ("ratings", "users", "items")
OUTCOMES: tuple[RunOutcome, ...] = typing.get_args(RunOutcome)

_FIGURES = {each.traits.option.removeprefix("--").replace("-", "_"): each for each in Resource}
_COLUMNS = ("finished", *_FIGURES, "outcome", *COUNTS)
_LARGEST_BYTES = 2**20
"""Decades of nightly runs."""
_CLOCK_SKEW_SECONDS = 300
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_EMPTY = ("", "-", "na", "n/a", "nan", "null", "none")

_CLOCK = re.compile(r"[,T\s]+(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?)\s*([AP]M)?\s*(\S*)$", re.IGNORECASE)
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


class PastRun(NamedTuple):
    finished_seconds: float
    outcome: RunOutcome
    used: Amounts
    counts: Mapping[str, int]
    """Those of COUNTS that were given."""

    @property
    def started_seconds(self) -> float:
        return self.finished_seconds - self.used.get(TIME, 0)


def as_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def parse_moment(text: str, orders: tuple[str, ...] = _DAY_FIRST + _MONTH_FIRST) -> float:
    """Local time, unless it has a zone. `orders` are the ways in which 01/02/2026 may be meant."""
    readings = _readings(text, orders)
    if len(readings) != 1:
        fault = "could have the day or the month first" if readings else "is not a time"
        raise WhiteboxError(
            f"{text!r} {fault}; write it like 2026-03-01T02:40 or 2026-03-01T02:40Z"
        )
    if (seconds := readings.pop()) > time.time() + _CLOCK_SKEW_SECONDS:
        raise WhiteboxError(f"{text} is in the future; is its time zone missing?")
    return seconds


def _readings(text: str, orders: tuple[str, ...]) -> set[float]:
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return {float(text)}
    with suppress(ValueError, OverflowError):
        return {datetime.fromisoformat(text).timestamp()}
    date, clock = text, "00:00"
    if match := _CLOCK.search(text):
        hour, rest, half, zone = match.groups()
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        zone = "Z" if zone.upper() in ("UTC", "GMT") else zone
        date, clock = text[: match.start()], f"{hours:02}:{rest}{zone}"
    readings = set()
    # Nobody writes the month first with dots.
    for form in _PLAIN_DATES + (_DAY_FIRST if "." in date else orders):
        with suppress(ValueError, OverflowError):
            day = datetime.strptime(re.sub(r"[-/.,\s]+", " ", date), form).date()
            readings.add(datetime.fromisoformat(f"{day}T{clock}").timestamp())
    return readings


def read_runs(path: Path) -> list[PastRun]:
    """Raises WhiteboxError for the first line that can't be read."""
    rows = list(_rows(path, _text(path)))
    # One date such as 25/03/2026 settles the order for the whole file.
    settled = [
        order
        for order in (_DAY_FIRST, _MONTH_FIRST)
        if all(_readings(cells.get("finished", ""), order) for _, cells in rows)
    ]
    orders = settled[0] if len(settled) == 1 else _DAY_FIRST + _MONTH_FIRST
    runs = []
    for line, cells in rows:
        try:
            runs.append(_run(cells, orders))
        except WhiteboxError as error:
            raise WhiteboxError(f"{path}, line {line}: {error}") from None
    if not runs:
        raise WhiteboxError(f"{path} has no runs under its header")
    return runs


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise WhiteboxError(f"can't read {path}: {error.strerror}") from None
    if len(content) > _LARGEST_BYTES:
        raise WhiteboxError(
            f"{path} is over {format_size(_LARGEST_BYTES)}, too large for a list of runs; "
            "keep only the latest"
        )
    if (text := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()) is None:
        raise WhiteboxError(f"{path} is not text; save it as CSV")
    return str(text)


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, the separator and the columns' names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            names = [as_name(cell.strip().strip("\"'")) for cell in line.split(separator)]
            if "finished" in names and len({*names} & {*_COLUMNS}) > 1:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise WhiteboxError(f"{path}, line {number}: two columns are named {twice[0]}")
                return number, separator, names
    raise WhiteboxError(
        f"{path} has no header; its first line should be like finished,time,memory,outcome"
    )


def _rows(path: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells that hold something, by column."""
    lines = io.StringIO(text, newline=None).readlines()
    start, separator, names = _header(path, lines)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    line = start + 1
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if any("\n" in cell for cell in row) and "".join(lines[line - 1 :]).count('"') % 2:
                raise csv.Error("a quote never closes")
            is_remark = "".join(cells).startswith("#") or [*map(as_name, cells)] == names
            if any(cells) and not is_remark:
                if any(cells[len(names) :]):
                    raise csv.Error(f"it has {len(cells)} cells, and the header has {len(names)}")
                pairs = zip(names, cells, strict=False)
                yield line, {name: cell for name, cell in pairs if cell.lower() not in _EMPTY}
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise WhiteboxError(f"{path}, line {line}: {error}") from None


def _run(cells: Mapping[str, str], orders: tuple[str, ...]) -> PastRun:
    if "finished" not in cells:
        raise WhiteboxError("finished is empty; give the time at which the run ended")
    finished_seconds = parse_moment(cells["finished"], orders)
    outcome = next((o for o in OUTCOMES if o == as_name(cells.get("outcome", "succeeded"))), None)
    if outcome is None:
        raise WhiteboxError(f"outcome {cells['outcome']!r} is none of {', '.join(OUTCOMES)}")
    used = {each: _amount(name, cells[name]) for name, each in _FIGURES.items() if name in cells}
    if outcome == "succeeded" and not used.keys() & LIMITED:
        raise WhiteboxError("a run that succeeded needs its time or its memory")
    counts = {name: _count(name, cells[name]) for name in COUNTS if name in cells}
    if max(counts.values(), default=0) > counts.get("ratings", float("inf")):
        raise WhiteboxError("it has more users or items than ratings; are the columns swapped?")
    return PastRun(finished_seconds, outcome, used, counts)


def _amount(name: str, text: str) -> float:
    # A decimal comma, but for 1,234, which may be a thousand.
    spelt = re.sub(r"(?<=\d),(?!\d{3}\D)(?=\d)", ".", text)
    spelt = re.sub(r"^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$", r"\1h\2m\3s", spelt)
    try:
        amount = _FIGURES[name].traits.unit.parse(spelt)
    except WhiteboxError as error:
        raise WhiteboxError(f"{name}: {error}") from None
    if not amount:
        raise WhiteboxError(f"{name} is {text}; leave it empty if it isn't known")
    return amount


def _count(name: str, text: str) -> int:
    if match := re.fullmatch(r"([1-9]\d{0,2}(?:[,.'_ ]\d{3}){1,4}|[1-9]\d{0,14})([.,]00?)?", text):
        return int(re.sub(r"\D", "", match[1]))
    if re.fullmatch(r"[1-9](\.\d+)?[eE]\+?(0?\d|1[0-4])", text):
        return round(float(text))
    raise WhiteboxError(f"{name}: {text!r} is not a count; write it like 250000")
