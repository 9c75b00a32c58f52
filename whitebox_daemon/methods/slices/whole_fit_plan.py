"""Whole fits of ever larger samples, for a library that slices don't know or can't run in."""

from dataclasses import replace

from whitebox_daemon.methods.built_in.sizing import expected_shape, fits_cap
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.worker.modes import Mode

_FIRST_RATINGS = 5_000
"""The first sample's size."""
_STEPS = (16, 8, 4, 2)
"""The multiples of a sample's ratings that the next may have."""
_LEAST_SECONDS = 8.0
"""A round of whole fits may always take this long."""
_RETRAIN_SHARE = 0.25
"""Without a budget, trials may take this much of the retrain: what the paper's samples take."""


def _spec(runner: Runner, share: float) -> SampleSpec:
    """Both sides are thinned, since either may be the one that a matrix is square in."""
    of_side = min(share, 1.0) ** 0.5
    return SampleSpec(of_side, of_side, seed=runner.workload.trials.seed)


def fit_whole(runner: Runner, spec: SampleSpec, *, check: bool) -> Trial:
    runner.progress(f"a whole fit of {spec.user_share * spec.item_share:.1%} of the table")
    left = (runner.workload.trials.budget_seconds or LONGEST_SECONDS) - runner.spent_seconds
    return runner.run_worker(
        lambda: runner.draw(spec), Mode.WHOLE, {"check": check}, max(left, 0.0)
    )


def _next_share(runner: Runner, trials: list[Trial], share: float) -> float | None:
    budget, last = runner.workload.trials.budget_seconds, trials[-1]
    time = runner.foresee(trials).of(TIME)
    allowed = max(_LEAST_SECONDS, _RETRAIN_SHARE * time.expected if time else 0.0)
    left = (budget or min(allowed, LONGEST_SECONDS)) - runner.spent_seconds
    evidence = runner.evidence(trials)
    once = replace(runner.workload, fits=1)
    for step in _STEPS:
        spec = _spec(runner, share * step)
        cost = runner.predict(once, expected_shape(runner.shape, spec), evidence)
        seconds = time.high if (time := cost.of(TIME)) else last.wall_seconds * step
        peak = memory.expected if (memory := cost.of(MEMORY)) else 0.0
        # A slow start must not leave the forecast to one tiny fit.
        needed = len(trials) < 2 and not budget and step <= _STEPS[-2]
        if (
            (seconds <= left or needed)
            and peak <= runner.memory_cap_bytes
            and fits_cap(runner, spec)
        ):
            return share * step
    return None


def run_trials(runner: Runner) -> list[Trial]:
    share = _FIRST_RATINGS / runner.shape.ratings
    while not fits_cap(runner, _spec(runner, share)) and share * runner.shape.ratings > 1:
        share /= 2
    while share < 1 and not runner.draw(_spec(runner, share)).shape.ratings:
        share *= 2
    trials: list[Trial] = []
    while True:
        checked = any(trial.outcome == "done" for trial in trials)
        trials.append(fit_whole(runner, _spec(runner, share), check=not checked))
        # A small sample can fail where a larger one doesn't, so only a kill ends the climb.
        if share >= 1 or trials[-1].outcome in ("timed_out", "out_of_memory"):
            return trials
        if (larger := _next_share(runner, trials, share)) is None:
            return trials
        share = larger
