"""How a new round of trials follows the stored one, and which version of the job each is of."""

from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.daemon.state import stored
from whitebox_daemon.forecast.correction.weighing import shape_of
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.history.records import Round, digest, storable
from whitebox_daemon.methods.built_in.bounds import predict
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import GAUGES
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


def with_job(workload: Workload, new: Evidence, unchanged: Evidence | None) -> Evidence:
    """`unchanged` is the round before, if none of its files has changed.

    Two rounds of one job needn't read the very same files, so the version is then carried over.
    Whitebox's own libraries are no part of anybody's job.
    """
    if not (workload.script or workload.python):
        return replace(new, job="built in")
    digests = sorted({each.digest for each in new.job_files})
    return replace(new, job=(unchanged and unchanged.job) or (digest(digests) if digests else ""))


def next_round(
    workload: Workload, source: str, before: Round | None, new: Evidence, now: float
) -> Round:
    """Trials that give no verdict never replace those that gave one, so an `over` stays."""
    setback, earlier = _setback(workload, new), stored.evidence_for(workload, before)
    if setback and before and earlier and not _setback(workload, earlier):
        return replace(before, setback=setback)
    recipe, plan = stored.recipe_of(workload, source), digest(workload.trials)
    return Round(recipe, plan, storable(new), now, workload.definition, setback)


def _setback(workload: Workload, evidence: Evidence) -> str | None:
    cost = predict(workload, evidence.table_shape, evidence)
    return cost.reason if judge(cost, workload.quota) == "unknown" else None


def with_shapes(runs: Sequence[RealRun], shape: Shape, checked: float) -> tuple[RealRun, ...]:
    """A run on a table that hadn't been counted gets the first count after its start."""
    return tuple(
        replace(run, shape=shape, uncounted=False)
        if run.uncounted and checked > run.finished_seconds - (run.wall_seconds or 0)
        else run
        for run in runs
    )


def with_trials(
    runs: Sequence[RealRun],
    workload: Workload,
    history: Sequence[DatedShape],
    evidence: Evidence,
    changed_file: str | None,
) -> tuple[RealRun, ...]:
    """Each run with its job's version, and with what the trials of that version give for it.

    Later trials can then be seen to be of another job, or to have come out higher.
    """
    definition = workload.definition

    def labelled(run: RealRun) -> RealRun:
        job = run.job or (None if changed_file else evidence.job)
        if (
            run.modelled
            or run.uncounted
            or not job
            or (run.definition, job) != (definition, evidence.job)
        ):
            return run
        cost = predict(workload, shape_of(run, history), evidence)
        modelled = {gauge.name: each for gauge in GAUGES if (each := gauge.estimate(cost))}
        return replace(run, job=job, modelled=modelled)

    return tuple(map(labelled, runs))
