"""The paper's Algorithm 1: nested random samples of users and items, each trained repeatedly.

The paper goes from the largest sample down. We take the same samples from the smallest up, because
here a trial is killed at the budget, and a first sample that was too large would leave nothing.
"""

from collections.abc import Sequence

from scipy.special import stdtrit

from whitebox_daemon.methods.built_in.sizing import fits_cap, is_past_limit
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.worker.modes import Mode

SIZES = 4
"""10, 20, 30 and 40% with the default upper share."""
CONFIDENCE = 0.99
"""The paper's level for the interval that decides when a sample was trained often enough."""
MOST_REPEATS = 30
"""Fits of one sample, however noisy their times."""
DEFAULT_BUDGET_SECONDS = 60.0
"""Without a budget, repeats stop here, while first runs may go on to LONGEST_SECONDS."""
_LEAST_UPPER_SHARE = 0.001
"""A largest sample under this share of the users and items is too small for a line."""


def nested_spec(share: float, seed: int = 0) -> SampleSpec:
    return SampleSpec(user_share=share, item_share=share, choice="random", seed=seed)


def _portion(specs: Sequence[SampleSpec]) -> float:
    """The paper's `adapt`: the next sample's part of the time left is its part of the ratings."""
    sizes = [spec.user_share * spec.item_share * spec.rating_share for spec in specs]
    return sizes[0] / sum(sizes)


def train_on(
    runner: Runner, specs: Sequence[SampleSpec], budget_seconds: float, kill_seconds: float
) -> tuple[Trial, ...]:
    """Train on each sample once, and again while the budget lasts and its mean time is in doubt."""
    options = {
        "accuracy_threshold": runner.workload.trials.accuracy_threshold,
        "quantiles": stdtrit(range(1, MOST_REPEATS), (1 + CONFIDENCE) / 2).tolist(),
    }
    runner.reserve(specs[-1])
    trials: list[Trial] = []
    for index, spec in enumerate(specs):
        runner.progress(f"sample {index + 1} of {len(specs)}: {spec.user_share:.1%} of the users")
        sample = runner.draw(spec)
        left = kill_seconds - runner.spent_seconds
        if left <= 0:
            break
        if sample.shape.ratings:
            # The worker's clock misses its start and exit, so repeats stay well short of the kill.
            spare = min(budget_seconds - runner.spent_seconds, left / 2)
            options["seconds"] = spare * _portion(specs[index:])
            options["check"] = all(trial.outcome != "done" for trial in trials)
            trials.append(runner.run_worker(sample, Mode.PAPER, options, left))
            if trials[-1].outcome in ("timed_out", "out_of_memory"):
                runner.unfinished = True
                break
    return tuple(trials)


def run_trials(runner: Runner) -> tuple[Trial, ...]:
    if is_past_limit(runner):
        return ()
    limits = runner.workload.trials
    upper = limits.upper_share
    while not fits_cap(runner, nested_spec(upper)):
        upper *= 0.8
        if upper < _LEAST_UPPER_SHARE:
            return ()
    specs = [nested_spec(upper * size / SIZES, limits.seed) for size in range(1, SIZES + 1)]
    budget = limits.budget_seconds
    return train_on(runner, specs, budget or DEFAULT_BUDGET_SECONDS, budget or LONGEST_SECONDS)
