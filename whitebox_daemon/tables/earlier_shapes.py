"""A table's earlier shapes, from what each stretch of time added. The same for every source."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from whitebox_daemon.tables.contents import EARLIEST_SECONDS
from whitebox_daemon.values.table import DatedShape, Shape

UNITS = {1e17: 1e9, 1e14: 1e6, 1e11: 1e3}
"""Ticks a second (nano-, micro- and milliseconds), by the least timestamp in that unit."""


def believable_seconds() -> tuple[float, float]:
    """A rating dated outside these, or not at all, counts as having always been there."""
    return EARLIEST_SECONDS, time.time() + 2 * 86400


@dataclass(frozen=True)
class Stretches:
    """Equal spans of time. A rating belongs to the first that ends at or after it."""

    first_seconds: float
    last_seconds: float
    count: int

    @property
    def step_seconds(self) -> float:
        return (self.last_seconds - self.first_seconds) / self.count


@dataclass(frozen=True)
class Added:
    """What one stretch added to one side."""

    ids: int = 0
    ratings: int = 0
    squares: float = 0.0
    largest_degree: int = 0
    """The highest that any id rated in the stretch has reached by its end."""


def dated_shapes(
    now: Shape, stretches: Stretches, users: Sequence[Added], items: Sequence[Added]
) -> tuple[DatedShape, ...]:
    return tuple(
        DatedShape(
            stretches.last_seconds - (stretches.count - done) * stretches.step_seconds,
            _summed(now, users[:done], items[:done]),
        )
        for done in range(1, stretches.count + 1)
    )


def _summed(now: Shape, users: Sequence[Added], items: Sequence[Added]) -> Shape:
    return replace(
        now,
        users=sum(added.ids for added in users),
        items=sum(added.ids for added in items),
        ratings=sum(added.ratings for added in users),
        user_degree_squares=sum(added.squares for added in users),
        item_degree_squares=sum(added.squares for added in items),
        largest_user_degree=max(added.largest_degree for added in users),
    )
