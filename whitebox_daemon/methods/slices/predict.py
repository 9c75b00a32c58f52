"""The default model: each operation's units for the table, times what a unit cost in the trials."""

import math
import mmap
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from whitebox_daemon.methods.slices import memory, stalls
from whitebox_daemon.methods.slices.unit_costs import UnitCosts, unit_costs
from whitebox_daemon.methods.slices.whole_fit_time import fit_time
from whitebox_daemon.values.cost import Cost, Estimate, Estimates, Phase
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.speeds import Speeds
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import Algorithm, Allocation, Operation, Params

_Z_90 = 1.645
"""Standard deviations that a 90% interval reaches to each side."""
_RUN_SIGMA = 0.07
"""How much two runs of one retrain differ, as the standard deviation of the time's logarithm."""
_MOMENT_SIGMA = 0.05
"""The same for the machine's pace between the trials and the day that its speeds stand for."""
_STALL_SIGMA = 0.15
"""The same for time that is spent on cache misses, which neighbours on the host also decide."""
_DRIFT_SIGMA = 0.4
"""The same for the time that a larger table is taken to add to each unit of work."""
_COLD_SIGMA = 0.15
"""The same for cold memory, of which a retrain may be spared some."""
_SIZE_SIGMA = 0.03
"""The error of a unit's cost, per unit of log size from the sample."""
_PARAMETER_SIGMA = 0.15
"""The error for each unit of distance from the trials' parameters."""
_LOAD_SIGMA = 0.15
"""How much load on all other processors may have slowed a trial, beyond what was measured."""
_UNKNOWN_COLD_FACTOR = 4
"""Cold memory that couldn't be measured is allowed this many times the cost of small pages."""
_DISTURBED_SHARE = 0.1
"""The reason mentions other load from this share of the trials' time, or of the processors."""


class _Piece(NamedTuple):
    operation: Operation
    wall_seconds: float
    cpu_seconds: float
    own_sigma: float
    """Measuring noise, which is independent between pieces."""
    shared_sigma: float = 0.0
    """The error of carrying unit costs, which moves all pieces one way."""
    slowed_seconds: float = 0.0
    """What other load is taken to have added in the trial. Only the upper bound keeps it."""
    unknown_seconds: float = 0.0
    """What couldn't be measured. The upper bound allows for it."""


class _Case(NamedTuple):
    algorithm: Algorithm
    params: Params
    costs: UnitCosts
    speeds: Speeds | None

    def piece(self, operation: Operation, shape: Shape, distance: float) -> _Piece:
        unit = self.costs.units[operation.name]
        folds = math.log(shape.ratings / unit.ratings)
        drift = stalls.drift(self.algorithm, self.params, operation, shape, self.costs, self.speeds)
        stalled = stalls.stalled_share(operation, self.costs, self.speeds)
        shared = math.hypot(
            _SIZE_SIGMA * folds if operation.phase != "start" else 0,
            _PARAMETER_SIGMA * distance if operation.phase == "fit" else 0,
            _STALL_SIGMA * (stalled or 0.0),
            _DRIFT_SIGMA * (1 - 1 / drift),
            operation.doubt,
        )
        measured = operation.units * drift
        if operation.phase == "load" and not operation.drifts:
            # What loading costs whatever the size is paid once, and not for each sample's worth.
            measured *= 1 - unit.fixed_share * max(0.0, 1 - unit.ratings / shape.ratings)
        calm = measured / stalls.slowdown(operation, stalled, self.costs)
        seconds = unit.wall_seconds * calm, unit.cpu_seconds * calm
        return _Piece(
            operation, *seconds, unit.sigma, shared, unit.wall_seconds * (measured - calm)
        )


def _cold_pieces(peaks: memory.Peaks, speeds: Speeds | None) -> list[_Piece]:
    """A nightly retrain finds cold every byte by which its peak grows."""
    if speeds is None:
        return []
    pieces = []
    small_pages = speeds.warm_byte_seconds + speeds.fault_seconds / mmap.PAGESIZE
    unknown = _UNKNOWN_COLD_FACTOR * small_pages if speeds.cold_byte_seconds is None else 0.0
    for phase, before, after in (("load", peaks.start, peaks.load), ("fit", peaks.load, peaks.fit)):
        grown = max(0.0, after.expected - before.expected)
        operation = Operation(
            "cold", grown, "getting memory from the virtual machine's host", phase
        )
        seconds = grown * (speeds.cold_byte_seconds or 0.0)
        pieces.append(
            _Piece(operation, seconds, seconds, _COLD_SIGMA, unknown_seconds=grown * unknown)
        )
    return pieces


def _pieces(
    algorithm: Algorithm, workload: Workload, shape: Shape, evidence: Evidence, costs: UnitCosts
) -> list[_Piece] | None:
    case = _Case(algorithm, evidence.params, costs, evidence.speeds)
    distance = algorithm.distance(evidence.params, workload.params)
    listed = [
        Operation("start", 1, "starting Python and its libraries", "start", drifts=False),
        Operation("exit", 1, "starting Python and its libraries", "start", drifts=False),
        Operation(
            "release", shape.ratings, f"loading {shape.ratings:,} ratings", "load", drifts=False
        ),
        *algorithm.operations(workload.params, shape),
    ]
    operations = [each for each in {each.name: each for each in listed}.values() if each.units]
    operations = [operation for operation in operations if costs.sliced or operation.phase != "fit"]
    if distance is None or any(operation.name not in costs.units for operation in operations):
        return None
    repeats = float(workload.fits)
    if costs.whole_fit and costs.sliced:
        # The whole fit was timed, so the slices only say how it divides among the operations.
        whole_shape, whole_seconds = costs.whole_fit
        sliced = algorithm.operations(evidence.params, whole_shape)
        fit = [
            case.piece(each, whole_shape, 0)
            for each in sliced
            if each.phase == "fit" and each.units
        ]
        modelled = sum(piece.wall_seconds + piece.slowed_seconds for piece in fit)
        repeats *= whole_seconds / max(modelled, 1e-9)
    operations = [
        t._replace(units=t.units * repeats) if t.phase == "fit" else t for t in operations
    ]
    return [case.piece(operation, shape, distance) for operation in operations]


def _times(
    pieces: Sequence[_Piece], costs: UnitCosts, speeds: Speeds | None
) -> tuple[Estimate, Estimate]:
    wall = max(sum(piece.wall_seconds for piece in pieces), 1e-9)
    own = math.hypot(*(piece.wall_seconds * piece.own_sigma for piece in pieces)) / wall
    shared = sum(piece.wall_seconds * piece.shared_sigma for piece in pieces) / wall
    sigma = math.hypot(
        _RUN_SIGMA, _MOMENT_SIGMA if speeds else 0, own, shared, costs.waited_share / 3
    )
    # Other load can only have slowed the trials, and by more than was measured.
    slowed = sum(piece.slowed_seconds for piece in pieces) / wall
    unseen = _LOAD_SIGMA * costs.load.share if costs.load else 0.0
    low = math.exp(-_Z_90 * math.hypot(sigma, unseen, math.log1p(slowed)))
    unknown = sum(piece.unknown_seconds for piece in pieces) / wall
    factors = Estimate(1, low, (1 + slowed + unknown) * math.exp(_Z_90 * sigma))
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
    load = max(costs.waited_share, costs.load.share if costs.load else 0.0)
    disturbed = "; other load disturbed the trials" if load > _DISTURBED_SHARE else ""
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
    pieces = pieces and [*pieces, *_cold_pieces(peaks, evidence.speeds)]

    def estimates(peak: Estimate | None, *phases: str) -> Estimates:
        if pieces is None:
            return {MEMORY: peak}
        own = [piece for piece in pieces if piece.operation.phase in phases]
        wall, cpu = _times(own, costs, evidence.speeds)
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
    costs = unit_costs(evidence.trials)
    cost = _cost(workload, shape, evidence, costs)
    split = memory.with_split_ids(shape, costs)
    if (time := cost.of(TIME)) and split != shape:
        worst = _cost(workload, split, evidence, costs).of(TIME) or time
        return cost.with_estimates({TIME: replace(time, high=max(time.high, worst.high))})
    return cost
