"""The default model: each operation's units for the table, times what a unit cost in the trials."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from whitebox_daemon.methods.slices import memory
from whitebox_daemon.methods.slices.unit_costs import UnitCosts, unit_costs
from whitebox_daemon.methods.slices.whole_fit_time import fit_time
from whitebox_daemon.values.cost import Cost, Estimate, Estimates, Phase
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import Algorithm, Allocation, Operation

_Z_90 = 1.645
"""Standard deviations that a 90% interval reaches to each side."""
# Standard deviations of a time's logarithm. Two runs of one retrain differ by the first, and by
# the second where they wait for memory. The others are for each e-fold that a unit cost is
# carried, in table size and in parameters.
_RUN_SIGMA = 0.07
_STALL_SIGMA = 0.15
"""The relative error of time that is spent on cache misses."""
_SIZE_SIGMA = 0.03
"""The relative error of a unit's cost, per unit of log size from the sample."""
_PARAMETER_SIGMA = 0.15
"""The relative error for each unit of distance from the trials' parameters."""
_DISTURBED_SHARE = 0.1
"""The reason mentions other load once the trials waited for this share of their time."""


class _Piece(NamedTuple):
    operation: Operation
    wall_seconds: float
    cpu_seconds: float
    own_sigma: float
    """Measuring noise, which is independent between pieces."""
    shared_sigma: float
    """The error of carrying unit costs, which moves all pieces one way."""


def _piece(operation: Operation, costs: UnitCosts, shape: Shape, distance: float) -> _Piece:
    unit = costs.units[operation.name]
    folds = math.log(shape.ratings / unit.ratings)
    drift = (
        costs.drift(operation.name, operation.walks) * max(0.0, folds) if operation.drifts else 0.0
    )
    shared = math.hypot(
        _SIZE_SIGMA * abs(folds) if operation.phase != "start" else 0, drift / 2, operation.doubt
    )
    stalls = _STALL_SIGMA * costs.stalled_share(operation.walks) * (1 + max(0.0, folds) / 2)
    shared = math.hypot(shared, stalls)
    if operation.phase == "fit":
        shared = math.hypot(shared, _PARAMETER_SIGMA * distance)
    units = operation.units * math.exp(drift)
    return _Piece(
        operation, unit.wall_seconds * units, unit.cpu_seconds * units, unit.sigma, shared
    )


def _pieces(
    algorithm: Algorithm, workload: Workload, shape: Shape, evidence: Evidence, costs: UnitCosts
) -> list[_Piece] | None:
    distance = algorithm.distance(evidence.params, workload.params)
    loading = f"loading {shape.ratings:,} ratings"
    listed = [
        Operation("start", 1, "starting Python and its libraries", "start", drifts=False),
        Operation("exit", 1, "starting Python and its libraries", "start", drifts=False),
        Operation("release", shape.ratings, loading, "load"),
        *algorithm.operations(workload.params, shape),
    ]
    operations = [each for each in {each.name: each for each in listed}.values() if each.units]
    operations = [operation for operation in operations if costs.sliced or operation.phase != "fit"]
    if distance is None or any(operation.name not in costs.units for operation in operations):
        return None
    if "pages" in costs.units:
        beyond = max(0.0, memory.more_loaded_bytes(algorithm, shape, costs))
        operations.append(Operation("pages", beyond, loading, "load", drifts=False))
    repeats = float(workload.fits)
    if costs.whole_fit and costs.sliced:
        # The whole fit was timed, so the slices only say how it divides among the operations.
        whole_shape, whole_seconds = costs.whole_fit
        sliced = algorithm.operations(evidence.params, whole_shape)
        fit = [operation for operation in sliced if operation.phase == "fit" and operation.units]
        modelled = sum(_piece(operation, costs, whole_shape, 0).wall_seconds for operation in fit)
        repeats *= whole_seconds / max(modelled, 1e-9)
    operations = [
        t._replace(units=t.units * repeats) if t.phase == "fit" else t for t in operations
    ]
    return [_piece(operation, costs, shape, distance) for operation in operations]


def _times(pieces: Sequence[_Piece], costs: UnitCosts) -> tuple[Estimate, Estimate]:
    wall = max(sum(piece.wall_seconds for piece in pieces), 1e-9)
    own = math.hypot(*(piece.wall_seconds * piece.own_sigma for piece in pieces)) / wall
    shared = sum(piece.wall_seconds * piece.shared_sigma for piece in pieces) / wall
    sigma = math.hypot(_RUN_SIGMA, own, shared, costs.waited_share / 3)
    factors = Estimate(1, math.exp(-_Z_90 * sigma), math.exp(_Z_90 * sigma))
    return factors.scaled(wall), factors.scaled(sum(piece.cpu_seconds for piece in pieces))


def _reason(pieces: Sequence[_Piece] | None, largest: Allocation, costs: UnitCosts) -> str:
    held = f"most memory ({format_size(largest.size_bytes)})"
    if pieces is None:
        return f"The trials don't tell these parameters' time, and {held} goes to {largest.text}."
    if not costs.sliced:
        return (
            "This version of the library can't be timed in slices, so the time comes from whole "
            f"fits of up to {costs.sample.ratings:,} ratings, and {held} goes to {largest.text}."
        )
    seconds: dict[str, float] = {}
    for piece in pieces:
        seconds[piece.operation.text] = seconds.get(piece.operation.text, 0.0) + piece.wall_seconds
    longest = max(seconds, key=seconds.__getitem__)
    time = f"Most time ({format_duration(seconds[longest])})"
    disturbed = "; other load disturbed the trials" if costs.waited_share > _DISTURBED_SHARE else ""
    if largest.text in longest:
        return f"{time} and {held} go to {longest}{disturbed}."
    return f"{time} goes to {longest}, and {held} to {largest.text}{disturbed}."


def _sum(one: Estimate, other: Estimate) -> Estimate:
    return Estimate(one.expected + other.expected, one.low + other.low, one.high + other.high)


def _cost(workload: Workload, shape: Shape, evidence: Evidence, costs: UnitCosts) -> Cost:
    algorithm = algorithms.find(str(workload.algorithm))
    whole_fits = None if costs.sliced else fit_time(algorithm, workload, shape, evidence)
    is_timed = costs.sliced or whole_fits
    pieces = _pieces(algorithm, workload, shape, evidence, costs) if is_timed else None
    peaks = memory.peaks(algorithm, workload, shape, evidence, costs)

    def estimates(peak: Estimate | None, *phases: str) -> Estimates:
        if pieces is None:
            return {MEMORY: peak}
        wall, cpu = _times([piece for piece in pieces if piece.operation.phase in phases], costs)
        if whole_fits and "fit" in phases:
            wall, cpu = _sum(wall, whole_fits[0]), _sum(cpu, whole_fits[1])
        return {TIME: wall, CPU: cpu, MEMORY: peak}

    by_phase = {"start": peaks.start, "load": peaks.load, "fit": peaks.fit}
    return Cost(
        _reason(pieces, peaks.largest, costs) + peaks.note,
        estimates(peaks.fit, *by_phase),
        phases=tuple(Phase(name, estimates(peak, name)) for name, peak in by_phase.items()),
    )


def predict(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    costs = unit_costs(evidence.trials, evidence.table_shape.ratings)
    cost = _cost(workload, shape, evidence, costs)
    split = memory.with_split_ids(shape, costs)
    if (time := cost.of(TIME)) and split != shape:
        worst = _cost(workload, split, evidence, costs).of(TIME) or time
        return cost.with_estimates({TIME: replace(time, high=max(time.high, worst.high))})
    return cost
