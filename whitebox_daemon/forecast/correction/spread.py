"""How much a retrain's time differs from night to night, as its recorded runs show."""

import math
import statistics
from collections.abc import Sequence

_PRIOR_RUNS = 1
"""The assumed noise counts as this many runs, since a few may agree by chance."""
_ODD_SIGMAS = 3.0
"""A run this far from the others is a spike, which the bounds cover in another way."""
_MAD_SIGMAS = 1.48
"""The standard deviation of a normal distribution, in median absolute deviations."""


def without_step(misses: Sequence[float], centre: float, noise: float) -> list[float]:
    """Newest first. If the level changed for good, older runs are moved to today's, `centre`."""
    for count in range(2, len(misses) - 1):
        newer, older = misses[:count], misses[count:]
        gap = max(min(newer) - max(older), min(older) - max(newer))
        if gap > noise + 2 * sum(max(each) - min(each) for each in (newer, older)):
            level = statistics.median(newer)
            if abs(level - centre) < gap / 2:
                step = level - statistics.median(older)
                return [*newer, *(miss + step for miss in older)]
    return list(misses)


def nightly_sigma(misses: Sequence[float], noise: float) -> float:
    """The standard deviation of ordinary nights. It starts at `noise`, and follows the runs."""
    level = statistics.median(misses)
    usual = max(noise, _MAD_SIGMAS * statistics.median(abs(miss - level) for miss in misses))
    # Few runs often understate the deviation. This is about what Student's t allows for that.
    few = 1 + _ODD_SIGMAS / len(misses)
    tolerance = _ODD_SIGMAS * usual * few
    ordinary = [miss for miss in misses if abs(miss - level) <= tolerance]
    squares = statistics.pvariance(ordinary) * len(ordinary) * few
    return math.sqrt((_PRIOR_RUNS * noise**2 + squares) / (_PRIOR_RUNS + len(ordinary) - 1))
