"""Checks an algorithm's allocation formulas against small whole fits by the installed library.

`tracemalloc` sees NumPy's arrays to the byte, so a few MiB tell what resident memory would only
show in hundreds. Each kind of table is fitted at two sizes, and what doesn't grow cancels.
"""

from __future__ import annotations

import math
import tracemalloc
import types
from importlib.util import find_spec
from typing import Any, Callable

from .algorithms.base import Algorithm, Params, changed
from .meter import Meter, resident_bytes

_ENOUGH_BYTES = 2 << 20
"""Well above the size from which NumPy reuses temporary arrays, as it will in a retrain."""
_MOST_RATINGS = 8000
"""The sparse table stops doubling once it has this many ratings."""
_DENSE_SIDE = 40
"""Half the users, and half the items, of the dense table."""
_FACTORS = 64
"""The factors of every fit here, whatever the workload has."""
_ROOM_FACTOR = 4
"""The check is left out unless the cap has this much room for it: a kill would read as `over`."""


def _made_up(users: int, items: int, ratings: int) -> Any:
    return types.SimpleNamespace(
        users=users, items=items, ratings=ratings, largest_user_degree=math.ceil(ratings / users)
    )


def _frame(shape: Any) -> Any:
    """Every user and item is rated, and no pair twice if the sides have no common divisor."""
    import numpy as np
    import pandas as pd

    rows = np.arange(shape.ratings)
    columns = {"user": rows % shape.users, "item": rows % shape.items, "rating": rows % 3 + 1.0}
    return pd.DataFrame(columns)


def _traced_bytes(algorithm: Algorithm, params: Params, shape: Any) -> int:
    data = algorithm.prepare(_frame(shape))
    tracemalloc.start()
    try:
        algorithm.fit(params, data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def check_formulas(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    """Record the bytes that were traced, with the formulas' bytes as the units.

    `traced_entities` is from a table with about one rating for each user or item, and
    `traced_ratings` from one with many ratings among the same few users and items.
    """
    if algorithm.sliced_versions is None or not find_spec("pandas"):
        return
    params = changed(job.params, dict.fromkeys(algorithm.repeats, 1))
    params = changed(params, dict.fromkeys(algorithm.sizes, _FACTORS))
    larger_side = max(job.table.users, job.table.items)

    def thin(size: int) -> Any:
        share = size / larger_side
        users, items = (max(1, int(share * side)) for side in (job.table.users, job.table.items))
        return _made_up(users, items, size)

    def thick(size: int) -> Any:
        return _made_up(2 * _DENSE_SIDE + 1, 2 * _DENSE_SIDE, size)

    def record(name: str, params: Params, table: Callable[[int], Any], size: int) -> None:
        shapes = table(size // 2), table(size)
        small, large = (algorithm.held_bytes(params, shape) for shape in shapes)
        if large > small:
            traced = [_traced_bytes(algorithm, params, shape) for shape in shapes]
            meter.record(name, large - small, kept_bytes=traced[1] - traced[0])

    size = 4
    while size < _MOST_RATINGS and algorithm.held_bytes(params, thin(size // 2)) < _ENOUGH_BYTES:
        size *= 2
    needed_bytes = _ROOM_FACTOR * (algorithm.held_bytes(params, thin(size)) + _ENOUGH_BYTES)
    if resident_bytes() + needed_bytes > job.memory_cap_bytes:
        return
    # The first fit imports and caches things.
    algorithm.fit(params, algorithm.prepare(_frame(thin(4))))
    record("traced_entities", params, thin, size)
    lightest = changed(params, dict.fromkeys(algorithm.levers(params), 1))
    record("traced_ratings", lightest, thick, 4 * _DENSE_SIDE**2)
