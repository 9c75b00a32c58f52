"""The cost of each of a job's statements on a table, by a law of its own."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.readings import READINGS
from whitebox_daemon.methods.script.laws.terms import sizes_of
from whitebox_daemon.values.cost import Estimate, Estimates, Step
from whitebox_daemon.values.resources import MEMORY, TIME, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial, TrialStep


def _used(step: TrialStep) -> dict[Resource, float]:
    return {TIME: step.seconds, MEMORY: step.peak_bytes}


@functools.lru_cache(maxsize=256)
def _law(resource: Resource, where: str, table: Shape, trials: tuple[Trial, ...]) -> Fit:
    """A step that a small trial didn't show took no time there, and no more than its peak."""

    def alone(trial: Trial) -> Trial:
        seen = (_used(step) for step in trial.steps if step.where == where)
        used = next(seen, {TIME: 0.0, MEMORY: min(each.peak_bytes for each in trials)})
        return replace(trial, used=used, measures=())

    return Fit(READINGS[resource], table, [alone(trial) for trial in trials])


def predict_steps(
    trials: Sequence[Trial], largest: Trial, table: Shape, shape: Shape, estimates: Estimates
) -> tuple[Step, ...]:
    """The steps share the job's predicted time, and the highest of them has its predicted peak."""
    done = tuple(trial for trial in trials if trial.outcome == "done")

    def grown(resource: Resource, step: TrialStep) -> float:
        if shape == largest.shape or len(done) < 2:
            return _used(step)[resource]
        law = _law(resource, step.where, table, done)
        then, now = law.expected(law.shares(sizes_of([largest.shape, shape])))
        return _used(step)[resource] * (float(now / then) if then > 0 else 1.0)

    times, peaks = ([grown(each, step) for step in largest.steps] for each in (TIME, MEMORY))
    seen_seconds = sum(step.seconds for step in largest.steps)
    whole_seconds = sum(times) * max(largest.wall_seconds / max(seen_seconds, 1e-9), 1)
    # Beside the job's other processes, a step's own has only a part of the peak.
    seen_bytes = max((step.peak_bytes for step in largest.steps), default=0)
    whole_bytes = max(peaks, default=0) * max(largest.peak_bytes / max(seen_bytes, 1), 1)
    return tuple(
        Step(
            step.where,
            {
                TIME: _part(estimates.get(TIME), seconds, whole_seconds),
                MEMORY: _part(estimates.get(MEMORY), peak, whole_bytes),
            },
            step.text,
        )
        for step, seconds, peak in zip(largest.steps, times, peaks, strict=True)
    )


def _part(estimate: Estimate | None, part: float, whole: float) -> Estimate | None:
    return estimate.scaled(part / whole) if estimate and whole else None
