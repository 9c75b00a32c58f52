"""The shape of what a filter keeps, on a table that may have changed since it was counted.

Where the counts can't tell, these shapes err on the large side.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from operator import attrgetter
from typing import Any

from whitebox_daemon.values.subsets import OTHER_SIDE, SQUARES, Side, Subset, Subsets
from whitebox_daemon.values.table import Shape

_NOTHING = Subset(0, 0, 0, 0, 0.0, 0.0)


def _with(shape: Shape, counts: dict[str, float]) -> Shape:
    """No count passes the whole table's, and there are no more ids than ratings."""
    kept: dict[str, Any] = {n: max(min(c, getattr(shape, n)), 1) for n, c in counts.items()}
    ratings = kept["ratings"] = math.ceil(kept["ratings"])
    for side in SQUARES:
        kept[side] = min(math.ceil(kept.get(side, getattr(shape, side))), ratings)
    return replace(shape, **kept)


def around(subsets: Subsets, side: Side, kept: float) -> tuple[Subset, Subset]:
    """The minimum counts that keep just fewer than `kept` ids, and that many or just more."""
    series: tuple[Subset, ...] = getattr(subsets, side)
    at = min(bisect_left(series, kept, key=attrgetter(side)), len(series) - 1)
    return series[at - 1] if at else _NOTHING, series[at]


def _busiest_as_counted(subsets: Subsets, side: Side, kept: float) -> dict[str, float]:
    """However ties are broken."""
    fewer, more = around(subsets, side, kept)
    left_out, other = max(getattr(more, side) - kept, 0), OTHER_SIDE[side]
    ratings = more.ratings - left_out * more.bound
    return {
        "ratings": ratings,
        other: min(getattr(more, other), getattr(fewer, other) + ratings - fewer.ratings),
        SQUARES[side]: getattr(more, SQUARES[side]) - left_out * more.bound**2,
        SQUARES[other]: getattr(more, SQUARES[other]),
    }


def keeping_busiest(shape: Shape, subsets: Subsets | None, side: Side, kept: int) -> Shape:
    """Growth counts as more ids like the present ones, and any further ratings as the busiest's."""
    if kept >= getattr(shape, side):
        return shape
    # By Cauchy and Schwarz, `kept` degrees sum to no more than the first of these.
    ratings = min(
        math.sqrt(kept * getattr(shape, SQUARES[side])), shape.ratings - getattr(shape, side) + kept
    )
    if not (subsets and getattr(subsets, side)):
        return _with(shape, {side: kept, "ratings": ratings})
    counted, other = subsets.shape, OTHER_SIDE[side]
    like = min(getattr(shape, side) / getattr(counted, side), shape.ratings / counted.ratings)
    # How much more is dropped than when it was counted. Newcomers may have rated the dropped ids.
    factors = {other: min(like, 1 / like), SQUARES[other]: like**2}
    counts = {}
    for name, then in _busiest_as_counted(subsets, side, kept / like).items():
        whole, now = getattr(counted, name), getattr(shape, name)
        counts[name] = now - max(whole - then, 0) * min(factors.get(name, like), now / whole)
    return _with(shape, {**counts, side: kept, "ratings": min(counts["ratings"], ratings)})


def ids_with_minimum(shape: Shape, subsets: Subsets, side: Side, minimum: Subset) -> int:
    """More ids meet a minimum count as the table gains ratings."""
    growth = max(getattr(shape, n) / getattr(subsets.shape, n) for n in (side, "ratings"))
    return int(min(math.ceil(getattr(minimum, side) * growth), getattr(shape, side)))


def keeping_newest(shape: Shape, subsets: Subsets, window: Subset) -> Shape:
    """The same share of the table. Ids that came faster than ratings are all among the newest."""
    counted = subsets.shape
    growth = shape.ratings / counted.ratings
    counts = {"ratings": window.ratings * growth}
    for side, squares in SQUARES.items():
        like = min(getattr(shape, side) / getattr(counted, side), growth)
        unlike = max(getattr(shape, side) - like * getattr(counted, side), 0)
        counts[side] = getattr(window, side) * like + unlike
        counts[squares] = (
            getattr(window, squares) * getattr(shape, squares) / getattr(counted, squares)
        )
    return _with(shape, counts)


def newest_of_either(shape: Shape, other: Shape, subsets: Subsets, window: Subset) -> Shape:
    """As many ratings as `window` keeps of `shape`, even if they are the newest of `other`."""
    kept = keeping_newest(shape, subsets, window)
    ratings = window.ratings * shape.ratings / other.ratings
    at = bisect_left(subsets.newest, ratings, hi=len(subsets.newest) - 1, key=attrgetter("ratings"))
    rival = keeping_newest(other, subsets, subsets.newest[at])
    names = (*SQUARES, *SQUARES.values())
    most = {name: max(getattr(kept, name), getattr(rival, name)) for name in names}
    return _with(other, {**most, "ratings": kept.ratings})
