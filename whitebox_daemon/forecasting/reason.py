"""The one sentence that goes with a verdict."""

from whitebox_daemon.forecasting.correction import CorrectedModel
from whitebox_daemon.forecasting.kills import Bar
from whitebox_daemon.forecasting.resources import GAUGES, Gauge
from whitebox_daemon.forecasting.schedule import local_time
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.table import Shape

_ENDINGS = {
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


def _unfinished(model: CorrectedModel, shape: Shape, cost: Cost, bar: Bar | None) -> str | None:
    for gauge in GAUGES:
        floor = model.binding_floor(gauge, shape)
        if floor is None:
            continue
        estimate, limit = gauge.estimate(cost), gauge.limit(model.workload.quota)
        sets_cost = estimate is not None and estimate.expected <= floor.least
        if floor.ran_out or sets_cost or floor.least > (limit or floor.least):
            return f"{_ended(model, floor.run, gauge)}, so it needs more than that"
    return f"{_ended(model, bar.run, bar.gauge)}, so this quota isn't safe" if bar else None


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


def explain(
    model: CorrectedModel, shape: Shape, cost: Cost, bar: Bar | None, exported: bool
) -> str:
    clauses = [cost.reason.rstrip("."), _unfinished(model, shape, cost, bar) or _finished(model)]
    if exported:
        clauses.append("the time to export the table from its database isn't covered")
    return "; ".join(filter(None, clauses)) + "."
