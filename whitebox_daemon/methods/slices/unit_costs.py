"""What one unit of each kind of work cost in a round of trials."""

import functools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Measure, Trial

# The noise of one timing, as the standard deviation of its logarithm, until repeats show more.
_TIMING_SIGMA = 0.04
_OUTLIER_FACTOR = 1.5
"""A slice this much slower than the typical one was disturbed, and is left out."""
_STEEPEST_DRIFT = 0.5
"""A unit's cost is taken to rise by at most this power of the table's size."""


@dataclass(frozen=True)
class UnitCost:
    wall_seconds: float
    cpu_seconds: float
    sigma: float
    ratings: int
    """The size of the sample that it was measured on."""
    slope: float
    """The power of the size with which it grew from the first trial to the last."""


@dataclass(frozen=True)
class UnitCosts:
    units: Mapping[str, UnitCost]
    sample: Shape
    start_bytes: float
    loaded: Measure
    fitted_bytes: int | None
    whole_fit: tuple[Shape, float] | None
    """The sample that was fitted to the end, and the seconds that took."""
    waited_share: float
    """The part of the largest trial's time that other load took."""
    table_ratings: int
    sizes: Mapping[str, Measure]
    """The latest measure of each name, for what it says of memory."""
    sliced: bool
    """Whether any trial timed slices, which tell the operations of a fit apart."""

    def _walked(self, walks: Sequence[str], suffix: str = "") -> float:
        """The walks' mean time, or 0 where they weren't timed."""
        timed = [self.units.get(walk + suffix) for walk in walks]
        return sum(each.wall_seconds / len(walks) for each in timed if each)

    def drift(self, name: str, walks: Sequence[str]) -> float:
        """The power of the table's size with which a unit of this work gets dearer."""
        if plain := self._walked(walks):
            folds = max(math.log(self.table_ratings / self.sample.ratings), 1.0)
            power = math.log(self._walked(walks, "_stretched") / plain) / folds
        else:
            # Costs level off once the caches are outgrown, so half of the slope so far goes on.
            power = self.units[name].slope / 2
        return min(max(power, 0.0), _STEEPEST_DRIFT)

    def stalled_share(self, walks: Sequence[str]) -> float:
        """The part of these walks that waits for memory, whose speed other load also decides."""
        plain = self._walked(walks)
        return max(0.0, 1 - self._walked(["cached_walk"]) / plain) if plain else 0.0


def _own_seconds(measure: Measure) -> float:
    return measure.wall_seconds - measure.waited_seconds


def _mean(measures: Sequence[Measure]) -> tuple[float, float, float]:
    """Wall and CPU seconds a unit, and their standard error, without the disturbed repeats."""
    typical = statistics.median_low(_own_seconds(each) / each.units for each in measures)
    kept = [
        each for each in measures if _own_seconds(each) / each.units <= _OUTLIER_FACTOR * typical
    ]
    costs = [_own_seconds(each) / each.units for each in kept]
    wall = statistics.fmean(costs)
    spread = statistics.pstdev(costs) / wall if wall else 0.0
    cpu = statistics.fmean(each.cpu_seconds / each.units for each in kept)
    return wall, cpu, max(spread, _TIMING_SIGMA) / math.sqrt(len(kept))


def _unit_cost(name: str, trials: Sequence[Trial]) -> UnitCost:
    having = [trial for trial in trials if trial.measured(name)]
    small, large = having[0], having[-1]
    if name in ("start", "exit"):
        # The same work in every trial, and slower in one that started beside the scan.
        quickest = min(_mean(trial.measured(name)) for trial in having)
        return UnitCost(*quickest, large.shape.ratings, 0.0)
    wall, cpu, sigma = _mean(large.measured(name))
    before = _mean(small.measured(name))[0]
    folds = math.log(large.shape.ratings / small.shape.ratings)
    slope = math.log(wall / before) / folds if folds > 1 and wall and before else 0.0
    return UnitCost(wall, cpu, sigma, large.shape.ratings, slope)


def timed_trials(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.outcome == "done" and trial.measured("release")]


@functools.lru_cache(maxsize=64)
def unit_costs(trials: tuple[Trial, ...], table_ratings: int) -> UnitCosts:
    timed = timed_trials(trials)
    largest = timed[-1]
    names = {each.name for trial in timed for each in trial.measures}
    whole = largest.measured("fit")
    fitted = whole or largest.measured("fitted")
    wall = sum(each.wall_seconds for each in largest.measures)
    return UnitCosts(
        units={name: _unit_cost(name, timed) for name in names},
        sample=largest.shape,
        start_bytes=largest.measured("start")[0].kept_bytes,
        loaded=largest.measured("loaded")[0],
        fitted_bytes=fitted[0].peak_bytes if fitted else None,
        whole_fit=(largest.shape, _own_seconds(whole[0])) if whole else None,
        waited_share=sum(each.waited_seconds for each in largest.measures) / wall,
        table_ratings=table_ratings,
        sizes={each.name: each for trial in timed for each in trial.measures},
        sliced=any(not trial.measured("fit") for trial in timed),
    )
