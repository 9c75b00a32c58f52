"""How many users or items a script drops by itself, as far as its trials show."""

from whitebox_daemon.values.subsets import OTHER_SIDE, Side
from whitebox_daemon.values.trial import Evidence

_LEAST_PASSING = 0.05
"""A matrix's side that is shorter than this share of the ids is taken to count something else."""


def passing_share(evidence: Evidence | None, side: Side) -> float | None:
    """By the largest dense matrix that it made. None if it filters, and nothing shows how much."""
    done = [each for each in (evidence.trials if evidence else ()) if each.outcome == "done"]
    if not done:
        return 1.0
    largest = max(done, key=lambda each: each.shape.ratings)
    own, other = getattr(largest.shape, side), getattr(largest.shape, OTHER_SIDE[side])
    matrices = [step.matrix for step in largest.steps]
    by_ids = [each for each in matrices if min(each) >= _LEAST_PASSING * min(own, other)]
    lengths = max(by_ids, key=lambda each: each[0] * each[1], default=())
    if own in lengths:
        return 1.0
    shares = [n / own for n in lengths if n != other and _LEAST_PASSING * own <= n < own]
    if shares:
        return float(min(shares))
    return None if any(each.ran_on == "busiest" for each in done) else 1.0
