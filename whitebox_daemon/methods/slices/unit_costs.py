"""What one unit of each kind of work cost in a round of trials."""

import functools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from whitebox_daemon.values.speeds import Load
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Measure, Trial

# The noise of one timing, as the standard deviation of its logarithm, until repeats show more.
_TIMING_SIGMA = 0.04
_OUTLIER_FACTOR = 1.5
"""A slice this much slower than the typical one was disturbed, and is left out."""
_THREADED_CORES = 1.2
"""Work that keeps more processors busy than this runs in several threads."""
_MOST_FIXED_SHARE = 0.3
"""A disturbed pilot looks like a fixed cost, so no more than this share is taken for one."""


@dataclass(frozen=True)
class UnitCost:
    wall_seconds: float
    cpu_seconds: float
    sigma: float
    ratings: int
    """The size of the sample that it was measured on."""
    slope: float
    """The power of the size with which it grew from the first trial to the last."""
    fixed_share: float = 0.0
    """Of the last trial's time, the part that a line through the two leaves to no ratings."""
    starved: float = 1.0
    """For work in several threads: its time with the main thread's waits, over that without."""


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
    load: Load | None
    """Beside the largest trial."""
    sizes: Mapping[str, Measure]
    """The latest measure of each name, for what it says of memory."""
    sliced: bool
    """Whether any trial timed slices, which tell the operations of a fit apart."""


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


def _starved(measures: Sequence[Measure]) -> float:
    own = sum(map(_own_seconds, measures))
    is_threaded = sum(each.cpu_seconds for each in measures) > _THREADED_CORES * own > 0
    return sum(each.wall_seconds for each in measures) / own if is_threaded else 1.0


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
    fixed = (before / wall - 1) / math.expm1(folds) if slope < 0 else 0.0
    fixed, starved = min(fixed, _MOST_FIXED_SHARE), _starved(large.measured(name))
    return UnitCost(wall, cpu, sigma, large.shape.ratings, slope, fixed, starved)


def timed_trials(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.outcome == "done" and trial.measured("release")]


@functools.lru_cache(maxsize=64)
def unit_costs(trials: tuple[Trial, ...]) -> UnitCosts:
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
        load=largest.load,
        sizes={each.name: each for trial in timed for each in trial.measures},
        sliced=any(not trial.measured("fit") for trial in timed),
    )
