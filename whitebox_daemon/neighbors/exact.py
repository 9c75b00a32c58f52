"""The fast exact graph: every pair once, by bitsets where ratings are dense and lists elsewhere."""

from typing import Any, NamedTuple

import numpy as np

from whitebox_daemon.neighbors.compiling import Array, kernel, step
from whitebox_daemon.neighbors.heaps import Heaps, empty_heaps, fork, join, offer, to_graph
from whitebox_daemon.neighbors.lanes import (
    SCAN,
    TILE,
    TILE_ROWS,
    above_floors,
    count_shared,
    lowest_bit,
)
from whitebox_daemon.neighbors.layout import Layout, lay_out
from whitebox_daemon.neighbors.ratings import Ratings
from whitebox_daemon.neighbors.threads import ranges, share

_COUNTERS_PER_VISIT = 8
"""Scanning this many counters in vectors costs about as much as revisiting one."""


class _Desk(NamedTuple):
    """One thread's working space."""

    heaps: Heaps
    scales: Array
    """1 / norm of each item, padded to whole scans."""
    dots: Array
    """One row's dot products with the items before it. All 0 between rows."""
    counts: Array
    """TILE rows of what the bitsets counted."""


def exact_graph(ratings: Ratings, k: int, threads: int) -> Any:
    layout = lay_out(ratings, threads)
    items = len(layout.ids)
    dot_type, test_type = (np.int32, np.float32) if layout.weights is None else (np.float64,) * 2
    heaps = empty_heaps(items + SCAN, k, test_type)
    scales = np.append(layout.squares**-0.5, np.zeros(SCAN)).astype(test_type)
    dense_items = (len(layout.tile_starts) - 1) * TILE
    desks = [
        _Desk(own, scales, np.zeros(items + SCAN, dot_type), np.empty(TILE * dense_items, np.int32))
        for own in fork(heaps, threads)
    ]
    share(ranges(items, TILE), desks, lambda desk, rows: _search(layout, desk, *rows))
    join([desk.heaps for desk in desks])
    return to_graph(heaps, layout.ids, len(ratings.squares))


@kernel
def _search(layout: Layout, desk: _Desk, first: int, last: int) -> None:
    width = len(desk.counts) // TILE
    for row in range(first, last):
        visits = _add_lists(layout, layout.weights, desk.dots, row)
        if row < width:
            if row % TILE == 0:
                _count_tile(layout, desk.counts, row // TILE)
            counts = desk.counts[row % TILE * width :]
            for column in range(row):
                desk.dots[column] += counts[column]
        if row < width or visits * _COUNTERS_PER_VISIT > row:
            _scan_row(layout, desk, row)
        else:
            _revisit_row(layout, desk, row)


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
def _add_lists(layout: Layout, weights: Array | None, dots: Array, row: int) -> int:
    """Add the part of each of the row's users' lists that comes before it. Return how much."""
    lists, spans, visits = layout.lists, layout.spans, 0
    for panel in range(len(layout.span_starts)):
        for span in range(layout.span_starts[panel, row], layout.span_starts[panel, row + 1]):
            start, own = spans[span, 0], spans[span, 1]
            visits += np.int64(own) - np.int64(start)
            if weights is None:
                for place in range(start, own):
                    dots[lists[place]] += 1
            else:
                weight = weights[own]
                for place in range(start, own):
                    dots[lists[place]] += weight * weights[place]
    return visits


@step
def _scan_row(layout: Layout, desk: _Desk, row: int) -> None:
    dots, floors = desk.dots, desk.heaps.floors
    for first in range(row // SCAN * SCAN, -1, -SCAN):
        passed = above_floors(dots, desk.scales, floors, first, desk.scales[row], floors[row])
        while passed:
            column = first + lowest_bit(passed)
            passed &= passed - np.uint64(1)
            _offer_both(layout, desk, row, column, np.float64(dots[column]))
        scanned = dots[first:]
        for lane in range(SCAN):
            scanned[lane] = 0


@step
def _revisit_row(layout: Layout, desk: _Desk, row: int) -> None:
    """For a row with few pairs, walking its lists again is cheaper than scanning every counter."""
    dots, scales, floors, spans = desk.dots, desk.scales, desk.heaps.floors, layout.spans
    scale, floor = scales[row], floors[row]
    for panel in range(len(layout.span_starts)):
        for span in range(layout.span_starts[panel, row], layout.span_starts[panel, row + 1]):
            for place in range(spans[span, 0], spans[span, 1]):
                column = layout.lists[place]
                dot = np.float64(dots[column])
                dots[column] = 0
                if dot * scales[column] * scale >= min(floors[column], floor):
                    _offer_both(layout, desk, row, np.int64(column), dot)
                    floor = floors[row]


@step
def _offer_both(layout: Layout, desk: _Desk, row: int, column: int, dot: float) -> None:
    key = dot * dot / (layout.squares[row] * layout.squares[column])
    offer(desk.heaps, row, layout.ids[column], key)
    # The floors are compact, while looking at another item's heap would miss the cache.
    if key >= desk.heaps.floors[column] ** 2:
        offer(desk.heaps, column, layout.ids[row], key)
