"""L2KNNG, the pruned exact graph, from Anastasiu and Karypis, "L2Knng" (CIKM 2015).

An approximate graph gives each item a floor. Items are taken by rising floor, so a pair matters
only if it reaches the earlier item's. By Cauchy-Schwarz, such a pair shares a user before the point
where the rest of that item's norm drops under its floor, so only that prefix is indexed.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.approx import (
    Vectors,
    Workspace,
    add_products,
    new_workspace,
    spread,
    unit_weights,
)
from whitebox_daemon.neighbors.compiling import Array, kernel, step
from whitebox_daemon.neighbors.heaps import Heaps, fill, offer_pair
from whitebox_daemon.neighbors.threads import ranges


class _Index(NamedTuple):
    order: Array
    """Items by rising floor. An item's place in it is its turn."""
    scales: Array
    rests: Array
    """For each entry of the vectors, the norm of the unit item's entries after it."""
    suffix_starts: Array
    """For each item, the first entry that isn't indexed."""
    starts: Array
    """Each user's indexed entries, by turn."""
    turns: Array
    items: Array
    weights: Array
    entry_rests: Array
    least_floor: float


def complete(vectors: Vectors, heaps: Heaps, threads: int) -> None:
    """Turn an approximate graph into the exact one."""
    index, items = _index(vectors, heaps.floors), len(vectors.ids)

    def searcher(own: Heaps) -> Callable[[int, int], None]:
        return partial(_search, vectors, new_workspace(vectors, own, items), index, np.empty(items))

    fill(heaps, threads, ranges(items), searcher)


def _index(vectors: Vectors, floors: Array) -> _Index:
    order, units = np.argsort(floors, kind="stable"), unit_weights(vectors)
    rests, suffix_starts = np.empty(len(units)), vectors.starts[1:].copy()
    _measure_rests(vectors.starts, units, floors, rests, suffix_starts)
    # Entries are numbered from 1, so that the suffixes can be dropped as zeros.
    numbers = np.arange(1, len(units) + 1, dtype=np.uint32)
    numbers[numbers > np.repeat(suffix_starts, np.diff(vectors.starts))] = 0
    shape = (len(order), vectors.user_count)
    by_turn = sparse.csr_array((numbers, vectors.users, vectors.starts), shape)[order]
    by_turn.eliminate_zeros()
    by_user = by_turn.tocsc()
    entries, turns = by_user.data - 1, by_user.indices.astype(np.uint32)
    return _Index(
        order=order,
        scales=vectors.squares**-0.5,
        rests=rests,
        suffix_starts=suffix_starts,
        starts=by_user.indptr.astype(np.uint32),
        turns=turns,
        items=order.astype(np.uint32)[turns],
        weights=np.ones(len(entries)) if vectors.weights is None else vectors.weights[entries],
        entry_rests=rests[entries],
        least_floor=float(floors[order[0]]),
    )


@kernel
def _measure_rests(
    starts: Array, units: Array, floors: Array, rests: Array, suffix_starts: Array
) -> None:
    for item in range(len(floors)):
        squares = 0.0
        for entry in range(np.int64(starts[item + 1]) - 1, np.int64(starts[item]) - 1, -1):
            rests[entry] = np.sqrt(squares)
            if rests[entry] < floors[item]:
                suffix_starts[item] = entry + 1
            squares += units[entry] * units[entry]


@kernel
def _search(
    vectors: Vectors, space: Workspace, index: _Index, dots: Array, first: int, last: int
) -> None:
    for turn in range(first, last):
        item = index.order[turn]
        spread(vectors, vectors.weights, space.query, item)
        found = _accumulate(vectors, space, index, dots, turn)
        for other in space.candidates[:found]:
            start, end = index.suffix_starts[other], vectors.starts[other + 1]
            best = dots[other] * index.scales[item] * index.scales[other] + index.rests[start - 1]
            if best >= min(space.heaps.floors[item], space.heaps.floors[other]):
                dot = add_products(
                    vectors.users, vectors.weights, space.query, start, end, dots[other]
                )
                offer_pair(space.heaps, vectors.squares, item, other, dot)
        for user in vectors.users[vectors.starts[item] : vectors.starts[item + 1]]:
            space.query[user] = 0


@step
def _accumulate(vectors: Vectors, space: Workspace, index: _Index, dots: Array, turn: int) -> int:
    """Sum the item's products with the earlier items' prefixes. A dropped item's sum is -∞."""
    item, floors, found, rest = index.order[turn], space.heaps.floors, 0, 1.0
    scale, floor = index.scales[item], floors[item]
    for entry in range(vectors.starts[item], vectors.starts[item + 1]):
        user, admitting, rest = vectors.users[entry], rest >= index.least_floor, index.rests[entry]
        weight = np.float64(space.query[user])
        for place in range(index.starts[user], index.starts[user + 1]):
            if index.turns[place] >= turn:
                break
            other = index.items[place]
            if space.seen[other] != item:
                if not admitting:
                    continue
                space.seen[other], space.candidates[found], dots[other] = item, other, 0.0
                found += 1
            dot = dots[other] + weight * index.weights[place]
            best = dot * scale * index.scales[other] + rest * index.entry_rests[place]
            dots[other] = dot if best >= min(floor, floors[other]) else -np.inf
    return found
