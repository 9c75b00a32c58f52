"""The trial that studies approximate neighbour graphs."""

from collections.abc import Sequence

from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.neighbor_study import NeighborStudy
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.worker.modes import Mode

ALGORITHM = "topn.ItemKNN"
_RATINGS_A_SECOND = 100_000
"""More than a study gets through. It thins its sample further by what it measures."""
_BYTES_A_RATING = 400
"""More than a study holds for each rating."""
_FEWEST_USERS = 50
"""A study's sample has at least this many users."""
_COMPILING_SECONDS = 120
"""Allowed beyond the study's own time, for numba's first compilation."""
_NEAR_QUOTA = 1.5
"""The table can grow this much before the next round, and the advice should be ready by then."""
_LEAST_SECONDS = 1.0
"""With less of the budget left, no study starts."""


def run_study(runner: Runner, seconds: float, most_seconds: float | None = None) -> Trial:
    """Search for about `seconds`, once the sample is loaded and the kernels are compiled."""
    shape, seed = runner.shape, runner.workload.trials.seed
    ratings = min(seconds * _RATINGS_A_SECOND, runner.memory_cap_bytes / _BYTES_A_RATING)
    share = min(1.0, max(ratings / shape.ratings, _FEWEST_USERS / shape.users))
    runner.progress("comparing exact and approximate neighbours")
    return runner.run_worker(
        lambda: runner.sampler.draw(SampleSpec(share, seed=seed)),
        Mode.NEIGHBOR_STUDY,
        {"seconds": seconds, "seed": seed},
        most_seconds or 3 * seconds + _COMPILING_SECONDS,
    )


def study_if_over(runner: Runner, trials: Sequence[Trial]) -> NeighborStudy | None:
    workload = runner.workload
    if workload.algorithm != ALGORITHM:
        return None
    time, quota = runner.foresee(trials).of(TIME), workload.quota.get(TIME)
    if time is None or quota is None or _NEAR_QUOTA * time.high <= quota:
        # Only the quota spared the study, so another quota needs another round.
        runner.plain_verdict = True
        return None
    if budget := workload.trials.budget_seconds:
        left = budget - runner.spent_seconds
        return run_study(runner, left / 2, left).neighbors if left > _LEAST_SECONDS else None
    return run_study(runner, runner.allowance_seconds(time.expected)).neighbors
