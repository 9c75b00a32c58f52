"""How much slower a walk over the ratings gets when the table is larger than the sample.

Surprise keeps each rating as Python objects, in the file's order. A walk in any other order misses
the caches at every step, and in a large table it misses the page tables' entries too, because k
times as much happens before it needs the same entry again. The sample is made to behave that way
by pausing k - 1 times as long as it walks, and pushing as much else through the caches meanwhile.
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

# Past this, nothing is left in any cache and the walk gets no slower.
_MOST_STRETCH = 16
_BURST_RATINGS = 400
# A list's slot, a tuple, an id and a number, each with its entry in the page tables.
_LINES_A_RATING = 8
_GLANCE_SHARE = 0.04


def _ratings(lists: Lists) -> Iterator[tuple[int, int, float]]:
    """As `Trainset.all_ratings`, without end."""
    while True:
        for entity, ratings in lists.items():
            for other, rating in ratings:
                yield entity, other, rating


def _burst_seconds(walk: Iterator[Any], stretch: float, seconds: float, lines: Any) -> float:
    spent: list[float] = []
    line, deadline = 0, time.monotonic() + seconds
    while len(spent) < 3 or time.monotonic() < deadline:
        start, total = time.process_time(), 0.0
        for _, _, rating in itertools.islice(walk, _BURST_RATINGS):
            total += rating
        spent.append(time.process_time() - start)
        pushed = lines[line : line + int((stretch - 1) * _BURST_RATINGS * _LINES_A_RATING)]
        pushed += 1
        line = (line + len(pushed)) % len(lines)
        while time.process_time() < start + stretch * spent[-1]:
            pass
    # The caches need a while to settle at the new pace.
    settled = spent[len(spent) // 3 :]
    return sum(settled) / len(settled)


def time_walks(trainset: Any, stretch: float, seconds: float, meter: Meter) -> None:
    """Record each walk as it is, as it would be in a larger table, and with no cache misses."""
    import numpy as np

    lines = np.ones(trainset.n_ratings * 4)[::8]

    def record(name: str, walk: Iterator[Any], stretch: float, seconds: float) -> float:
        spent = _burst_seconds(walk, stretch, seconds, lines)
        meter.record(name, 1, Span(spent, spent))
        return spent

    glance = _GLANCE_SHARE * seconds
    cached = record("cached_walk", _ratings({0: [(0, 1.0)] * _BURST_RATINGS}), 1, 0)
    walks = dict(zip(BOTH_WALKS, map(_ratings, (trainset.ur, trainset.ir))))
    stalls = {name: max(record(name, walks[name], 1, glance) - cached, 1e-9) for name in walks}
    # Even a sample that is the whole table should tell how its cost will move as it grows.
    stretch = min(max(stretch, math.e), _MOST_STRETCH)
    for name, walk in walks.items():
        # The caches empty slowly, so one long stretch is better than several short ones.
        share = stalls[name] / sum(stalls.values())
        record(f"{name}_stretched", walk, stretch, glance + share * (seconds - 6 * glance))
        record(name, walk, 1, glance)
