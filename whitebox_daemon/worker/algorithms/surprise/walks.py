"""How much slower a walk over the ratings gets when the table is larger than the sample.

Surprise keeps each rating as Python objects, in the file's order. A walk in any other order misses
the caches at every step, and in a large table it misses the page tables' entries too, because k
times as much happens before it needs the same entry again. To imitate a table k times as large
(k is the `stretch`), the trial reads in bursts. After each it evicts the processor's caches, and
pauses k - 1 times as long as the burst took.
"""

from __future__ import annotations

import itertools
import math
import time
from typing import Any, Iterator

from ...meter import Meter, Span
from ..slicing import Lists

BY_USER = ("by_user",)
BOTH_WALKS = ("by_user", "by_item")

_MOST_STRETCH = 16
"""In a table this many times the sample, every read misses the caches: it gets no slower."""
_BURST_RATINGS = 400
"""The ratings read between two evictions."""
_FEWEST_BURSTS = 3
"""A walk is timed over at least this many bursts, even when its time is up."""
_EVICTING_FLOATS = 4
"""The size of the array that evicts the caches, in floats for each rating of the sample."""
_FLOATS_A_LINE = 8
"""The floats in a 64-byte cache line."""
_LINES_A_RATING = 8
"""Cache lines: a list's slot, a tuple, an id and a number, each with its page-table entry.

With 3, forecasts of long Surprise retrains came out a fifth too short.
"""
_PLAIN_WALK_SHARE = 0.04
"""The share of the walks' time for each timing without evictions."""


def _ratings(lists: Lists) -> Iterator[tuple[int, int, float]]:
    """As `Trainset.all_ratings`, without end."""
    while True:
        for entity, ratings in lists.items():
            for other, rating in ratings:
                yield entity, other, rating


def _burst_seconds(walk: Iterator[Any], stretch: float, seconds: float, lines: Any) -> float:
    spent: list[float] = []
    line, deadline = 0, time.monotonic() + seconds
    while len(spent) < _FEWEST_BURSTS or time.monotonic() < deadline:
        start, total = time.process_time(), 0.0
        for _, _, rating in itertools.islice(walk, _BURST_RATINGS):
            total += rating
        spent.append(time.process_time() - start)
        pushed = lines[line : line + int((stretch - 1) * _BURST_RATINGS * _LINES_A_RATING)]
        pushed += 1
        line = (line + len(pushed)) % len(lines)
        while time.process_time() < start + stretch * spent[-1]:
            pass
    # The caches need a while to settle at the new pace, so the first third is dropped.
    settled = spent[len(spent) // 3 :]
    return sum(settled) / len(settled)


def time_walks(trainset: Any, stretch: float, seconds: float, meter: Meter) -> None:
    """Record each walk as it is, as it would be in a larger table, and with no cache misses."""
    import numpy as np

    lines = np.ones(trainset.n_ratings * _EVICTING_FLOATS)[::_FLOATS_A_LINE]

    def record(name: str, walk: Iterator[Any], stretch: float, seconds: float) -> float:
        spent = _burst_seconds(walk, stretch, seconds, lines)
        meter.record(name, 1, Span(spent, spent))
        return spent

    plain = _PLAIN_WALK_SHARE * seconds
    cached = record("cached_walk", _ratings({0: [(0, 1.0)] * _BURST_RATINGS}), 1, 0)
    walks = dict(zip(BOTH_WALKS, map(_ratings, (trainset.ur, trainset.ir))))
    stalls = {name: max(record(name, walks[name], 1, plain) - cached, 1e-9) for name in walks}
    # Even a sample that is the whole table should tell how its cost will move as it grows.
    stretch = min(max(stretch, math.e), _MOST_STRETCH)
    for name, walk in walks.items():
        # The caches empty slowly, so one long stretch is better than several short ones.
        share = stalls[name] / sum(stalls.values())
        record(f"{name}_stretched", walk, stretch, plain + share * (seconds - 6 * plain))
        record(name, walk, 1, plain)
