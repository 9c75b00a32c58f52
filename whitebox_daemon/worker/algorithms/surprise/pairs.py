"""Timing slices of the loops that compare every two ratings of a list: k-NN and SlopeOne.

Their matrices can be far larger than a trial may be. The library's own loop is therefore handed
matrices of the full width but fewer rows, cut from one block of memory, and a few rows of each
list at a time. A pair then costs what it does in the retrain, cache misses included.
"""

from __future__ import annotations

import contextlib
import math
import random
import time
import types
from typing import Any, Callable, Iterator, NamedTuple

from ...meter import Meter, now, since
from ...pages import touch
from ..slicing import Enough, Lists, Walk, by_squared_degree, record_batches
from .family import FLOAT_BYTES

_CELL_BYTES_A_SECOND = 256 << 20
"""The matrix bytes on which the last pass is timed, for each second of the slices' time."""
_ROWS_A_VISIT = 6
"""How many ratings of a list are compared with the whole list, each time it is drawn."""
_COLUMNS = 256
"""How many columns are written to time a walk down a column."""
_FEWEST_COLUMNS = 512
"""A matrix of the full height is timed only if the block has room for this many columns."""
_PAGES_SHARE = 0.4
"""The largest share of the slices' time for touching the block's pages."""
_CLOCK_READS = 200
"""The clock is read this often, to find the cost of reading it and subtract that."""


class Kernel(NamedTuple):
    module: Any
    """The compiled module, whose `np.zeros` makes the matrices."""
    run: Callable[[int, Lists], Any]


def sides(trainset: Any, compared: str) -> tuple[Lists, Lists]:
    return (trainset.ur, trainset.ir) if compared == "users" else (trainset.ir, trainset.ur)


def similarity_kernel(name: str, lists: int) -> Kernel:
    import numpy as np
    from surprise import similarities

    def run(width: int, y_lists: Lists) -> Any:
        baselines = (0.0, np.ones(width), np.ones(lists)) if name == "pearson_baseline" else ()
        return getattr(similarities, name)(width, y_lists, 1, *baselines)

    return Kernel(similarities, run)


def slope_kernel() -> Kernel:
    from surprise.prediction_algorithms import slope_one

    def run(width: int, y_lists: Lists) -> Any:
        trainset = types.SimpleNamespace(n_items=width, ur=y_lists, all_users=list)
        return slope_one.SlopeOne().fit(trainset)

    return Kernel(slope_one, run)


def _run_in(block: Any, kernel: Kernel, rows: int, width: int, lists: Lists) -> None:
    import numpy as np

    parts = (block[start : start + rows * width] for start in range(0, len(block), rows * width))

    def zeros(shape: Any, dtype: Any) -> Any:
        return next(parts).view(dtype).reshape(rows, width)

    kernel.module.np = types.SimpleNamespace(**{**vars(np), "zeros": zeros})
    try:
        with contextlib.suppress(Enough):
            kernel.run(width, lists)
    finally:
        kernel.module.np = np


class _RowEnd:
    """The last rating of a list. The loop reads it once a row, which lets us time and end rows."""

    def __init__(self, ratings: list[Any], rows: int) -> None:
        self._ratings, self._rows = ratings, rows
        self.moments = [time.process_time()]

    def __float__(self) -> float:
        self.moments.append(time.process_time())
        if len(self.moments) > self._rows:
            self._ratings.clear()
        return 1.0

    def __int__(self) -> int:
        return int(self.__float__())

    __index__ = __int__


def _fold(rows: int) -> Callable[[int], int]:
    """A row for each entity. The first seen are mostly the popular ones, and keep their own."""
    own = rows // 2
    return lambda entity: entity if entity < rows else own + entity % (rows - own)


def _time_pair_loop(
    run: Callable[[Lists], None], y_lists: Lists, rows: int, seconds: float, meter: Meter
) -> None:
    draws, row_of, rng = by_squared_degree(y_lists), _fold(rows), random.Random(0)
    costs: list[float] = []

    def visit() -> Iterator[Any]:
        entity = next(draws)
        ratings = y_lists[entity]
        first = rng.randrange(len(ratings))
        chosen = [
            ratings[(first + k) % len(ratings)] for k in range(min(len(ratings), _ROWS_A_VISIT))
        ]
        # The loop takes its rows from the front of the list, and its columns from all of it.
        padded: list[Any] = [(row_of(x), rating) for x, rating in chosen]
        padded += ratings[:first] + ratings[first + len(chosen) :]
        columns = len(padded)
        end = _RowEnd(padded, len(chosen))
        padded.append((0, end))
        yield entity, padded
        spent = [max(0.0, b - a - overhead) for a, b in zip(end.moments, end.moments[1:])]
        # The first row pulls the list into the cache, and the others find it there.
        each = sum(spent[1:]) / max(1, len(spent) - 1)
        costs.append((spent[0] + each * (len(ratings) - 1)) / (columns * len(ratings)))

    idle = _RowEnd([], _CLOCK_READS + 1)
    for _ in range(_CLOCK_READS):
        float(idle)
    overhead = min(b - a for a, b in zip(idle.moments, idle.moments[1:]))

    def walk() -> Iterator[Any]:
        return record_batches(visit, costs, seconds, lambda *batch: meter.record("pairs", *batch))

    run(Walk({}, walk))


def _column_seconds(block: Any, height: int, width: int) -> float:
    """CPU time to write one cell while walking down the columns of a matrix."""
    matrix = block[: height * width].reshape(height, width)
    columns = min(width, _COLUMNS)
    start = time.process_time()
    for column in range(columns):
        matrix[:, column] = 0
    return (time.process_time() - start) / (height * columns)


def _time_cells(block: Any, kernel: Kernel, matrices: int, width: int, meter: Meter) -> None:
    """The last pass mirrors each cell, down columns, which costs more in a taller matrix."""
    side = min(width, math.isqrt(len(block) // matrices))
    start = now()
    _run_in(block, kernel, side, side, {})
    span = since(start)
    if side < width <= len(block) // _FEWEST_COLUMNS:
        # An odd row length keeps the columns from all falling into one cache set.
        tall = _column_seconds(block, width, len(block) // width - 1 | 1)
        mirrored = (tall - _column_seconds(block, side, side)) * side**2 / 2
        span = span.times(1 + max(0.0, mirrored) / max(span.cpu_seconds, 1e-9))
    meter.record("cells", side**2, span)


def _cold_touch_seconds(speeds: Any) -> float:
    """For a byte."""
    if speeds is None or speeds.cold_byte_seconds is None:
        return 1 / _CELL_BYTES_A_SECOND
    return float(speeds.warm_byte_seconds + speeds.cold_byte_seconds)


def time_pairs(
    kernel: Kernel, matrices: int, width: int, y_lists: Lists, job: Any, meter: Meter
) -> None:
    seconds, row_bytes, start = job.options["seconds"], FLOAT_BYTES * matrices * width, now()
    # The block's size changes what a pair costs, so it must not depend on how warm memory is.
    affordable = _PAGES_SHARE * seconds / _cold_touch_seconds(meter.speeds)
    block = touch(min(row_bytes * width, affordable), job, meter, least_bytes=row_bytes)
    rows = block.nbytes // row_bytes
    # Many times any processor's cache is enough for the last pass, which can't be stopped early.
    cells = int(_CELL_BYTES_A_SECOND * seconds) // FLOAT_BYTES
    _time_cells(block[:cells], kernel, matrices, width, meter)
    # The pair loop gets the rest of the time, and at least a third.
    left = max(seconds / 3, seconds - since(start).wall_seconds)
    _time_pair_loop(
        lambda lists: _run_in(block, kernel, rows, width, lists), y_lists, rows, left, meter
    )


def provoke_cosine(x_lists: Lists, y_lists: Lists, min_support: int, seconds: float) -> None:
    """Cosine divides by zero where one of a pair gave 0 to everything that the two share.

    Whether it does depends on that pair's lists alone, so the real function is run on the two.
    """
    from surprise import similarities

    deadline = time.monotonic() + seconds
    for x, ratings in x_lists.items():
        rated = {y for y, rating in ratings if rating != 0}
        others = {other for y, rating in ratings if rating == 0 for other, _ in y_lists[y]} - {x}
        for other in others:
            if time.monotonic() > deadline:
                return
            if rated.isdisjoint(y for y, _ in x_lists[other]):
                pair: Lists = {}
                for index, entity in enumerate((x, other)):
                    for y, rating in x_lists[entity]:
                        pair.setdefault(y, []).append((index, rating))
                similarities.cosine(2, pair, min_support)
