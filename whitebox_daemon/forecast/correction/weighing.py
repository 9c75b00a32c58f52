"""Which real runs speak for today's job, and which of them were whole retrains."""

import functools
import statistics
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from whitebox_daemon.forecast.correction.without_trials import too_small
from whitebox_daemon.methods import has_trials, predict
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED, MEMORY, Resource
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

AS_MUCH = 0.95
"""A rolling window that dips by a few ratings still holds as much data."""
_EARLIER_RUNS = 5
"""The runs before it that a small run is held against."""
_SHARE_OF_EARLIER_RUNS = 0.5
"""The same job on as much data doesn't need less than this share of the memory that it used to."""

_RUNS_TO_OUTLIVE = 5
"""Where the code can't be watched, this many whole runs since a kill show that it was mended."""


class Weighed(NamedTuple):
    run: RealRun
    cost: Cost
    """What today's trials give for the run's table and parameters."""
    whole: bool
    """Otherwise its figures are only lower bounds."""


def has_as_much(shape: Shape | None, run: RealRun) -> bool:
    return shape is None or run.shape is None or shape.ratings >= AS_MUCH * run.shape.ratings


def is_of_job(run: RealRun, evidence: Evidence | None) -> bool:
    """Where either version is unknown, the job is not known to have changed."""
    return evidence is None or run.scope.is_same_code(evidence.scope)


def weigh(
    workload: Workload,
    history: Sequence[DatedShape],
    evidence: Evidence | None,
    runs: Sequence[RealRun],
) -> tuple[Evidence | None, list[Weighed]]:
    """What the method predicts from, and the runs of today's job, newest first."""
    runs = sorted(runs, key=lambda run: run.finished_seconds)
    if has_trials(workload):
        return evidence, _against_trials(workload, history, evidence, runs)[::-1]
    evidence, weighed = _among_themselves(workload, history, runs)
    return evidence, weighed[::-1]


def _among_themselves(
    workload: Workload, history: Sequence[DatedShape], runs: Sequence[RealRun]
) -> tuple[Evidence, list[Weighed]]:
    """No setting describes such a job, so every run under its name is its own."""
    scope = Scope(definition=workload.definition)
    placed = [
        (replace(run, shape=shape, scope=scope), shape)
        for run in runs
        if (shape := shape_of(run, history)).ratings
    ]
    successes = [(run, shape) for run, shape in placed if run.outcome == "succeeded"]
    whole = [each for each, small in zip(successes, too_small(successes), strict=True) if not small]
    trials = tuple(Trial(shape, "done", run.used) for run, shape in whole)
    evidence = Evidence(scope, history[-1].shape, trials)
    cost = functools.cache(lambda shape: predict(workload, shape, evidence))

    def is_outlived(run: RealRun) -> bool:
        later = (shape for each, shape in whole if each.finished_seconds > run.finished_seconds)
        return sum(has_as_much(shape, run) for shape in later) >= _RUNS_TO_OUTLIVE

    return evidence, [
        Weighed(run, cost(shape), any(run is each for each, _ in whole))
        for run, shape in placed
        if run.outcome == "succeeded" or not is_outlived(run)
    ]


def _against_trials(
    workload: Workload,
    history: Sequence[DatedShape],
    evidence: Evidence | None,
    runs: Sequence[RealRun],
) -> list[Weighed]:
    """Runs under other parameters count too."""
    definition = workload.definition
    cost_now = functools.cache(lambda shape: predict(workload, shape, evidence))
    weighed: list[Weighed] = []
    finished: list[RealRun] = []
    for run in runs:
        same = run.scope.definition == definition
        then = workload if same else _as_it_was(workload, run)
        shape = shape_of(run, history)
        if not (then and is_of_job(run, evidence) and shape.ratings):
            continue
        run = run if run.shape else replace(run, shape=shape)
        cost = cost_now(shape) if same else predict(then, shape, evidence)
        whole = run.outcome == "succeeded" and not (
            _is_below_trials(run, shape, cost, then, evidence)
            or (same and _is_below_earlier(run, finished))
        )
        finished += [run] if whole and same else []
        weighed.append(Weighed(run, cost, whole))
    return weighed


def _as_it_was(workload: Workload, run: RealRun) -> Workload | None:
    """The run's workload, if it differs from today's only in its parameters and its fits."""
    counts = (run.fits,) if run.fits else (workload.fits, 1)
    earlier = (replace(workload, params=run.params or {}, fits=fits) for fits in counts)
    return next((each for each in earlier if each.definition == run.scope.definition), None)


def shape_of(run: RealRun, history: Sequence[DatedShape]) -> Shape:
    """Today's shape would make an old run look cheaper with each day of growth."""
    if run.shape or run.uncounted:
        return run.shape or history[-1].shape
    index = bisect_right(history, run.finished_seconds, key=lambda point: point.timestamp_seconds)
    return history[max(index - 1, 0)].shape


def _is_below_trials(
    run: RealRun, shape: Shape, cost: Cost, workload: Workload, evidence: Evidence | None
) -> bool:
    far_below = [_is_far_below(resource, run, cost) for resource in LIMITED]
    if workload.algorithm:
        allocated = algorithms.find(workload.algorithm).allocated_bytes(workload.params, shape)
        return any(far_below) or (run.used.get(MEMORY) or allocated) < allocated
    # A script's law is a guess, which real runs must be able to refute. Its trials are not.
    return all(far_below) or any(
        used < resource.traits.scatter.share_of_trial * tried
        for resource in LIMITED
        if (used := run.used.get(resource))
        for tried in _tried(resource, shape, evidence)
    )


def _is_far_below(resource: Resource, run: RealRun, cost: Cost) -> bool:
    used, estimate = run.used.get(resource), cost.of(resource)
    return bool(
        used and estimate and used < resource.traits.scatter.share_of_forecast * estimate.low
    )


def _tried(resource: Resource, shape: Shape, evidence: Evidence | None) -> Iterator[float]:
    for trial in evidence.trials if evidence else ():
        tried = trial.shape
        sides = zip(
            (tried.ratings, tried.users, tried.items),
            (shape.ratings, shape.users, shape.items),
            strict=True,
        )
        if trial.outcome != "failed" and all(part <= whole for part, whole in sides):
            yield trial.surely_used(resource)


def _is_below_earlier(run: RealRun, earlier: Sequence[RealRun]) -> bool:
    """It takes two, so that one mistyped figure sets nothing aside."""
    recent = (each for each in earlier[-_EARLIER_RUNS:] if has_as_much(run.shape, each))
    peaks = [peak for each in recent if (peak := each.used.get(MEMORY))]
    least = _SHARE_OF_EARLIER_RUNS * statistics.median_low(peaks) if len(peaks) > 1 else 0
    return (run.used.get(MEMORY) or least) < least


def why_set_aside(
    workload: Workload,
    history: Sequence[DatedShape],
    evidence: Evidence | None,
    runs: Sequence[RealRun],
) -> dict[int, str]:
    """By run id, for each run that doesn't count as what it was recorded as."""
    weighed = {each.run.id: each for each in weigh(workload, history, evidence, runs)[1]}
    aside = {run.id: "the job has changed since" for run in runs if run.id not in weighed}
    for run, _, whole in weighed.values():
        if run.outcome == "succeeded" and not whole:
            aside[run.id] = "too small for a whole retrain"
    return aside
