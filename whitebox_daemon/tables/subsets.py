"""Which subsets of a table are counted, and how their counts add up. The same for every source."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from whitebox_daemon.tables.earlier_shapes import Added
from whitebox_daemon.values.subsets import Side, Subset

Histogram = Sequence[tuple[int, int]]
"""Each value, such as a degree, and how many have it."""

_STEP = 1.015
"""Each subset is at most this many times the one before, unless no filter lies between them."""
_LEAST_ID_SHARE = 0.002
"""The busiest users and items hold far more than their share of the ratings."""
_LEAST_RATING_SHARE = 0.02
"""Nobody would train on a shorter window."""


def _thinned(histogram: Histogram, least_share: float) -> list[int]:
    """The values at which the running count has risen by about a step, and always the last."""
    running = list(accumulate(count for _, count in histogram))
    kept = [len(running) - 1]
    for at in reversed(range(len(running) - 1)):
        if running[kept[-1]] < least_share * running[-1]:
            break
        if at == 0 or running[at - 1] * _STEP < running[kept[-1]]:
            kept.append(at)
    return [histogram[at][0] for at in reversed(kept)]


def minimum_counts(degrees: Histogram) -> list[int]:
    """Falling, to the one that every id meets."""
    return _thinned(sorted(degrees, reverse=True), _LEAST_ID_SHARE)


def window_lengths(ages: Histogram) -> list[int]:
    """Rising. An age is the seconds from a rating to the newest, rounded up."""
    return _thinned(sorted(ages), _LEAST_RATING_SHARE)


def by_minimum(side: Side, degrees: Histogram, others: Sequence[Added]) -> tuple[Subset, ...]:
    """`others` is what each of the `minimum_counts` adds to the other side."""
    minimums, level = minimum_counts(degrees), 0
    own = [Added()] * len(minimums)
    for degree, ids in sorted(degrees, reverse=True):
        level += degree < minimums[level]
        so_far = own[level]
        own[level] = Added(
            so_far.ids + ids, so_far.ratings + ids * degree, so_far.squares + ids * degree**2
        )
    return summed(minimums, *((own, others) if side == "users" else (others, own)))


def summed(
    bounds: Iterable[int], users: Sequence[Added], items: Sequence[Added]
) -> tuple[Subset, ...]:
    subsets = [Subset(0, 0, 0, 0, 0.0, 0.0)]
    for bound, user, item in zip(bounds, users, items, strict=False):
        last = subsets[-1]
        subsets.append(
            Subset(
                bound,
                last.users + user.ids,
                last.items + item.ids,
                last.ratings + user.ratings,
                last.user_degree_squares + user.squares,
                last.item_degree_squares + item.squares,
            )
        )
    return tuple(each for each in subsets if each.ratings)
