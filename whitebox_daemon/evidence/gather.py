"""One round of trials, and when another is due."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.evidence.scope import trials_scope
from whitebox_daemon.extras import EXTRAS
from whitebox_daemon.methods import NO_RATINGS, method_of, predict
from whitebox_daemon.methods.method import TrialMethod
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.table import Sampler, Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

# Within this factor, stored trials are carried to the new shape with slightly wider bounds.
_OUTGROWN_FACTOR = 1.5


def _failure(trials: Sequence[Trial]) -> str | None:
    if not trials:
        return "No trial could be run within the budget and the memory cap."
    none_done = all(trial.outcome != "done" for trial in trials)
    return trials[-1].setback if none_done or trials[-1].outcome == "failed" else None


def gather_evidence(
    workload: Workload,
    shape: Shape,
    sampler: Sampler,
    scratch: Path,
    *,
    interrupted: Callable[[], str | None] = lambda: None,
    progress: Callable[[str], None] = lambda text: None,
) -> Evidence:
    """A trainer's failure becomes `Evidence.error`. Raises Interrupted when told to give way."""
    scope = trials_scope(workload)
    if not shape.ratings:
        return Evidence(scope, shape, (), error=NO_RATINGS, params=workload.params)
    method = method_of(workload)
    if not isinstance(method, TrialMethod):
        return Evidence(scope, shape, (), params=workload.params)
    runner = Runner(workload, shape, sampler, scratch, predict, interrupted, progress)
    trials, files = method.run_trials(runner)
    evidence = Evidence(
        scope,
        shape,
        tuple(trials),
        error=_failure(trials),
        params=workload.params,
        quota=workload.quota,
        job_files=tuple(files),
        speeds=runner.speeds,
    )
    for extra in () if evidence.error else EXTRAS:
        evidence = extra.measure(runner, evidence)
    return replace(
        evidence,
        spent_seconds=runner.spent_seconds,
        plain_verdict=runner.plain_verdict,
        unfinished=runner.unfinished,
    )


def is_outgrown(evidence: Evidence, workload: Workload, shape: Shape) -> bool:
    then = evidence.table_shape
    counts = [(then.ratings, shape.ratings), (then.users, shape.users), (then.items, shape.items)]
    if workload.script:
        # It may use ids as indices.
        counts.append((then.largest_user_id or 0, shape.largest_user_id or 0))
        counts.append((then.largest_item_id or 0, shape.largest_item_id or 0))
    resized = any(max(pair) > _OUTGROWN_FACTOR * min(pair) for pair in counts)
    # The quota decided how soon the round stopped, or was the cap at which a trial was killed.
    cut_short = evidence.plain_verdict or any(trial.outcome != "done" for trial in evidence.trials)
    return (
        resized or not shape.has_ids_like(then) or (cut_short and evidence.quota != workload.quota)
    )
