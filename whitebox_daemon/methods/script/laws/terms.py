"""What a script's cost can be proportional to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.values.table import Shape

Array = NDArray[np.float64]

# No machine could hold an array indexed by a larger id, such as a hash.
_LARGEST_INDEX = 1 << 36


class Sizes(NamedTuple):
    """Many shapes at once."""

    users: Array
    items: Array
    ratings: Array
    user_squares: Array
    item_squares: Array
    user_id: Array
    item_id: Array


def as_index(largest_id: int | None) -> int:
    """0 where the ids can't be indices."""
    return largest_id if largest_id and 0 < largest_id < _LARGEST_INDEX else 0


def sizes_of(shapes: Iterable[Shape]) -> Sizes:
    rows = [
        (
            *(each.users, each.items, each.ratings),
            *(each.user_degree_squares, each.item_degree_squares),
            *(max(each.largest_user_id or 0, 0), max(each.largest_item_id or 0, 0)),
        )
        for each in shapes
    ]
    return Sizes(*np.array(rows, dtype=float).reshape(-1, len(Sizes._fields)).T)


def indexed_sizes(table: Shape) -> Sizes:
    """With 0 for ids that can't be indices."""
    ids = np.array([[as_index(table.largest_user_id)], [as_index(table.largest_item_id)]], float)
    return sizes_of([table])._replace(user_id=ids[0], item_id=ids[1])


@dataclass(frozen=True)
class Term:
    name: str
    size: Callable[[Sizes], Array]
    rare: bool = False
    """It takes stronger evidence to be believed."""
    by_id: bool = False
    second_choice: bool = False
    """Where a simpler term fits as well, that one is expected."""


MEMORY_TERMS = (
    Term("the number of ratings", lambda s: s.ratings),
    Term("the number of users", lambda s: s.users),
    Term("the number of items", lambda s: s.items),
    Term("the number of users and items", lambda s: s.users + s.items),
    Term("users squared", lambda s: s.users**2),
    Term("items squared", lambda s: s.items**2),
    Term("users x items", lambda s: s.users * s.items),
    Term("the pairs of items that a user has rated", lambda s: s.user_squares, rare=True),
    Term("the pairs of users who have rated an item", lambda s: s.item_squares, rare=True),
    Term("the largest user id", lambda s: s.user_id, by_id=True),
    Term("the largest item id", lambda s: s.item_id, by_id=True),
    Term(
        "the largest user id x the largest item id",
        lambda s: s.user_id * s.item_id,
        by_id=True,
        second_choice=True,
    ),
    Term("the largest user id squared", lambda s: s.user_id**2, rare=True, by_id=True),
    Term("the largest item id squared", lambda s: s.item_id**2, rare=True, by_id=True),
)
TIME_TERMS = (
    *MEMORY_TERMS,
    # Similarities from a dense matrix, and a solver on them.
    Term("users squared x items", lambda s: s.users**2 * s.items, rare=True),
    Term("users x items squared", lambda s: s.users * s.items**2, rare=True),
    Term("users cubed", lambda s: s.users**3, rare=True),
    Term("items cubed", lambda s: s.items**3, rare=True),
    # A search of the whole table inside a loop.
    Term("users x ratings", lambda s: s.users * s.ratings, rare=True),
    Term("items x ratings", lambda s: s.items * s.ratings, rare=True),
    Term("ratings squared", lambda s: s.ratings**2, rare=True),
)
