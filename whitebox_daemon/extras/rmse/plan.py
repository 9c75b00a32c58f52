"""Hold-out trials: the algorithm on ever larger samples, then a cheap reference on the table.

A model's error is set by how many ratings each user and item has. A sample of whole users keeps
the one and thins only the other, where a sample of users and items thins both.
"""

from whitebox_daemon.methods.built_in.sizing import allocated_bytes, expected_shape, fits_cap
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms import find
from whitebox_daemon.worker.modes import Mode

STEP = 4
"""Each sample has this many times the ratings of the one before."""
_FIRST_RATINGS = 5_000
"""The smallest sample has at least this many ratings."""
_LEAST_SECONDS = 6.0
"""The hold-out trials may always take this long."""
_FIT_SHARE = 0.25
"""Without a budget, trials may take this much of one whole fit: what the paper's samples take."""
_REFERENCE_RATINGS = 5_000_000
"""The most ratings that the reference model is run on."""
_REFERENCE_BYTES_A_RATING = 250
"""More than the reference model holds for each rating."""


def _is_square_in(runner: Runner, side: str) -> bool:
    """Whether `fit` allocates matrices of this side against itself."""
    whole = allocated_bytes(runner.workload, runner.shape)
    part = expected_shape(runner.shape, _spec(runner, side, 1 / STEP))
    return allocated_bytes(runner.workload, part) < whole / STEP / 2


def _spec(runner: Runner, side: str, share: float) -> SampleSpec:
    shares = (share, 1.0) if side == "users" else (1.0, share)
    return SampleSpec(*shares, seed=runner.workload.trials.seed)


def _hold_out(runner: Runner, spec: SampleSpec, seconds: float, *, train: bool) -> Trial:
    options = {"train": train, "seed": runner.workload.trials.seed}
    return runner.run_worker(lambda: runner.sampler.draw(spec), Mode.HOLDOUT, options, seconds)


def _climb(runner: Runner, deadline: float) -> list[Trial]:
    """Train on larger samples until the next wouldn't fit the time or the memory cap."""
    side = "items" if _is_square_in(runner, "items") else "users"
    power = 2 if _is_square_in(runner, side) else 1
    share, started = 1.0, runner.spent_seconds
    while runner.shape.ratings * share / STEP >= _FIRST_RATINGS:
        share /= STEP
    while not fits_cap(runner, _spec(runner, side, share)) and runner.shape.ratings * share > 1:
        share /= STEP
    trials: list[Trial] = []
    while fits_cap(runner, spec := _spec(runner, side, share)) and runner.spent_seconds < deadline:
        runner.progress(f"measuring the error on {share:.1%} of the {side}")
        trial = _hold_out(runner, spec, deadline - runner.spent_seconds, train=True)
        trials.append(trial)
        # A small sample can fail where a larger one doesn't, so only a kill ends the climb.
        if share >= 1 or trial.outcome in ("timed_out", "out_of_memory"):
            break
        fit_seconds = sum(each.wall_seconds for each in trial.measured("fit"))
        allowed = max(_LEAST_SECONDS, _FIT_SHARE * fit_seconds / share)
        end = (
            deadline if runner.workload.trials.budget_seconds else min(deadline, started + allowed)
        )
        left = end - runner.spent_seconds - (trial.wall_seconds - fit_seconds)
        steps = [step for step in (STEP, STEP / 2) if fit_seconds * step**power <= left]
        if not steps and len(trials) > 1:
            break
        share = min(1.0, share * max(steps, default=STEP / 2))
    return trials


def _reference(runner: Runner, sample_ratings: int, seconds: float) -> Trial:
    runner.progress("measuring the error of user and item means on the table")
    ratings = min(_REFERENCE_RATINGS, runner.memory_cap_bytes / 2 / _REFERENCE_BYTES_A_RATING)
    share = min(1.0, max(ratings, 2 * sample_ratings) / runner.shape.ratings)
    return _hold_out(runner, _spec(runner, "users", share), seconds, train=False)


def predicts_ratings(workload: Workload) -> bool:
    return workload.algorithm is not None and find(workload.algorithm).predicts_ratings


def run_trials(runner: Runner) -> tuple[Trial, ...]:
    if not predicts_ratings(runner.workload):
        return ()
    started = runner.spent_seconds
    deadline = runner.workload.trials.budget_seconds or LONGEST_SECONDS
    # A third of the time is kept for the reference.
    trials = _climb(runner, deadline - (deadline - started) / 3)
    scored = [trial.shape.ratings for trial in trials if trial.rmse is not None]
    if scored and scored[-1] < runner.shape.ratings and runner.spent_seconds < deadline:
        trials.append(_reference(runner, scored[-1], deadline - runner.spent_seconds))
    return tuple(trials)
