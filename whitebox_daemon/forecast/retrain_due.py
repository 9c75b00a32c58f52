"""How far the model in use has fallen behind its table."""

from collections.abc import Sequence
from typing import NamedTuple

from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.units import format_duration
from whitebox_daemon.values.workload import RetrainDue


class Freshness(NamedTuple):
    new_ratings: int | None = None
    new_users: int | None = None
    retrain_due: str | None = None


def since_last_retrain(
    shape: Shape, runs: Sequence[RealRun], due: RetrainDue, now: float
) -> Freshness:
    """Counts are net of deletions. With no successful run recorded, nothing is known."""
    successes = (run for run in runs if run.outcome == "succeeded")
    last = max(successes, key=lambda run: run.finished_seconds, default=None)
    if last is None:
        return Freshness()
    new_ratings = new_users = None
    reasons = []
    if last.shape:
        new_ratings = max(shape.ratings - last.shape.ratings, 0)
        new_users = max(shape.users - last.shape.users, 0)
        share = new_ratings / max(last.shape.ratings, 1)
        if due.new_share is not None and share > due.new_share:
            reasons.append(
                f"the table has gained {new_ratings:,} ratings ({share:.1%}) since the last retrain"
            )
    age_seconds = now - last.finished_seconds
    if due.age_seconds is not None and age_seconds > due.age_seconds:
        reasons.append(f"the model is {format_duration(age_seconds)} old")
    return Freshness(new_ratings, new_users, " and ".join(reasons) or None)
