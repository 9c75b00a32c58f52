"""What a retrain could keep of a table: its newest ratings, or its busiest users or items.

These are counts, and hold no id.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from whitebox_daemon.values.table import Shape

Side = Literal["users", "items"]
SQUARES: dict[Side, str] = {"users": "user_degree_squares", "items": "item_degree_squares"}
OTHER_SIDE: dict[Side, Side] = {"users": "items", "items": "users"}


class Subset(NamedTuple):
    """The ratings that pass one filter. Its counts are named as a shape's are."""

    bound: int
    """The fewest ratings that a kept user or item has, or a window's length in seconds."""
    users: int
    items: int
    ratings: int
    user_degree_squares: float
    item_degree_squares: float


@dataclass(frozen=True)
class Subsets:
    """Each series starts with its smallest subset, and each subset holds those before it."""

    shape: Shape
    """The whole table when they were counted."""
    users: tuple[Subset, ...] = ()
    """By a minimum count of ratings for each user. The last is the whole table."""
    items: tuple[Subset, ...] = ()
    newest: tuple[Subset, ...] = ()
    """Windows that end at the newest rating. A table without timestamps has none."""

    def drift_to(self, shape: Shape) -> float:
        """The most by which the ratings, users or items have changed since, as a share."""
        pairs = ((getattr(shape, n), getattr(self.shape, n)) for n in ("ratings", *SQUARES))
        return float(max(abs(now - then) / max(then, 1) for now, then in pairs))
