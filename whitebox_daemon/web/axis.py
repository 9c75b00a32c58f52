"""An axis of a plot: round ticks in the units that people read."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from whitebox_daemon.values.resources import BYTES, Resource

Unit = Literal["count", "date"] | Resource

_MOST_STEPS = 5
"""The most intervals between ticks on one axis."""
_DAY = 86400
_MONTH = 30 * _DAY
_CLOCK_STEPS = (10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, _DAY)
"""Tick intervals, in seconds, that are round numbers on a clock."""


def format_count(count: float) -> str:
    for suffix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"


def format_date(timestamp_seconds: float, pattern: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(timestamp_seconds, UTC).strftime(pattern)


FORMATS: dict[Unit, Callable[[float], str]] = {
    **{resource: resource.spell for resource in Resource},
    "count": format_count,
    "date": format_date,
}


def _round_up(value: float) -> float:
    power: float = 10 ** math.floor(math.log10(value))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= value)


def _step(unit: Unit, least: float) -> float:
    if isinstance(unit, Resource) and unit.traits.unit is BYTES:
        return float(2 ** math.ceil(math.log2(least)))
    if unit == "count" or least <= 5:
        return _round_up(least)
    if least > _DAY:
        return _round_up(least / _DAY) * _DAY
    return next(step for step in _CLOCK_STEPS if step >= least)


@dataclass(frozen=True)
class Axis:
    unit: Unit
    low: float
    high: float
    start: float
    """Where `low` is drawn."""
    end: float

    @classmethod
    def covering(cls, unit: Unit, values: Iterable[float], start: float, end: float) -> Axis:
        """Costs and counts start at 0, so that heights can be compared."""
        least, *_, most = sorted([*values] * 2)
        if unit == "date":
            margin = (most - least) * 0.04 or 60
            return cls(unit, least - margin, most + margin, start, end)
        return cls(unit, 0, most * 1.08 or 1, start, end)

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        least = (self.high - self.low) / _MOST_STEPS
        if self.unit == "date" and least > _MONTH / 1.5:
            return self._month_ticks(math.ceil(least / _MONTH))
        step = _step(self.unit, least)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.place(count * step), self._label(count * step, step)) for count in steps]

    def _month_ticks(self, step: int) -> list[tuple[float, str]]:
        first, last = (datetime.fromtimestamp(each, UTC) for each in (self.low, self.high))
        months = range(12 * first.year + first.month, 12 * last.year + last.month, step)
        starts = (datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in months)
        return [(self.place(start.timestamp()), f"{start:%b %Y}") for start in starts]

    def _label(self, value: float, step: float) -> str:
        if self.unit != "date":
            return FORMATS[self.unit](value).replace(".0s", "s") if value else "0"
        if step >= _DAY:
            return format_date(value, "%b %-d")
        return format_date(value, "%H:%M" if step >= 60 else "%H:%M:%S")
