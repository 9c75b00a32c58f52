"""One round of trials, and when another is due."""

import importlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from whitebox_daemon.evidence.scope import fingerprint
from whitebox_daemon.extras.neighbor_advice.plan import study_if_over
from whitebox_daemon.methods.built_in import interpreter
from whitebox_daemon.methods.runner import Predict, Runner
from whitebox_daemon.methods.script.files_read import files_read
from whitebox_daemon.values.table import Sampler, Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

# Within this factor, stored trials are carried to the new shape with slightly wider bounds.
_OUTGROWN_FACTOR = 1.5


def _run(planner: str, runner: Runner) -> tuple[Trial, ...]:
    return tuple(importlib.import_module(f"{__package__}.{planner}").run_trials(runner))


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
    predict: Predict,
    interrupted: Callable[[], str | None] = lambda: None,
    progress: Callable[[str], None] = lambda text: None,
) -> Evidence:
    """A trainer's failure becomes `Evidence.error`. Raises Interrupted when told to give way."""
    mark = fingerprint(workload)
    started_ns = time.time_ns()
    libraries = () if workload.script else interpreter.algorithm_files(workload)
    runner = Runner(workload, shape, sampler, scratch, predict, interrupted, progress)
    trials = _run(workload.method, runner) if shape.ratings else ()
    error = _failure(trials) if shape.ratings else "The table has no ratings."
    quality = _run("quality", runner) if workload.predict_rmse and not error else ()
    neighbors = None if error else study_if_over(runner, trials)
    return Evidence(
        fingerprint=mark,
        table_shape=shape,
        trials=trials,
        spent_seconds=runner.spent_seconds,
        error=error,
        quality_trials=quality,
        neighbors=neighbors,
        plain_verdict=runner.plain_verdict,
        params=workload.params,
        quota=workload.quota,
        job_files=files_read(runner, started_ns) if workload.script else libraries,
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
