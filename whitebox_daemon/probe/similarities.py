"""Cuts Surprise's similarities, which go through every pair of ratings that a user has."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .ledger import ALL_CUTS, Ledger
from .own_code import own_place

_CELLS_A_PAGE = 512
_PAIRS_A_CELL = 3
"""With fewer, some pages of the sums may stay untouched, and the matrix is most of the work."""
_STRIDE = 17
"""Users are taken in strides of a prime, so that those who are timed are spread over the table."""
_DOUBT = 0.12


def patch(ledger: Ledger, module: ModuleType) -> None:
    def cut(real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def similarities(count: int, ratings: Any, *rest: Any, **keywords: Any) -> Any:
            if ledger.level >= ALL_CUTS and isinstance(ratings, dict):
                ratings = _SomeUsers(ledger, count, ratings)
            return real(count, ratings, *rest, **keywords)

        return similarities

    for name in ("cosine", "msd", "pearson", "pearson_baseline"):
        setattr(module, name, cut(getattr(module, name)))


class _SomeUsers:
    """Stands for the ratings by user, or by item where it is users that are compared."""

    def __init__(self, ledger: Ledger, count: int, ratings: dict[int, list[Any]]) -> None:
        self._ledger, self._count, self._ratings = ledger, count, ratings

    def items(self) -> Iterator[tuple[int, list[Any]]]:
        users, enough = list(self._ratings.items()), self._ledger.measure_seconds
        left = sum(len(rated) ** 2 for _, rated in users)
        if left < _PAIRS_A_CELL * self._count**2 or not users:
            yield from users
            return
        yield from self._touching_every_page(users[0][0])
        start, done = time.monotonic(), 0
        for first in range(_STRIDE):
            for user in users[first::_STRIDE]:
                yield user
                pairs, seconds = len(user[1]) ** 2, time.monotonic() - start
                done, left = done + pairs, left - pairs
                if seconds >= enough and seconds * left >= enough * done:
                    place = own_place(sys._getframe())
                    self._ledger.charge(start, seconds * left / done, place, ALL_CUTS, doubt=_DOUBT)
                    return

    def _touching_every_page(self, user: int) -> Iterator[tuple[int, list[Any]]]:
        """Made-up ratings, so that the sums take the memory that all the real ones would."""
        columns = [*range(0, self._count, _CELLS_A_PAGE), self._count - 1]
        for first in range(0, self._count, len(columns)):
            rows = range(first, min(first + len(columns), self._count))
            yield user, [(each, 1.0) for each in (*rows, *columns)]
