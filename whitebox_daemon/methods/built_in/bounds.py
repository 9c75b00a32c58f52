"""What holds for a built-in algorithm under any method: allocations, kills and library limits."""

from collections.abc import Callable
from dataclasses import astuple, replace

from whitebox_daemon.methods.slices.unit_costs import timed_trials
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.resources import CPU, LIMITED, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.units import format_size
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

Extrapolate = Callable[[Workload, Shape, Evidence], Cost]


def _stopped(workload: Workload, shape: Shape, evidence: Evidence | None) -> list[Trial]:
    """The killed trials that were a part of this very retrain."""
    if evidence is None or evidence.params != workload.params:
        return []
    if not (
        shape.has_ids_like(evidence.table_shape) or shape.is_no_lighter_than(evidence.table_shape)
    ):
        return []
    return [
        trial
        for trial in evidence.trials
        if trial.outcome in ("timed_out", "out_of_memory") and trial.shape.ratings <= shape.ratings
    ]


def _with_lower_bounds(
    cost: Cost, workload: Workload, shape: Shape, evidence: Evidence | None
) -> Cost:
    """Any kill is one, and so are the allocations where no trial says more."""
    stopped = _stopped(workload, shape, evidence)
    sizes: list[float] = [trial.peak_bytes for trial in stopped if trial.outcome == "out_of_memory"]
    fits = [each for trial in stopped for each in trial.measured("unfinished_fit")]
    seconds = [each.wall_seconds - each.waited_seconds for each in fits]
    reason = cost.reason
    if workload.algorithm and cost.of(MEMORY) is None:
        algorithm = algorithms.find(workload.algorithm)
        sizes.append(allocated := algorithm.allocated_bytes(workload.params, shape))
        if allocated > (workload.limits.get(MEMORY) or allocated):
            largest = max(algorithm.allocations(workload.params, shape))
            reason = f"It allocates {format_size(allocated)}, mostly for {largest.text}."
    least = {
        TIME: max([cost.at_least(TIME), *seconds]),
        MEMORY: max([cost.at_least(MEMORY), *sizes]),
    }
    return replace(cost, reason=reason, least={**cost.least, **least})


def _low(estimate: Estimate | None) -> float:
    return estimate.low if estimate else 0.0


def _outdated(
    extrapolate: Extrapolate, workload: Workload, shape: Shape, evidence: Evidence
) -> Cost:
    """Loading has changed, so the trials give lower bounds alone: of the rest, or of all of it."""
    then = evidence.table_shape
    why = "The table's ids, columns or format are no longer like the trials'."
    cost = extrapolate(workload, replace(shape, storage=then.storage), evidence)
    if not cost.phases:
        return Cost(why)
    if shape.is_no_lighter_than(then):
        return Cost(why, least={resource: each.low for resource, each in cost.limited.items()})
    start, _, fit = cost.phases
    allocated = algorithms.find(str(workload.algorithm)).allocated_bytes(workload.params, shape)
    return Cost(
        why,
        least={
            TIME: _low(start.of(TIME)) + _low(fit.of(TIME)),
            MEMORY: _low(start.of(MEMORY)) + allocated,
        },
    )


def _raised_to(estimate: Estimate | None, least: float) -> Estimate | None:
    if estimate is None:
        return None
    return Estimate(*(max(least, each) for each in astuple(estimate)))


def _despite(
    extrapolate: Extrapolate, stopped: Trial, cost: Cost, workload: Workload, evidence: Evidence
) -> Cost:
    """The earlier trials still count, but not for `fits` if they didn't foresee the kill."""
    tried = replace(workload, params=evidence.params)
    sample = replace(stopped.shape, storage=evidence.table_shape.storage)
    if stopped.outcome == "out_of_memory":
        took, foreseen = stopped.peak_bytes, extrapolate(tried, sample, evidence).of(MEMORY)
    else:
        whole = extrapolate(tried, evidence.table_shape, evidence).of(CPU)
        took, foreseen = round(stopped.cpu_seconds), whole
    is_surprise = foreseen is None or took > foreseen.high
    return replace(
        cost.with_estimates({r: _raised_to(cost.of(r), cost.at_least(r)) for r in LIMITED}),
        reason=f"{cost.reason} {stopped.setback}.",
        unsafe="The stopped trial took more than the smaller ones foretold."
        if is_surprise
        else None,
    )


def _from_trials(
    extrapolate: Extrapolate, workload: Workload, shape: Shape, evidence: Evidence | None
) -> Cost:
    if evidence is None:
        return Cost("No trial has run yet.")
    if evidence.error:
        return Cost(evidence.error)
    if not timed_trials(evidence.trials):
        return Cost(evidence.trials[-1].setback if evidence.trials else "No trial has run yet.")
    if evidence.trials[-1].outcome == "failed":
        return Cost(evidence.trials[-1].setback)
    if not shape.has_ids_like(evidence.table_shape):
        return _outdated(extrapolate, workload, shape, evidence)
    return extrapolate(workload, shape, evidence)


def bounded_cost(
    extrapolate: Extrapolate, workload: Workload, shape: Shape, evidence: Evidence | None
) -> Cost:
    cost = _from_trials(extrapolate, workload, shape, evidence)
    cost = _with_lower_bounds(cost, workload, shape, evidence)
    if limit := algorithms.find(str(workload.algorithm)).limit_passed(workload.params, shape):
        return replace(cost, reason=limit, library_limit=limit)
    if evidence and cost.of(MEMORY) and (last := evidence.trials[-1]).outcome != "done":
        return _despite(extrapolate, last, cost, workload, evidence)
    return cost
