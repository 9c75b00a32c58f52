"""Exact against approximate neighbour graphs: what was measured, and the advice that follows."""

from dataclasses import dataclass
from typing import Any

FOLDS = 5
LEAST_RECALL = 0.7
"""Below this, the thesis found recommendations significantly worse on every table."""
SIGNIFICANCE = 0.05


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
    user_degree_squares: float = 0.0

    @property
    def heading(self) -> str:
        size = f"{self.ratings:,} ratings, {self.users:,} users and {self.items:,} items"
        return f"{self.k:,} neighbours; {self.folds} folds of leave-one-out on {size}"


@dataclass(frozen=True)
class NeighborAdvice:
    study: NeighborStudy
    choice: Approximation | None
    """None advises the exact graph."""
    text: str


def study_from(document: dict[str, Any]) -> NeighborStudy:
    approximations = tuple(Approximation(**each) for each in document["approximations"])
    return NeighborStudy(**{**document, "approximations": approximations})


def table_rows(study: NeighborStudy) -> list[tuple[str, ...]]:
    """The study as people read it, headings first."""

    def row(each: Approximation) -> tuple[str, ...]:
        change = each.hit_rate - study.exact_hit_rate
        significant = each.p_value is not None and each.p_value < SIGNIFICANCE
        return (
            f"{each.recall:.1%}",
            str(each.alpha),
            str(each.gamma),
            f"{each.seconds:.3g}s",
            f"{each.speedup:.2f}x",
            f"{each.hit_rate:.4f}",
            f"{change:+.4f}",
            "" if each.p_value is None else f"{each.p_value:.2g}",
            ("worse" if change < 0 else "better") if significant else "",
        )

    exact = (f"{study.exact_seconds:.3g}s", "1.00x", f"{study.exact_hit_rate:.4f}")
    hits = f"hit rate at {study.top_n}"
    return [
        ("recall", "alpha", "gamma", "time", "speed-up", hits, "change", "p", "significantly"),
        ("exact", "", "", *exact, "", "", ""),
        *map(row, reversed(study.approximations)),
    ]
