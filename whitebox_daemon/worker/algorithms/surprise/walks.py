"""How much of a walk over the ratings is spent waiting for memory.

Surprise keeps each rating as Python objects, in the file's order. A walk in any other order misses
the caches at every step, and a miss costs more in a large table than in a sample.
"""

from __future__ import annotations

import itertools
import time
from typing import Any, Iterator

from ...meter import Meter, Span
from ..slicing import Lists

BY_USER = ("by_user",)
BOTH_WALKS = ("by_user", "by_item")

_BURST_RATINGS = 10_000
_BURSTS = 4
"""A walk is timed over this many bursts of this many ratings, each from another part of it."""


def _ratings(lists: list[Any]) -> Iterator[tuple[int, int, float]]:
    """As `Trainset.all_ratings`, without end."""
    while True:
        for entity, ratings in enumerate(lists):
            for other, rating in ratings:
                yield entity, other, rating


def _record(name: str, by_entity: Lists, meter: Meter) -> None:
    lists = list(by_entity.values())
    for burst in range(_BURSTS):
        first = burst * len(lists) // _BURSTS
        walk = _ratings(lists[first:] + lists[:first])
        start, total = time.process_time(), 0.0
        for _, _, rating in itertools.islice(walk, _BURST_RATINGS):
            total += rating
        spent = time.process_time() - start
        meter.record(name, _BURST_RATINGS, Span(spent, spent))


def time_walks(trainset: Any, meter: Meter) -> None:
    """Record each walk as it is, and one with no cache misses."""
    _record("cached_walk", {0: [(0, 1.0)] * _BURST_RATINGS}, meter)
    for name, lists in zip(BOTH_WALKS, (trainset.ur, trainset.ir)):
        _record(name, lists, meter)
