"""How a new round of trials follows the stored one, and which version of the job each is of."""

from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.evidence.scope import trials_scope
from whitebox_daemon.forecast.correction.weighing import shape_of
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.history.records import Round, storable
from whitebox_daemon.methods import predict
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


def with_scope(
    workload: Workload, source: str, new: Evidence, unchanged: Evidence | None
) -> Evidence:
    """`unchanged` is the round before, if none of its files has changed.

    Two rounds of one job needn't read the very same files, so the version is then carried over.
    Whitebox's own libraries are no part of anybody's job.
    """
    code: str | None = "built in"
    if workload.script or workload.python:
        digests = sorted({each.digest for each in new.job_files})
        code = (unchanged and unchanged.scope.code) or (digest(digests) if digests else None)
    return replace(new, scope=replace(trials_scope(workload, source), code=code))


def next_round(workload: Workload, before: Round | None, new: Evidence, now: float) -> Round:
    """Trials that give no verdict never replace those that gave one, so an `over` stays."""
    setback = _setback(workload, new)
    if setback and before and not _setback(workload, before.evidence):
        return replace(before, setback=setback)
    return Round(storable(new), now, setback)


def _setback(workload: Workload, evidence: Evidence) -> str | None:
    cost = predict(workload, evidence.table_shape, evidence)
    return cost.reason if judge(cost, workload.quota) == "unknown" else None


def with_shapes(runs: Sequence[RealRun], shape: Shape, checked: float) -> tuple[RealRun, ...]:
    """A run on a table that hadn't been counted gets the first count after its start."""
    return tuple(
        replace(run, shape=shape, uncounted=False)
        if run.uncounted and checked > run.finished_seconds - (run.used.get(TIME) or 0)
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
        code = run.scope.code or (None if changed_file else evidence.scope.code)
        is_tried = (run.scope.definition, code) == (definition, evidence.scope.code)
        if run.modelled or run.uncounted or not (code and is_tried):
            return run
        cost = predict(workload, shape_of(run, history), evidence)
        return replace(run, scope=replace(run.scope, code=code), modelled=cost.limited)

    return tuple(map(labelled, runs))
