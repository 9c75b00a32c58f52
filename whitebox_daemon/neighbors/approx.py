"""L2KNNGApprox, from Anastasiu and Karypis, "L2Knng" (CIKM 2015).

Candidates depend only on the ratings and on the graph as the last round left it, so the result is
the same on any number of threads.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.compiling import Array, Index, kernel, step
from whitebox_daemon.neighbors.heaps import (
    NOBODY,
    Heaps,
    best_first,
    empty_heaps,
    fill,
    offer_pair,
)
from whitebox_daemon.neighbors.ratings import Ratings
from whitebox_daemon.neighbors.threads import ranges

_SETTLED_SHARE = 0.0001
"""A round that changes less of the graph than this is the last."""
_WEIGHT_STEPS = 2**29
"""Unit weights are ranked to this precision, which leaves 32 bits of an int64 for the id."""


class Vectors(NamedTuple):
    """The items that have a rating, each over its users, who are numbered from the lightest on."""

    ids: Array
    starts: Array
    users: Array
    weights: Array | None
    squares: Array
    user_count: int


class Ranked(NamedTuple):
    """Rows of a sparse matrix of unit items, each by falling weight."""

    starts: Array
    members: Array
    weights: Array


class Workspace(NamedTuple):
    """One thread's working space."""

    heaps: Heaps
    query: Array
    """The item being searched for, spread over all users. All 0 between items."""
    seen: Array
    """For each item, the last query that met it."""
    candidates: Array


def item_vectors(ratings: Ratings) -> Vectors:
    ids = np.flatnonzero(ratings.squares)
    columns = ratings.matrix()[ratings.users_by_degree()].tocsc()
    starts = np.append(columns.indptr[ids], columns.nnz).astype(np.uint32)
    weights = None if ratings.weights is None else columns.data
    users = columns.indices.astype(np.uint32)
    return Vectors(ids, starts, users, weights, ratings.squares[ids], columns.shape[0])


def unit_weights(vectors: Vectors) -> Array:
    scales: Array = np.repeat(vectors.squares**-0.5, np.diff(vectors.starts))
    return scales if vectors.weights is None else scales * vectors.weights


def rounds(vectors: Vectors, k: int, alpha: int, threads: int) -> Iterator[Heaps]:
    """Yield the seeded graph, then the same heaps after each round, until they settle."""
    items = len(vectors.ids)
    heaps, wanted = empty_heaps(items, k), min(alpha * k, items)

    def search_all(search: Callable[..., None], *given: Any) -> None:
        def searcher(own: Heaps) -> Callable[[int, int], None]:
            return partial(search, vectors, new_workspace(vectors, own, wanted), *given)

        fill(heaps, threads, ranges(items), searcher)

    shape = (items, vectors.user_count)
    units = sparse.csr_array((unit_weights(vectors), vectors.users, vectors.starts), shape)
    by_item, by_user = _ranked(units), _ranked(units.T.tocsr())
    del units
    search_all(_seed, by_item, by_user)
    del by_item, by_user
    yield heaps
    while True:
        before = best_first(heaps)
        search_all(_enhance, before)
        yield heaps
        if np.count_nonzero(before.keys < heaps.keys[:, :1]) < _SETTLED_SHARE * heaps.keys.size:
            return


def new_workspace(vectors: Vectors, heaps: Heaps, candidates: int) -> Workspace:
    query = np.zeros(vectors.user_count, np.uint8 if vectors.weights is None else np.float64)
    seen = np.full(len(vectors.ids), NOBODY, np.int32)
    return Workspace(heaps, query, seen, np.empty(candidates, np.int64))


def _ranked(units: Any) -> Ranked:
    """SciPy sorts each row by its indices, so stand in a number that falls as the weight rises."""
    order = np.rint((1 - units.data) * _WEIGHT_STEPS).astype(np.int64) << 32 | units.indices
    starts = units.indptr.astype(np.int64)
    rows = sparse.csr_array((units.data.copy(), order, starts), (units.shape[0], 2**63 - 1))
    rows.sort_indices()
    return Ranked(starts, rows.indices.astype(np.uint32), rows.data)


@kernel
def _seed(
    vectors: Vectors, space: Workspace, by_item: Ranked, by_user: Ranked, first: int, last: int
) -> None:
    """Walk the lists of the item's two heaviest users, always taking the larger product."""
    for item in range(first, last):
        space.seen[item] = item
        entry = by_item.starts[item]
        found: Index = np.int64(0)
        place = end = other_place = other_end = 0
        weight = other_weight = 0.0
        while found < len(space.candidates):
            if other_place == other_end and place < end:
                place, end, weight, other_place, other_end, other_weight = (
                    other_place, other_end, other_weight, place, end, weight,
                )  # fmt: skip
            if place == end and entry < by_item.starts[item + 1]:
                user, weight = by_item.members[entry], by_item.weights[entry]
                place, end = by_user.starts[user], by_user.starts[user + 1]
                entry += 1
            elif other_place == other_end:
                break
            elif (
                place < end
                and weight * by_user.weights[place] > other_weight * by_user.weights[other_place]
            ):
                found = _take(space, item, np.int64(by_user.members[place]), found)
                place += 1
            else:
                found = _take(space, item, np.int64(by_user.members[other_place]), found)
                other_place += 1
        _compare(vectors, vectors.weights, space, item, found)


@kernel
def _enhance(vectors: Vectors, space: Workspace, before: Heaps, first: int, last: int) -> None:
    """Try those neighbours of each neighbour that are at least as close to it as the item is."""
    k = before.ids.shape[1]
    for item in range(first, last):
        space.seen[item] = item
        found: Index = np.int64(0)
        for neighbor in before.ids[item]:
            if neighbor != NOBODY:
                space.seen[neighbor] = item
        for rank in range(k):
            neighbor = before.ids[item, rank]
            if neighbor == NOBODY:
                break
            for place in range(k):
                if before.keys[neighbor, place] < before.keys[item, rank]:
                    break
                found = _take(space, item, np.int64(before.ids[neighbor, place]), found)
        _compare(vectors, vectors.weights, space, item, found)


@step
def _take(space: Workspace, item: int, candidate: Index, found: Index) -> Index:
    if space.seen[candidate] == item or found == len(space.candidates):
        return found
    space.seen[candidate], space.candidates[found] = item, candidate
    return found + 1


@step
def _compare(
    vectors: Vectors, weights: Array | None, space: Workspace, item: int, found: Index
) -> None:
    starts, users, query = vectors.starts, vectors.users, space.query
    spread(vectors, weights, query, item)
    for candidate in space.candidates[:found]:
        dot = add_products(users, weights, query, starts[candidate], starts[candidate + 1], 0.0)
        offer_pair(space.heaps, vectors.squares, item, candidate, dot)
    for user in users[starts[item] : starts[item + 1]]:
        query[user] = 0


@step
def spread(vectors: Vectors, weights: Array | None, query: Array, item: int) -> None:
    for entry in range(vectors.starts[item], vectors.starts[item + 1]):
        if weights is None:
            query[vectors.users[entry]] = 1
        else:
            query[vectors.users[entry]] = weights[entry]


@step
def add_products(
    users: Array, weights: Array | None, query: Array, first: int, last: int, dot: float
) -> float:
    if weights is None:
        count = 0
        for entry in range(first, last):
            count += query[users[entry]]
        return dot + count
    for entry in range(first, last):
        dot += query[users[entry]] * weights[entry]
    return dot
