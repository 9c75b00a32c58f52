"""Exact against approximate neighbour graphs: what was measured, and the advice that follows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Approximation:
    """One setting of the approximate graph, averaged over the folds."""

    level: float
    """The recall that the search was looking for."""
    alpha: int
    gamma: int
    recall: float
    seconds: float
    speedup: float
    """The exact graph's time over this one's."""
    hit_rate: float
    p_value: float | None
    """Welch's test of its hit rates against the exact graph's. None with a single fold."""


@dataclass(frozen=True)
class NeighborStudy:
    users: int
    items: int
    ratings: int
    """The size that everything here was measured at, which may be a sample's."""
    k: int
    top_n: int
    folds: int
    exact_seconds: float
    exact_hit_rate: float
    approximations: tuple[Approximation, ...] = ()
    """By rising recall. A level that no setting met within the budget is left out."""


@dataclass(frozen=True)
class NeighborAdvice:
    study: NeighborStudy
    choice: Approximation | None
    """None advises the exact graph."""
    text: str
