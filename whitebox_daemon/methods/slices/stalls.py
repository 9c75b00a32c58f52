"""Waiting for memory, which gets longer with the table's size and beside other load."""

import math
import statistics

from whitebox_daemon.methods.slices.memory import more_loaded_bytes
from whitebox_daemon.methods.slices.unit_costs import UnitCosts
from whitebox_daemon.values.speeds import Speeds
from whitebox_daemon.values.table import Shape
from whitebox_daemon.worker.algorithms.base import Algorithm, Operation, Params
from whitebox_daemon.worker.algorithms.surprise.walks import BOTH_WALKS

_STEEPEST_DRIFT = 0.5
"""A unit's cost is taken to rise by at most this power of the table's size."""
_UNKNOWN_STALLED_SHARE = 0.5
"""For a fit with no walks: halfway between never waiting for memory and always."""


def stalled_share(operation: Operation, costs: UnitCosts, speeds: Speeds | None) -> float | None:
    """The part of it that waits for reads at random places. None where no walk tells."""
    names = operation.walks
    if names and operation.phase == "load" and not speeds:
        # Loading fills both sides' lists, and only a latency would show which side matters.
        names = BOTH_WALKS
    plain = [each.wall_seconds for name in names if (each := costs.units.get(name))]
    if not plain:
        return None
    if not speeds:
        return max(0.0, 1 - costs.units["cached_walk"].wall_seconds / statistics.fmean(plain))
    stalls = [max(0.0, each - costs.units["cached_walk"].wall_seconds) for each in plain]
    # A walk that waits far less than one such read a rating reads in order, at any size.
    miss = speeds.latency_seconds(costs.loaded.kept_bytes)
    return sum(each * min(1.0, each / miss) for each in stalls) / max(sum(plain), 1e-15)


def drift(
    algorithm: Algorithm,
    params: Params,
    operation: Operation,
    shape: Shape,
    costs: UnitCosts,
    speeds: Speeds | None,
) -> float:
    """How many times dearer a unit of this work is in the table than it was in the sample."""
    unit = costs.units[operation.name]
    if not operation.drifts or shape.ratings <= unit.ratings:
        return 1.0
    if speeds and (share := stalled_share(operation, costs, speeds)) is not None:
        sample_bytes = costs.loaded.kept_bytes + algorithm.entity_bytes(costs.sample)
        table_bytes = sample_bytes + max(0.0, more_loaded_bytes(algorithm, shape, costs))
        dearer = speeds.latency_seconds(table_bytes) / speeds.latency_seconds(sample_bytes)
        return 1 + share * (dearer - 1)
    if speeds and operation.reads_at_random:
        small, large = (
            sum(
                n * speeds.latency_seconds(size) for n, size in algorithm.random_reads(params, each)
            )
            for each in (costs.sample, shape)
        )
        return 1 + max(0.0, large - small) / max(unit.cpu_seconds, 1e-12)
    # Costs level off once the caches are outgrown, so half of the slope so far goes on.
    return math.pow(shape.ratings / unit.ratings, min(max(unit.slope / 2, 0.0), _STEEPEST_DRIFT))


def slowdown(operation: Operation, stalled: float | None, costs: UnitCosts) -> float:
    """How many times longer other load made this work take, apart from the main thread's waits."""
    if (load := costs.load) is None:
        return 1.0
    if stalled is None:
        stalled = _UNKNOWN_STALLED_SHARE if operation.phase == "fit" else 0.0
    # The other threads wait as much. That adds nothing if they work alone, and all of it in step.
    others = math.sqrt(costs.units[operation.name].starved)
    return others * ((1 - stalled) * load.compute_factor + stalled * load.memory_factor)
