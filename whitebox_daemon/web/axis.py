"""An axis of a plot: round ticks in the units that people read."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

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


def format_date(timestamp_seconds: float, pattern: str = "%Y-%m-%d %H:%M %Z") -> str:
    """In this machine's time zone, as in the terminal."""
    return time.strftime(pattern, time.localtime(timestamp_seconds))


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


def _multiples(step: float, low: float, high: float) -> list[float]:
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _clock_seconds(timestamp_seconds: float) -> float:
    """What the local clock shows, counted as if it were UTC."""
    return timestamp_seconds + time.localtime(timestamp_seconds).tm_gmtoff


def _timestamp(clock_seconds: float) -> float:
    return datetime.fromtimestamp(clock_seconds, UTC).replace(tzinfo=None).timestamp()


class Tick(NamedTuple):
    at: float
    label: str
    day: str = ""
    """Goes under a time of day, where the date differs from the tick before."""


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
            margin = max((most - least) * 0.04, 60)
            return cls(unit, least - margin, most + margin, start, end)
        return cls(unit, 0, most * 1.08 or 1, start, end)

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 2)

    def ticks(self) -> list[Tick]:
        least = (self.high - self.low) / _MOST_STEPS
        if self.unit == "date" and least > _MONTH / 1.5:
            return self._month_ticks(math.ceil(least / _MONTH))
        step = _step(self.unit, least)
        if self.unit == "date":
            return self._clock_ticks(step)
        spell = FORMATS[self.unit]
        return [
            Tick(self.place(value), spell(value).replace(".0s", "s") if value else "0")
            for value in _multiples(step, self.low, self.high)
        ]

    def _month_ticks(self, step: int) -> list[Tick]:
        first, last = map(datetime.fromtimestamp, (self.low, self.high))
        months = range(12 * first.year + first.month, 12 * last.year + last.month, step)
        starts = (datetime(month // 12, month % 12 + 1, 1) for month in months)
        return [Tick(self.place(start.timestamp()), f"{start:%b %Y}") for start in starts]

    def _clock_ticks(self, step: float) -> list[Tick]:
        clocks = _multiples(step, _clock_seconds(self.low), _clock_seconds(self.high))
        ticks, day_before = [], None
        for moment in sorted({*map(_timestamp, clocks)}):
            at, day = self.place(moment), format_date(moment, "%b %-d")
            hour = format_date(moment, "%H:%M" if step >= 60 else "%H:%M:%S")
            ticks.append(
                Tick(at, day) if step >= _DAY else Tick(at, hour, day * (day != day_before))
            )
            day_before = day
        return ticks
