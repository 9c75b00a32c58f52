"""The time of a fit, from whole fits of samples alone.

A whole fit doesn't say how its time divides among the operations. But a sum grows no faster than
its fastest operation, which bounds it, with an allowance for the caches that a table outgrows.
"""

import math
import statistics
from collections.abc import Sequence

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms.base import Algorithm, Params

_RUN_FACTOR = 1.25
"""How far two runs of one fit may differ."""
_DRIFT_POWER = 0.3
"""The bounds allow a unit's cost to change by this power of the step in size."""
_MOST_DRIFT = 4.0
"""A unit may get dearer by that power of the table's growth, until every step misses the caches."""


def _fit_seconds(trial: Trial) -> float:
    fits = [each.wall_seconds - each.waited_seconds for each in trial.measured("fit")]
    return max(statistics.median(fits[1:] or fits), 1e-9)


def _units(algorithm: Algorithm, params: Params, shape: Shape) -> dict[str, float]:
    operations = algorithm.operations(params, shape)
    return {each.name: each.units for each in operations if each.phase == "fit" and each.units}


def _fast_share(units: Sequence[dict[str, float]], step: float, slow: str, fast: str) -> float:
    """The fast operation's part of the later of two fits, which took `step` times as long."""
    slow_before, fast_before = (units[0][name] / units[1][name] for name in (slow, fast))
    if slow_before <= fast_before:
        return 1.0
    return min(max((slow_before - 1 / step) / (slow_before - fast_before), 0.0), 1.0)


def fit_time(
    algorithm: Algorithm, workload: Workload, shape: Shape, evidence: Evidence
) -> tuple[Estimate, Estimate] | None:
    """Wall and CPU seconds of all of a retrain's fits. None where the trials don't tell."""
    trials = [each for each in evidence.trials if each.outcome == "done" and each.measured("fit")]
    tried = [_units(algorithm, evidence.params, trial.shape) for trial in trials[-2:]]
    wanted = _units(algorithm, workload.params, shape)
    distance = algorithm.distance(evidence.params, workload.params)
    if not trials or distance is None or wanted.keys() - tried[-1].keys():
        return None
    growths = {name: wanted.get(name, 0.0) / units for name, units in tried[-1].items()}
    slow, fast = min(growths, key=growths.__getitem__), max(growths, key=growths.__getitem__)
    seconds = _fit_seconds(trials[-1])
    share = _fast_share(tried, seconds / _fit_seconds(trials[-2]), slow, fast) if tried[1:] else 1
    size = max(1.0, shape.ratings / trials[-1].shape.ratings)
    drift = min(size**_DRIFT_POWER, _MOST_DRIFT)
    least = growths[slow]
    if not tried[1:]:
        # A lone small fit may be nearly all fixed costs.
        least = min(least, 1.0)
    wall = Estimate(
        share * growths[fast] + (1 - share) * growths[slow],
        least / _RUN_FACTOR / math.sqrt(drift),
        growths[fast] * _RUN_FACTOR * drift,
    ).scaled(seconds * workload.fits)
    last = trials[-1].measured("fit")[-1]
    return wall, wall.scaled(last.cpu_seconds / max(last.wall_seconds - last.waited_seconds, 1e-9))
