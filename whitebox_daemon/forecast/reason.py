"""The sentences that go with a verdict."""

from whitebox_daemon.forecast.correction.kills import Bar, is_far_under
from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.schedule import local_time
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import GAUGES, Gauge
from whitebox_daemon.values.table import Shape

BUILT_IN_SCOPE = (
    "this covers loading and fitting on the CPU with renumbered ids, so for scoring, raw ids or "
    "exports give your own script as `command`"
)
_ENDINGS = {
    "succeeded": "finished",
    "failed": "failed",
    "killed": "was killed",
    "out_of_memory": "ran out of memory",
    "timed_out": "timed out",
}


def _ended(model: CorrectedModel, run: RealRun, gauge: Gauge) -> str:
    day = local_time(model.workload.schedule, run.finished_seconds).date()
    used = gauge.used(run)
    point = f"at {gauge.format(used)}" if used else "under its quota"
    return f"the retrain of {day} {_ENDINGS[run.outcome]} {point}"


def _unfinished(model: CorrectedModel, shape: Shape, cost: Cost) -> str | None:
    quota = model.workload.quota
    for gauge in GAUGES:
        floor = model.binding_floor(gauge, shape)
        if floor is None:
            continue
        estimate, limit = gauge.estimate(cost), gauge.limit(quota)
        sets_cost = estimate is not None and estimate.expected <= floor.least
        if floor.ran_out and is_far_under(gauge, floor.run, quota):
            return f"{_ended(model, floor.run, gauge)}, too far under its quota for that to be why"
        if floor.ran_out or sets_cost or floor.least > (limit or floor.least):
            return f"{_ended(model, floor.run, gauge)}, so it needs at least that"
    return None


def _set_aside(model: CorrectedModel) -> str | None:
    runs = model.own_runs
    if not runs and model.has_outdated_runs:
        return "the runs from before the job changed are set aside"
    aside = sum(run.outcome == "succeeded" and not whole for run, _, whole in runs)
    if aside == 1:
        return "1 recorded run is set aside, as too small to have been a whole retrain"
    return (
        f"{aside} recorded runs are set aside, as too small for whole retrains" if aside else None
    )


def _finished(model: CorrectedModel) -> str | None:
    """The cost's own sentence has the trials' figures, so say how far real runs moved them."""
    anchors = [(gauge, anchor) for gauge in GAUGES if (anchor := model.anchors[gauge.name])]
    misses = [
        f"{anchor.ratio.expected:.2f} times the {gauge.name}"
        for gauge, anchor in anchors
        if abs(anchor.ratio.expected - 1) > gauge.noise
    ]
    if misses:
        return f"real runs took {' and '.join(misses)} that the trials gave, which is allowed for"
    return "real runs agree" if anchors else None


def account_of(model: CorrectedModel, shape: Shape, cost: Cost, exported: bool) -> str:
    runs = _unfinished(model, shape, cost) or _finished(model)
    clauses = [cost.reason.rstrip("."), runs, _set_aside(model)]
    if exported:
        clauses.append("the time to export the table from its database isn't covered")
    if model.workload.algorithm:
        clauses.append(BUILT_IN_SCOPE)
    return "; ".join(filter(None, clauses)) + "."


def kill_sentence(model: CorrectedModel, bar: Bar) -> str:
    return f"This quota isn't safe: {_ended(model, bar.run, bar.gauge)}."
