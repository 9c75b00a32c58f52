"""Whitebox's own ItemKNN and SLIM. They run under an interpreter that has this package."""

from __future__ import annotations

import importlib
import os
import time
from typing import TYPE_CHECKING, Any

from ..meter import Meter, Span
from .base import Allocation, Operation, Params, choice, count, flag, number
from .matrix import (
    CSR32_BYTES,
    FLOAT32_BYTES,
    QUARTER,
    ItemPairs,
    Loaded,
    MatrixAlgorithm,
    copies,
    largest,
    record_growth,
    some_users,
    timed,
)

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

_SHARED_OPTIONS = {"binary": flag(True), "threads": count(None)}
_COPY_BYTES = {"exact": 16, "approx": 70, "l2knng": 80}
"""The working copies of one rating, for each method."""
_USER_BYTES = 24
"""The working arrays over the users, for each user."""
_COUNTER_BYTES = 64
"""One thread's working arrays over the items, for each item."""
_HEAP_BYTES = 12
"""A neighbour in one thread's heap: its similarity and its id."""
_SORTING_BYTES = 30
"""A neighbour's copies while the heaps are sorted and made into the graph."""
_SLIM_WEIGHTS_AN_ITEM = 200
"""A generous count of non-zero weights: with usual penalties an item has some dozens."""
_FIRST_SOLVED = 16
"""The items in SLIM's first timed batch. Each later batch doubles the total."""
_SLIM_WHOLE_SHARE = 0.65
_SLIM_QUARTER_SHARE = 0.25
"""The shares of the slices' time for solving on the whole sample, and on a quarter of it."""


class _Compiled(MatrixAlgorithm):
    library = "numba"
    distributions = ("whitebox-daemon", "numba", "llvmlite", "numpy", "pandas", "pyarrow", "scipy")

    def import_libraries(self, loader: str) -> None:
        super().import_libraries(loader)
        self.build({})

    def build(self, params: Params) -> Any:
        neighbors = importlib.import_module("whitebox_daemon.neighbors")
        return getattr(neighbors, self.name.partition(".")[2])(**params)

    def operations(self, params: Params, shape: Shape) -> list[Operation]:
        kernels = Operation(
            "kernels", 1, "starting Python and its libraries", "start", drifts=False
        )
        return [kernels, *super().operations(params, shape)]

    def load(self, job: Any, meter: Meter) -> Loaded:
        """Kernels come first, so that fetching them from numba's cache isn't timed as work."""
        from numba.core import event

        from whitebox_daemon.neighbors.graph import stand_ins

        weight_type = None if self.settings(job.params)["binary"] else "float32"
        with event.install_recorder("numba:compile") as compiles, meter.measuring("kernels"):
            for matrix in stand_ins(self.kernel_items(job.table), weight_type):
                self.build({**job.params, **self.smallest}).fit(matrix)
        if compiles.buffer:
            meter.record("compiled", 1)
        return super().load(job, meter)

    smallest: Params = {}  # noqa: RUF012

    def kernel_items(self, table: Shape) -> int:
        """As many items as matter to which kernels are used."""
        return 0

    def fit(self, params: Params, data: Loaded) -> Any:
        return self.build(params).fit(data.matrix)


class ItemKNN(_Compiled, ItemPairs):
    name = "topn.ItemKNN"
    neighbors = "k"
    options = {  # noqa: RUF012
        "k": count(10),
        "method": choice(*_COPY_BYTES),
        "alpha": count(2),
        "gamma": count(2, least=0),
        **_SHARED_OPTIONS,
    }
    smallest = {"k": 1}  # noqa: RUF012

    def kernel_items(self, table: Shape) -> int:
        return table.items

    def pairs(self, params: Params, shape: Shape) -> Operation:
        if self.settings(params)["method"] != "approx":
            return super().pairs(params, shape)
        return Operation(
            "pairs", shape.ratings, f"comparing candidates over {shape.ratings:,} ratings"
        )

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        settings = self.settings(params)
        threads = settings["threads"] or len(os.sched_getaffinity(0))
        counters = Allocation(
            _USER_BYTES * shape.users + _COUNTER_BYTES * threads * shape.items, "counters"
        )
        # Each thread has its own heaps, and sorting them or making the graph takes copies.
        searching = [
            copies(_COPY_BYTES[settings["method"]], shape),
            self.lists(_HEAP_BYTES * threads, params, shape),
        ]
        sorting = [
            copies(_COPY_BYTES["exact"], shape),
            self.lists(_SORTING_BYTES + _HEAP_BYTES * threads, params, shape),
        ]
        return [*largest(searching, sorting), counters]


class SLIM(_Compiled):
    """Time U + n² for RᵀR, then a row of it for each move of a weight. Memory 4n²."""

    name = "topn.SLIM"
    options = {  # noqa: RUF012
        "l1": number(2.0),
        "l2": number(2.0),
        "max_sweeps": count(50),
        "tolerance": number(1e-3),
        **_SHARED_OPTIONS,
    }

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        items, pairs = shape.items, shape.user_degree_squares
        multiplying = f"comparing items over {pairs:,.0f} pairs of ratings"
        solving = f"fitting the weights of {items:,} items"
        return [
            Operation("pairs", pairs, multiplying, drifts=False, times_a_trial=1),
            Operation("cells", items**2, multiplying, drifts=False),
            # More ratings make more weights non-zero, at most in proportion.
            Operation("moves", items * shape.ratings, solving, drifts=False),
            Operation("sweeps", items**2, solving, drifts=False),
        ]

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return CSR32_BYTES * shape.items * min(shape.items, _SLIM_WEIGHTS_AN_ITEM)

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        text = f"a matrix of {shape.items:,} x {shape.items:,} items"
        weights = Allocation(self.model_bytes(params, shape), "the weights")
        return [
            Allocation(FLOAT32_BYTES * shape.items**2, text),
            max(copies(CSR32_BYTES + FLOAT32_BYTES, shape), weights),
        ]

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        seconds = job.options["seconds"]
        whole = self._time(job.params, data.matrix, _SLIM_WHOLE_SHARE * seconds)
        meter.record("fitted", 1)
        quarter = self._time(
            job.params, some_users(data.matrix, QUARTER), _SLIM_QUARTER_SHARE * seconds
        )
        pairs, cells, moves, sweeps = (
            operation[:2] for operation in self.fit_operations(job.params, job.shape)
        )
        record_growth(meter, whole[0], quarter[0], pairs, cells)
        record_growth(meter, whole[1], quarter[1], moves, sweeps)

    def _time(self, params: Params, matrix: Any, seconds: float) -> tuple[Span, Span]:
        """RᵀR, and all items' weights, judged by items spread along the popularity ranking."""
        from whitebox_daemon.neighbors.ratings import even_keys

        model, made = self.build(params), []
        multiplying = timed(lambda: made.append(model.products(matrix)))
        items = even_keys(made[0].diagonal(), 0.5).argsort()
        deadline, solving, done = time.monotonic() + seconds, Span(), 0
        while done < len(items) and (not done or time.monotonic() + solving[0] < deadline):
            batch = items[done : max(2 * done, _FIRST_SOLVED)]
            solving = solving.plus(timed(lambda: model.solve(made[0], batch)))  # noqa: B023
            done += len(batch)
        return multiplying, solving.times(len(items) / done)


ALGORITHMS = {"ItemKNN": ItemKNN(), "SLIM": SLIM()}
