"""Hold-out trials: the algorithm on ever larger samples, then a cheap reference on the table.

A model's error is set by how many ratings each user and item has. A sample of whole users keeps
the one and thins only the other, where a sample of users and items thins both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whitebox_daemon.extras.rmse.losses import alternative_name
from whitebox_daemon.methods.built_in.sizing import allocated_bytes, expected_shape, fits_cap
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.trial import Loss, Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms import find
from whitebox_daemon.worker.algorithms.base import changed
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
_KEPT_OF_A_PARAMETER = (1 / 2, 1 / 8)
_KEPT_OF_THE_RATINGS = (0.9, 0.6, 0.25)
"""The shares at which remedies are tried. Between them, the change in RMSE is interpolated."""


def _is_square_in(runner: Runner, side: str) -> bool:
    """Whether `fit` allocates matrices of this side against itself."""
    whole = allocated_bytes(runner.workload, runner.shape)
    part = expected_shape(runner.shape, _spec(runner, side, 1 / STEP))
    return allocated_bytes(runner.workload, part) < whole / STEP / 2


def _sampled_side(runner: Runner) -> str:
    return "items" if _is_square_in(runner, "items") else "users"


def _spec(runner: Runner, side: str, share: float) -> SampleSpec:
    shares = (share, 1.0) if side == "users" else (1.0, share)
    return SampleSpec(*shares, seed=runner.workload.trials.seed)


def _hold_out(runner: Runner, spec: SampleSpec, seconds: float, *, train: bool) -> Trial:
    options = {"train": train, "seed": runner.workload.trials.seed}
    return runner.run_worker(lambda: runner.sampler.draw(spec), Mode.HOLDOUT, options, seconds)


def _climb(runner: Runner, deadline: float) -> list[Trial]:
    """Train on larger samples until the next wouldn't fit the time or the memory cap."""
    side = _sampled_side(runner)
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


def _changes(runner: Runner, spec: SampleSpec) -> Iterator[dict[str, Any]]:
    workload, sample = runner.workload, expected_shape(runner.shape, spec)
    algorithm, params = find(str(workload.algorithm)), workload.params
    for name, value in algorithm.levers(params).items():
        for lower in {max(round(share * value), 1) for share in _KEPT_OF_A_PARAMETER}:
            if lower < value:
                yield {
                    "name": name,
                    "share": lower / value,
                    "params": changed(params, {name: lower}),
                }
    for side in ("users", "items"):
        yield from ({"name": side, "share": share} for share in _KEPT_OF_THE_RATINGS)
    for changes in algorithm.alternatives(params):
        other = replace(workload, params=changed(params, changes))
        if allocated_bytes(other, sample) < runner.memory_cap_bytes / 2:
            yield {"name": alternative_name(changes), "share": 1.0, "params": other.params}


def try_remedies(
    runner: Runner, cost_trials: Sequence[Trial], trials: Sequence[Trial]
) -> tuple[Loss, ...]:
    """Past a limit, on the largest sample of `trials` that leaves time to try every change."""
    workload, scored = runner.workload, [each for each in trials if each.rmse is not None]
    highs = {r: each.high for r, each in runner.foresee(cost_trials).limited.items()}
    if not scored or all(highs.get(r, 0) <= limit for r, limit in workload.limits.items()):
        return ()
    side = _sampled_side(runner)

    def spec_of(trial: Trial) -> SampleSpec:
        return _spec(runner, side, getattr(trial.shape, side) / getattr(runner.shape, side))

    def seconds_on(trial: Trial) -> float:
        fits = 1 + sum(1 for _ in _changes(runner, spec_of(trial)))
        return fits * sum(each.wall_seconds for each in trial.measured("fit"))

    # Trying them may take about as long again as the hold-out trials have.
    allowed = max(_LEAST_SECONDS, sum(each.wall_seconds for each in trials))
    left = (workload.trials.budget_seconds or LONGEST_SECONDS) - runner.spent_seconds
    quick = [each for each in scored if seconds_on(each) <= min(allowed, left) / 2]
    spec = spec_of(quick[-1] if quick else scored[0])
    if left <= scored[0].wall_seconds:
        return ()
    runner.progress("measuring what each remedy does to the error")
    options = {"changes": list(_changes(runner, spec)), "seed": workload.trials.seed}
    seconds = min(2 * allowed, left)
    return runner.run_worker(
        lambda: runner.sampler.draw(spec), Mode.HOLDOUT, options, seconds
    ).losses
