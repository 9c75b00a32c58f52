"""The fast exact graph: every pair once, by bitsets where ratings are dense and lists elsewhere."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whitebox_daemon.neighbors.compiling import Array, kernel, step
from whitebox_daemon.neighbors.heaps import SLACK, Heaps, empty_heaps, fill, offer, to_graph
from whitebox_daemon.neighbors.layout import Layout, lay_out
from whitebox_daemon.neighbors.ratings import Ratings
from whitebox_daemon.neighbors.simd import (
    SCAN,
    TILE,
    TILE_ROWS,
    above_floors,
    count_shared,
    lowest_bit,
    prefetch,
    raise_peaks,
)
from whitebox_daemon.neighbors.threads import ranges

_COLUMNS_PER_VISIT = 8
"""Scanning this many columns in vectors costs about as much as revisiting one."""
_SPANS_AHEAD = 4
"""A user's list is prefetched this many lists before it is read."""
_HALVINGS = 7
"""The steps of the bisection that finds a lower bound on a row's k-th cosine."""
_RECENT_ROWS = 256
"""How many rows back a thread copies the other threads' floors."""


class _Row(NamedTuple):
    """One item's pairs with the items before it, padded to whole scans."""

    columns: Array
    dots: Array
    """All 0 between rows."""
    scales: Array
    """1 / norm of each column."""
    floors: Array


class _Workspace(NamedTuple):
    """One thread's working space."""

    heaps: Heaps
    whole: _Row
    packed: _Row
    """For a row with few pairs, only the columns that it touched."""
    counts: Array
    """TILE rows of what the bitsets counted."""
    peaks: Array
    row_floors: Array
    """Each item's floor when its own row was done. The one array that all threads share."""


def exact_graph(ratings: Ratings, k: int, threads: int) -> Any:
    layout = lay_out(ratings, threads)
    items = len(layout.ids)
    test_type = np.float32 if layout.weights is None else np.float64
    heaps = empty_heaps(items + SCAN, k, test_type)
    scales = np.append(layout.squares**-0.5, np.zeros(SCAN)).astype(test_type)
    row_floors = heaps.floors.copy()

    def searcher(own: Heaps) -> Callable[[int, int], None]:
        return partial(_search, layout, _workspace(layout, own, scales, row_floors))

    fill(heaps, threads, ranges(items, TILE), searcher)
    return to_graph(heaps, layout.ids, len(ratings.squares))


def _workspace(layout: Layout, heaps: Heaps, scales: Array, row_floors: Array) -> _Workspace:
    dots = np.zeros(len(scales), np.int32 if layout.weights is None else np.float64)
    whole = _Row(np.arange(len(scales), dtype=np.uint32), dots, scales, heaps.floors)
    return _Workspace(
        heaps=heaps,
        whole=whole,
        packed=_Row(*(part.copy() for part in whole)),
        counts=np.empty(TILE * TILE * (len(layout.tile_starts) - 1), np.int32),
        peaks=np.empty((2 * heaps.keys.shape[1] // SCAN + 1) * SCAN, scales.dtype),
        row_floors=row_floors,
    )


@kernel
def _search(layout: Layout, space: _Workspace, first: int, last: int) -> None:
    width = len(space.counts) // TILE
    for item in range(first, last):
        _catch_up(space, item)
        row, length = space.whole, item
        visits = _add_lists(layout, layout.weights, row.dots, item)
        if item < width:
            if item % TILE == 0:
                _count_tile(layout, space.counts, item // TILE)
            counts = space.counts[item % TILE * width :]
            for column in range(item):
                row.dots[column] += counts[column]
        elif visits * _COLUMNS_PER_VISIT < item:
            row, length = space.packed, _pack(layout, row, space.packed, item)
        _raise_floor(space, row, length, item)
        _offer_row(layout, space, row, length, item)
        space.row_floors[item] = space.heaps.floors[item]


@step
def _catch_up(space: _Workspace, item: int) -> None:
    """The rows that other threads have just done would have no floor here, and take every offer."""
    first = max(0, item - _RECENT_ROWS)
    floors, theirs = space.heaps.floors[first:item], space.row_floors[first:item]
    for place in range(len(floors)):
        floors[place] = theirs[place] if theirs[place] > floors[place] else floors[place]


@step
def _count_tile(layout: Layout, counts: Array, tile: int) -> None:
    width, start = len(counts) // TILE, layout.tile_starts[tile]
    words = (layout.tile_starts[tile + 1] - start) // TILE
    for other in range(tile + 1):
        columns = layout.bits[layout.tile_starts[other] :]
        for row in range(0, TILE, TILE_ROWS):
            target = counts[row * width + other * TILE :]
            count_shared(layout.bits[start + row :], columns, words, target, width)


@step
def _add_lists(layout: Layout, weights: Array | None, dots: Array, item: int) -> int:
    """Add the part of each of the item's users' lists that comes before it. Return how much."""
    lists, spans, visits = layout.lists, layout.spans, 0
    for panel in range(len(layout.span_starts)):
        for span in range(layout.span_starts[panel, item], layout.span_starts[panel, item + 1]):
            start, own = np.uint64(spans[span, 0]), np.uint64(spans[span, 1])
            visits += int(np.int64(own - start))
            coming = spans[min(span + _SPANS_AHEAD, len(spans) - 1), 0]
            prefetch(lists, coming)
            if weights is None:
                _count_list(lists, start, own, dots)
            else:
                prefetch(weights, coming)
                weight = np.float64(weights[own])
                for place in range(start, own):
                    dots[lists[place]] += weight * weights[place]
    return visits


@step
def _count_list(lists: Array, start: np.uint64, end: np.uint64, dots: Array) -> None:
    """Four ids are read before any counter is written, so that no read waits for a write."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while start + four <= end:
        columns = lists[start], lists[start + one], lists[start + two], lists[start + three]
        dots[columns[0]] += 1
        dots[columns[1]] += 1
        dots[columns[2]] += 1
        dots[columns[3]] += 1
        start += four
    for place in range(start, end):
        dots[lists[place]] += 1


@step
def _pack(layout: Layout, whole: _Row, packed: _Row, item: int) -> int:
    """Walk the item's lists again, moving each sum the first time that it is met."""
    length = np.uint64(0)
    for panel in range(len(layout.span_starts)):
        for span in range(layout.span_starts[panel, item], layout.span_starts[panel, item + 1]):
            for place in range(layout.spans[span, 0], layout.spans[span, 1]):
                column = layout.lists[place]
                dot, scale, floor = whole.dots[column], whole.scales[column], whole.floors[column]
                whole.dots[column] = 0
                packed.columns[length], packed.dots[length] = column, dot
                packed.scales[length], packed.floors[length] = scale, floor
                length += np.uint64(dot != 0)
    return int(np.int64(length))


@step
def _raise_floor(space: _Workspace, row: _Row, length: int, item: int) -> None:
    """Bound the k-th cosine before any heap is touched, so that few more than k pairs reach it.

    The columns are dealt into lanes. If k lanes peak above a value, so do k columns.
    """
    peaks, lane = space.peaks, 0
    for place in range(len(peaks)):
        peaks[place] = 0
    for first in range(0, length, SCAN):
        raise_peaks(row.dots[first:], row.scales[first:], peaks[lane:])
        lane = lane + SCAN if lane + SCAN < len(peaks) else 0
    scale, low, high = space.whole.scales[item], 0.0, 1.0
    for _ in range(_HALVINGS):
        middle, above = (low + high) / 2, 0
        limit = peaks.dtype.type(middle * middle / scale)
        for place in range(len(peaks)):
            above += peaks[place] >= limit
        low, high = (middle, high) if above >= space.heaps.keys.shape[1] else (low, middle)
    space.heaps.floors[item] = max(space.heaps.floors[item], low * low * SLACK)


@step
def _offer_row(layout: Layout, space: _Workspace, row: _Row, length: int, item: int) -> None:
    heaps, scale = space.heaps, space.whole.scales[item]
    for first in range(0, length, SCAN):
        dots = row.dots[first:]
        passed = above_floors(
            dots, row.scales[first:], row.floors[first:], scale, heaps.floors[item]
        )
        while passed:
            place = lowest_bit(passed)
            passed &= passed - np.uint64(1)
            column, dot = np.int64(row.columns[first + place]), np.float64(dots[place])
            key = dot * dot / (layout.squares[item] * layout.squares[column])
            if key >= np.float64(heaps.floors[item]) ** 2:
                offer(heaps, item, layout.ids[column], key)
            if key >= np.float64(heaps.floors[column]) ** 2:
                offer(heaps, column, layout.ids[item], key)
        for place in range(SCAN):
            dots[place] = 0
