"""How fast one count of a table is rising, told apart from imports, purges and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

FEWEST_STEPS = 3
"""Fewer changes of a table show no trend."""
_MOST_ONE_OFFS = 2
"""A jump that comes more often than this is how the table grows."""
_CLEAR_SIGMAS = 4.0
"""A change this far from the usual ones is a jump, such as an import, and not growth."""
_Z90 = 1.645
"""Standard deviations that a 90% interval reaches to each side."""
_DRIFT = 0.25
"""However steady a rate has been, its future is taken as uncertain by this share."""


class _Step(NamedTuple):
    middle: float
    seconds: float
    rate: float


@dataclass(frozen=True)
class Trend:
    """Rises per second. None is negative: a forecast never counts on a table shrinking."""

    rate: float = 0.0
    slow_rate: float = 0.0
    fast_rate: float = 0.0
    acceleration: float = 0.0

    def rise(self, seconds: float, pace: str) -> float:
        if pace == "low":
            return self.slow_rate * seconds
        rate = self.fast_rate if pace == "high" else self.rate
        return (rate + self.acceleration * seconds / 2) * seconds


def weighted_median(weighted: Sequence[tuple[float, float]]) -> float:
    """Of (value, weight) pairs. A tie goes to the larger value."""
    remaining = sum(weight for _, weight in weighted) / 2
    for value, weight in sorted(weighted):
        remaining -= weight
        if remaining < 0:
            return value
    return max(weighted)[0]


def _without_one_offs(steps: list[_Step]) -> list[_Step]:
    usual = weighted_median([(step.rate, step.seconds) for step in steps])
    scatter = 1.48 * weighted_median([(abs(step.rate - usual), 1.0) for step in steps])
    # A day of standing still is off by the usual rate, and is no one-off.
    tolerance = max(_CLEAR_SIGMAS * scatter, 1.5 * abs(usual))
    odd = sorted((abs(step.rate - usual), step) for step in steps)
    odd = [(excess, step) for excess, step in odd if excess > tolerance]
    if len(odd) > _MOST_ONE_OFFS:
        # Among busy days that recur, only what dwarfs them is a one-off.
        recurring = odd[-_MOST_ONE_OFFS - 1][0]
        odd = [(excess, step) for excess, step in odd if excess > _CLEAR_SIGMAS * recurring]
    dropped = {step for _, step in odd}
    return [step for step in steps if step not in dropped]


def _since_change_of_pace(steps: list[_Step]) -> list[_Step]:
    """The steps since the rate clearly doubled or halved, if it did.

    A rolling window is the usual case: its timestamps show growth from nothing, and then it is seen
    to stay level.
    """
    seconds = sum(step.seconds for step in steps)
    rise = sum(step.rate * step.seconds for step in steps)
    variation = sum(step.seconds * (step.rate - rise / seconds) ** 2 for step in steps)
    best, start = 0.0, 0
    early_seconds = early_rise = 0.0
    for index, step in enumerate(steps[:-FEWEST_STEPS], 1):
        early_seconds += step.seconds
        early_rise += step.rate * step.seconds
        late_seconds = seconds - early_seconds
        early, late = early_rise / early_seconds, (rise - early_rise) / late_seconds
        explained = (late - early) ** 2 * early_seconds * late_seconds / seconds
        if explained > best:
            best, start = explained, 0 if early / 2 <= late <= early * 2 else index
    clear = best * (len(steps) - 2) > _CLEAR_SIGMAS**2 * (variation - best)
    return steps[start:] if clear else steps


def fit_trend(times: Sequence[float], values: Sequence[float]) -> Trend:
    """The trend at the last of at least FEWEST_STEPS + 1 rising `times`."""
    steps = [
        _Step((start + end) / 2 - times[-1], end - start, (after - before) / (end - start))
        for (start, before), (end, after) in pairwise(zip(times, values, strict=True))
    ]
    steps = _since_change_of_pace(_without_one_offs(steps))
    seconds = sum(step.seconds for step in steps)
    rate = sum(step.seconds * step.rate for step in steps) / seconds
    middle = sum(step.seconds * step.middle for step in steps) / seconds
    variation = sum(step.seconds * (step.rate - rate) ** 2 for step in steps)
    error = math.sqrt(variation / seconds / max(len(steps) - 1, 1))

    acceleration = 0.0
    if len(steps) > FEWEST_STEPS:
        spread = sum(step.seconds * (step.middle - middle) ** 2 for step in steps)
        slope = sum(step.seconds * (step.middle - middle) * step.rate for step in steps) / spread
        explained = slope**2 * spread
        if explained * (len(steps) - 2) > _CLEAR_SIGMAS**2 * (variation - explained):
            rate, acceleration = rate - slope * middle, max(slope, 0.0)

    margin = _Z90 * math.hypot(error, _DRIFT * rate)
    wavers = any(step.rate < 0 for step in steps)
    if rate <= (_CLEAR_SIGMAS / 2 * error if wavers else 0):
        return Trend(fast_rate=max(rate + margin, 0.0))
    return Trend(rate, max(rate - margin, 0.0), rate + margin, acceleration)
