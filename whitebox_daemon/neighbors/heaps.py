"""Each item's best neighbours so far, as one heap per item with the worst at its root.

A pair's key is its squared cosine, dot² / (squares_i · squares_j). With whole-number ratings both
parts are exact, so equal cosines get equal keys and the tie goes to the lower id.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.compiling import Array, Index, kernel, step
from whitebox_daemon.neighbors.threads import ranges, share

NOBODY = -1
"""The id in an empty place of a heap."""
SLACK = 1 - 1e-5
"""Keeps a floor under the k-th cosine after rounding, float32's included."""
_COPIES_BYTES = 2**30
"""The memory for threads' own copies of the heaps. Large heaps get fewer threads."""


class Heaps(NamedTuple):
    keys: Array
    ids: Array
    floors: Array
    """A positive cosine under which a pair can't enter the row."""


def empty_heaps(items: int, k: int, floor_type: type = np.float64) -> Heaps:
    floors: Array = np.full(items, np.finfo(floor_type).tiny, floor_type)
    return Heaps(np.zeros((items, k)), np.full((items, k), NOBODY, np.int32), floors)


def fill(
    heaps: Heaps,
    threads: int,
    rows: list[tuple[int, int]],
    searcher: Callable[[Heaps], Callable[[int, int], None]],
) -> None:
    """Search each range of rows. A thread offers to its own copy of the heaps, merged at the end.

    Floors are pooled only between ranges, since one array would bounce between the cores' caches.
    A race there can only leave a lower floor, which costs time and nothing else.
    """
    copies = min(threads - 1, 1 + _COPIES_BYTES // (heaps.keys.nbytes + heaps.ids.nbytes))
    forks = [heaps, *(Heaps(*(part.copy() for part in heaps)) for _ in range(copies))]
    searches, pooled = [searcher(each) for each in forks], heaps.floors.copy()

    def search(thread: int, span: tuple[int, int]) -> None:
        floors = forks[thread].floors
        if copies:
            np.maximum(floors, pooled, out=floors)
        searches[thread](*span)
        if copies:
            np.maximum(floors, pooled, out=pooled)

    def merge(_: int, span: tuple[int, int]) -> None:
        for other in forks[1:]:
            _merge(heaps, other, *span)

    share(rows, len(forks), search)
    if copies:
        share(ranges(len(heaps.keys), len(heaps.keys) // len(forks) + 1), len(forks), merge)


def best_first(heaps: Heaps) -> Heaps:
    order = np.lexsort((heaps.ids, -heaps.keys))
    keys, ids = (np.take_along_axis(part, order, axis=1) for part in (heaps.keys, heaps.ids))
    return Heaps(keys, ids, heaps.floors.copy())


def to_graph(heaps: Heaps, row_ids: Array, items: int) -> Any:
    """The items x items cosines, where heap r belongs to item `row_ids[r]`."""
    order = np.argsort(row_ids)
    keys, ids = (part.take(order, axis=0) for part in (heaps.keys, heaps.ids))
    found = ids != NOBODY
    starts = np.zeros(items + 1, np.int32 if keys.size < 2**31 else np.int64)
    starts[row_ids[order] + 1] = found.sum(axis=1)
    cosines = np.sqrt(np.minimum(keys[found], 1))
    graph = sparse.csr_array((cosines, ids[found], np.cumsum(starts, out=starts)), (items,) * 2)
    graph.sort_indices()
    return graph


@step
def _is_worse(key: float, item: Index, other_key: float, other: Index) -> bool:
    return bool((key < other_key) | ((key == other_key) & (item > other)))


@step
def offer(heaps: Heaps, row: Index, item: Index, key: float) -> None:
    keys, ids = heaps.keys[row], heaps.ids[row]
    if not _is_worse(keys[0], ids[0], key, item):
        return
    hole, child, last = 0, 1, len(keys) - 1
    while child <= last:
        right = min(child + 1, last)
        child += _is_worse(keys[right], ids[right], keys[child], ids[child])
        if not _is_worse(keys[child], ids[child], key, item):
            break
        keys[hole], ids[hole] = keys[child], ids[child]
        hole, child = child, 2 * child + 1
    keys[hole], ids[hole] = key, item
    heaps.floors[row] = max(heaps.floors[row], np.sqrt(keys[0]) * SLACK)


@step
def offer_once(heaps: Heaps, row: Index, item: Index, key: float) -> None:
    """For methods that may compute a pair more than once."""
    if key < heaps.keys[row, 0]:
        return
    for present in heaps.ids[row]:
        if present == item:
            return
    offer(heaps, row, item, key)


@step
def offer_pair(heaps: Heaps, squares: Array, first: int, second: int, dot: float) -> None:
    if dot > 0:
        key = dot * dot / (squares[first] * squares[second])
        offer_once(heaps, first, second, key)
        offer_once(heaps, second, first, key)


@kernel
def _merge(heaps: Heaps, other: Heaps, first: int, last: int) -> None:
    for row in range(first, last):
        for place in range(other.ids.shape[1]):
            if other.ids[row, place] != NOBODY:
                offer_once(heaps, row, np.int64(other.ids[row, place]), other.keys[row, place])
