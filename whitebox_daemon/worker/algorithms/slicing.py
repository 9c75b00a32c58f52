"""Feeding a compiled loop a chosen part of its work."""

from __future__ import annotations

import bisect
import itertools
import time
from typing import Any, Callable, Dict, Iterator, List, Tuple

from ..meter import Span, now, since

Lists = Dict[int, List[Tuple[int, float]]]

_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, cover [0, 1) evenly however few of them are taken."""
_BATCHES = 8
"""A slice is timed in this many batches, whose spread widens the interval."""


class Enough(Exception):
    """Raised through the library's loop, to stop it."""


class Walk(Lists):
    """Looks up like `lists`, but a loop over its items gets what `walk` yields."""

    def __init__(self, lists: Lists, walk: Callable[[], Iterator[Any]]) -> None:
        super().__init__(lists)
        self._walk = walk

    def items(self) -> Any:
        return self._walk()


def by_squared_degree(lists: Lists) -> Iterator[int]:
    """Entities without end, each as often as its share of the pairs, and evenly from the start."""
    ranked = sorted(lists, key=lambda entity: len(lists[entity]))
    pairs = list(itertools.accumulate(len(lists[entity]) ** 2 for entity in ranked))
    for step in itertools.count(1):
        yield ranked[bisect.bisect(pairs, step * _GOLDEN % 1 * pairs[-1])]


def record_batches(
    visit: Callable[[], Iterator[Any]],
    costs: list[float],
    seconds: float,
    record: Callable[[float, Span], None],
) -> Iterator[Any]:
    """Yield from `visit` for `seconds`, then stop the loop. The first batch only warms the caches.

    Each visit adds to `costs` the CPU time that a pair of its entity takes. A batch is recorded
    as the number of pairs that would take as long as it did.
    """
    for batch in range(_BATCHES + 1):
        costs.clear()
        start, deadline = now(), time.monotonic() + seconds / (_BATCHES + 1)
        while not costs or time.monotonic() < deadline:
            yield from visit()
        span = since(start)
        if batch:
            record(span.cpu_seconds / max(sum(costs) / len(costs), 1e-15), span)
    raise Enough
