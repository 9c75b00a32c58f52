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
    return f"the retrain of {day} {_ENDINGS[run.outcome]}" + (
        f" at {gauge.format(used)}" if used else ""
    )


def _real_runs(model: CorrectedModel, shape: Shape, cost: Cost, bar: Bar | None) -> str | None:
    for gauge in GAUGES:
        floor, limit = model.binding_floor(gauge, shape), gauge.limit(model.workload.quota)
        estimate = gauge.estimate(cost)
        if floor and (
            floor.ran_out
            or (estimate and estimate.expected <= floor.least)
            or (limit is not None and floor.least > limit)
        ):
            return f"{_ended(model, floor.run, gauge)}, so it needs more than that"
    if bar:
        return f"{_ended(model, bar.run, bar.gauge)} under this quota, and may be again"
    anchors = [anchor for anchor in model.anchors.values() if anchor]
    return "corrected by real runs" if anchors else None


def explain(
    model: CorrectedModel, shape: Shape, cost: Cost, bar: Bar | None, exported: bool
) -> str:
    clauses = [cost.reason.rstrip("."), _real_runs(model, shape, cost, bar)]
    if exported:
        clauses.append("the time to export the table from its database isn't covered")
    return "; ".join(filter(None, clauses)) + ("." if cost.reason.endswith(".") else "")
