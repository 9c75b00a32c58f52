"""The sentences that go with a verdict."""

from whitebox_daemon.forecast.correction.kills import BarringKill, is_far_under
from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.host.placement import placement_note
from whitebox_daemon.forecast.schedule import local_time
from whitebox_daemon.methods import has_trials
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED, Resource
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


def _ended(model: CorrectedModel, run: RealRun, resource: Resource) -> str:
    day = local_time(model.workload.schedule, run.finished_seconds).date()
    used = run.used.get(resource)
    point = f"at {resource.spell(used)}" if used else "under its quota"
    return f"the retrain of {day} {_ENDINGS[run.outcome]} {point}"


def _ran_out(model: CorrectedModel, resource: Resource, shape: Shape) -> bool:
    floor = model.binding_floor(resource, shape)
    return floor is not None and floor.ran_out


def _unfinished(model: CorrectedModel, shape: Shape, cost: Cost) -> str | None:
    quota = model.workload.quota
    for resource in sorted(LIMITED, key=lambda each: not _ran_out(model, each, shape)):
        floor = model.binding_floor(resource, shape)
        if floor is None:
            continue
        estimate, limit = cost.of(resource), quota.get(resource)
        sets_cost = estimate is not None and estimate.expected <= floor.least
        if floor.ran_out and is_far_under(resource, floor.run, quota):
            return (
                f"{_ended(model, floor.run, resource)}, too far under its quota for that to be why"
            )
        if floor.ran_out or sets_cost or floor.least > (limit or floor.least):
            return f"{_ended(model, floor.run, resource)}, so it needs at least that"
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
    corrections = [
        (resource, correction)
        for resource in LIMITED
        if (correction := model.corrections[resource])
    ]
    misses = [
        f"{correction.ratio.expected:.2f} times the {resource}"
        for resource, correction in corrections
        if abs(correction.ratio.expected - 1) > resource.traits.scatter.noise
    ]
    if misses:
        return f"real runs took {' and '.join(misses)} that the trials gave, which is allowed for"
    return "real runs agree" if corrections else None


def account_of(model: CorrectedModel, shape: Shape, cost: Cost, exported: bool) -> str:
    runs = _unfinished(model, shape, cost) or _finished(model)
    clauses = [cost.reason.rstrip("."), runs, _set_aside(model)]
    clauses.append(placement_note(model.workload.host, cost))
    if exported and has_trials(model.workload):
        clauses.append("the time to export the table from its database isn't covered")
    if model.workload.algorithm:
        clauses.append(BUILT_IN_SCOPE)
    return "; ".join(filter(None, clauses)) + "."


def kill_sentence(model: CorrectedModel, kill: BarringKill) -> str:
    return f"This quota isn't safe: {_ended(model, kill.run, kill.resource)}."
