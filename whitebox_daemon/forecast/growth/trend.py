"""How one count of a table is rising, told apart from imports, purges and noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from whitebox_daemon.forecast.growth.paces import DAY_SECONDS, Line, rise_ahead

FEWEST_STEPS = 3
"""Fewer changes of a table show no trend."""
RECENT_SECONDS = 94 * DAY_SECONDS
"""Always holds three monthly loads."""
FEWEST_RECENT_STEPS = 6
"""This many count as recent, however old they are."""
_MOST_ONE_OFFS = 2
"""A jump that comes more often than this in RECENT_SECONDS is how the table grows."""
_CLEAR_SIGMAS = 4.0
"""A change this far from the usual ones is a jump, such as an import, and not growth."""
_SECONDS_AHEAD = tuple(days * DAY_SECONDS for days in (0, 7, 28, 63, 182, 728))
"""The rise is forecast for these, and is straight between them."""


class _Step(NamedTuple):
    seconds: float
    rate: float


@dataclass(frozen=True)
class Trend:
    """None of its rises is negative: a forecast never counts on a table shrinking."""

    paths: Mapping[str, Line] = field(default_factory=dict)
    """The rise by seconds ahead, at the `expected`, `low` and `high` pace."""

    @property
    def is_rising(self) -> bool:
        return self.rise(DAY_SECONDS, "expected") > 0

    def rise(self, seconds: float, pace: str) -> float:
        return self.paths[pace].at(seconds) if pace in self.paths else 0.0


def weighted_median(weighted: Sequence[tuple[float, float]]) -> float:
    """Of (value, weight) pairs. A tie goes to the larger value."""
    remaining = sum(weight for _, weight in weighted) / 2
    for value, weight in sorted(weighted):
        remaining -= weight
        if remaining < 0:
            return value
    return max(weighted)[0]


def _line(steps: Sequence[_Step]) -> Line:
    times = accumulate((step.seconds for step in steps), initial=0.0)
    return Line([*times], [*accumulate((step.seconds * step.rate for step in steps), initial=0.0)])


def _first_recent(steps: Sequence[_Step]) -> int:
    ages = accumulate(step.seconds for step in reversed(steps))
    count = max(sum(age <= RECENT_SECONDS for age in ages), FEWEST_RECENT_STEPS)
    return max(len(steps) - count, 0)


def _without_one_offs(steps: list[_Step]) -> list[_Step]:
    recent = steps[_first_recent(steps) :]
    usual = weighted_median([(step.rate, step.seconds) for step in recent])
    scatter = 1.48 * weighted_median([(abs(step.rate - usual), 1.0) for step in recent])
    # A day of standing still is off by the usual rate, and is no one-off.
    tolerance = max(_CLEAR_SIGMAS * scatter, 1.5 * abs(usual))
    odd = sorted(excess for step in steps if (excess := abs(step.rate - usual)) > tolerance)
    most = _MOST_ONE_OFFS * max(len(steps) // len(recent), 1)
    if len(odd) > most:
        # Among busy days that recur, only what dwarfs them is a one-off.
        tolerance = _CLEAR_SIGMAS * odd[-most - 1]
    return [step for step in steps if abs(step.rate - usual) <= tolerance]


def _clearest_change(steps: Sequence[_Step]) -> int | None:
    """The step at which the rate clearly doubled or halved, if it did."""
    line = _line(steps)
    seconds, rise = line.times[-1], line.values[-1]
    variation = sum(step.seconds * (step.rate - rise / seconds) ** 2 for step in steps)
    best, start = 0.0, None
    for index in range(1, len(steps) - FEWEST_STEPS + 1):
        early_seconds, late_seconds = line.times[index], seconds - line.times[index]
        early, late = line.values[index] / early_seconds, (rise - line.values[index]) / late_seconds
        explained = (late - early) ** 2 * early_seconds * late_seconds / seconds
        if explained > best:
            best, start = explained, None if early / 2 <= late <= early * 2 else index
    return start if best * (len(steps) - 2) > _CLEAR_SIGMAS**2 * (variation - best) else None


def _since_change_of_pace(steps: list[_Step]) -> list[_Step]:
    """The steps since a recent change, unless it is a burst or a lull like an earlier one.

    A rolling window is the usual case: its timestamps show growth from nothing, and then it is seen
    to stay level.
    """
    first = _first_recent(steps)
    if (change := _clearest_change(steps[first:])) is None:
        return steps
    start, line = first + change, _line(steps)
    end, seconds = line.times[-1], line.times[-1] - line.times[start]
    earlier = [line.rate(t, seconds) for t in line.times[1 : start + 1] if t >= seconds]
    earlier = earlier or [line.rate(line.times[start], seconds)]
    # The later half shows whether it lasts.
    rates = line.rate(end, seconds), line.rate(end, seconds / 2)
    is_new = min(rates) > 1.5 * max(earlier) or max(rates) <= min(earlier) / 1.5
    return steps[start:] if is_new else steps


def _standstill(steps: Sequence[_Step]) -> Trend | None:
    """Where the count has lately stood still, fallen, or wavered with no clear rise."""
    line = _line(steps)
    seconds, rate = line.times[-1], line.values[-1] / line.times[-1]
    variation = sum(step.seconds * (step.rate - rate) ** 2 for step in steps)
    margin = _CLEAR_SIGMAS / 2 * math.sqrt(variation / seconds / max(len(steps) - 1, 1))
    if rate > (margin if any(step.rate < 0 for step in steps) else 0):
        return None
    return Trend({"high": Line((0, 1), (0, max(rate + margin, 0.0)))})


def fit_trend(times: Sequence[float], values: Sequence[float]) -> Trend:
    """The trend at the last of at least FEWEST_STEPS + 1 rising `times`."""
    steps = [
        _Step(end - start, (after - before) / (end - start))
        for (start, before), (end, after) in pairwise(zip(times, values, strict=True))
    ]
    steps = _without_one_offs(steps)
    lately = _since_change_of_pace(steps)
    if still := _standstill(lately[_first_recent(lately) :]):
        return still
    # A new pace may not last, so the bounds also allow for the old one.
    pasts = [_line(lately), *([_line(steps)] if len(lately) < len(steps) else [])]
    rises: dict[str, list[float]] = {"expected": [0], "low": [0], "high": [0]}
    for seconds in _SECONDS_AHEAD[1:]:
        each = [rise_ahead(past, seconds) for past in pasts]
        rises["expected"].append(each[0].expected)
        rises["low"].append(min(rise.low for rise in each))
        rises["high"].append(max(rise.high for rise in each))
    return Trend({p: Line(_SECONDS_AHEAD, [*accumulate(r, max)]) for p, r in rises.items()})
