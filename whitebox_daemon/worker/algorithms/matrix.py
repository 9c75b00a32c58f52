"""What the top-N families share: each trains on a users x items CSR matrix, built from pandas."""

from __future__ import annotations

import importlib
import time
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from ..meter import Meter, Span, now, since
from ..reading import read_sample
from .base import LARGEST_INDEX, Algorithm, Allocation, Operation, Params

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

INDEX_BYTES = FLOAT32_BYTES = 4
FLOAT64_BYTES = 8
CSR32_BYTES = INDEX_BYTES + FLOAT32_BYTES
"""One entry of a CSR matrix of float32."""
CSR64_BYTES = INDEX_BYTES + FLOAT64_BYTES
"""One entry of a CSR matrix of float64."""
QUARTER = 4
"""Work is timed again on every fourth user, to find the part that grows with the users."""
_KEPT_BYTES = 24
"""For each rating, beside the frame: two 8-byte codes and 8 bytes of matrix."""
_TEMPORARY_BYTES = 12
"""For each rating: a (row, column, value) triple. Loading frees it, and `fit` reuses the room."""
_TEXT_ID_BYTES = 64
"""Four slots of the table in which Arrow numbers text ids. Its pool keeps that, and their text."""
_LEAST_GROWING_SHARE = 0.1
"""At least this share of a measured time is taken to grow with the users."""
_PAIR_PASSES = 3
"""A trial's three fits take about this many times what the pairs of its sample do."""
_POPULARITY_BINS = 200
"""Items are grouped by their number of ratings, to count their pairs quickly."""
_PAIRS_DOUBT = 0.2
"""`Operation.doubt` of pair loops: a sample may fit the processor's caches, unlike the table."""


class Loaded(NamedTuple):
    """A retrain's script holds on to all of these, so a trial does too."""

    frame: Any
    codes: Any
    matrix: Any


def timed(work: Callable[[], object]) -> Span:
    start = now()
    work()
    return since(start)


def _in_large_arrays(span: Span, job: Any, meter: Meter) -> Span:
    """A sample's arrays are in small pages, whose faults the table's larger ones are spared."""
    faulting = span.faults * meter.speeds.fault_seconds if meter.speeds else 0.0
    spared = min(faulting * (1 - job.shape.ratings / job.table.ratings), span.cpu_seconds / 2)
    return span.minus(Span(spared, spared))


def largest(*moments: list[Allocation]) -> list[Allocation]:
    """The allocations of the moment at which their total is largest."""
    return max(moments, key=lambda held: sum(each.size_bytes for each in held))


def copies(size_bytes: float, shape: Shape) -> Allocation:
    return Allocation(size_bytes * shape.ratings, f"working copies of {shape.ratings:,} ratings")


def some_users(matrix: Any, stride: int) -> Any:
    """Every `stride`-th user along the degree ranking, which keeps the heavy tail's share."""
    import numpy as np

    ranked = np.argsort(-np.diff(matrix.indptr), kind="stable")
    return matrix[np.sort(ranked[min(stride // 2, len(ranked) - 1) :: stride])]


def _met_pairs(matrix: Any, pairs: float) -> float:
    """How many pairs of these items share a user, if so many pairs of ratings fall at random."""
    import numpy as np

    degrees = np.bincount(matrix.indices)
    degrees = degrees[degrees > 0]
    counts, edges = np.histogram(np.log(degrees), _POPULARITY_BINS)
    shares = np.exp((edges[1:] + edges[:-1]) / 2) / matrix.nnz
    return float(np.sum(np.outer(counts, counts) * -np.expm1(-pairs * np.outer(shares, shares))))


def record_growth(
    meter: Meter,
    whole: Span,
    quarter: Span,
    growing: tuple[str, float],
    fixed: tuple[str, float],
) -> None:
    """Split a time into the part that more users add to and the part that they don't.

    The line through a quarter of the users and all of them lies above a cost that levels off.
    """
    share = (1 - quarter.cpu_seconds / max(whole.cpu_seconds, 1e-9)) * QUARTER / (QUARTER - 1)
    share = min(1.0, max(_LEAST_GROWING_SHARE, share))
    meter.record(*growing, whole.times(share))
    meter.record(*fixed, whole.times(1 - share))


class MatrixAlgorithm(Algorithm):
    counts_in_32_bits = True

    def limit_passed(self, params: Params, shape: Shape) -> str | None:
        if not self.counts_in_32_bits or shape.ratings <= LARGEST_INDEX:
            return None
        return (
            f"{self.name} takes 32-bit indices, and {shape.ratings:,} ratings pass its limit of "
            f"{LARGEST_INDEX:,}."
        )

    def operations(self, params: Params, shape: Shape) -> list[Operation]:
        text = f"loading {shape.ratings:,} ratings"
        return [
            Operation("read", shape.ratings, text, "load", drifts=False, times_a_trial=1),
            Operation("index", shape.ratings, text, "load", drifts=False, times_a_trial=1),
            *self.fit_operations(params, shape),
        ]

    @abstractmethod
    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]: ...

    @abstractmethod
    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        """What `fit` holds at its peak."""

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        held = self.held(params, shape)
        reused = min(_TEMPORARY_BYTES * shape.ratings, sum(each.size_bytes for each in held))
        return [*held, Allocation(-reused, "room that loading has left")]

    def entity_bytes(self, shape: Shape) -> float:
        sides = (shape.users, shape.largest_user_id), (shape.items, shape.largest_item_id)
        texts = sum(count for count, largest in sides if largest is None)
        return INDEX_BYTES * shape.users + (_TEXT_ID_BYTES + shape.id_bytes) * texts

    def import_libraries(self, loader: str) -> None:
        try:
            for name in ("pandas", "scipy.sparse", self.library):
                importlib.import_module(name)
        except ModuleNotFoundError as error:
            hint = "pip install 'whitebox-daemon[topn]'"
            raise ImportError(f"{error}; {self.name} needs the topn extra: {hint}") from error

    def prepare(self, frame: Any) -> Loaded:
        import pandas as pd
        from scipy import sparse

        codes = tuple(pd.factorize(frame.iloc[:, column])[0] for column in (0, 1))
        return Loaded(
            frame, codes, sparse.csr_matrix((frame.iloc[:, 2].to_numpy("float32"), codes))
        )

    def load(self, job: Any, meter: Meter) -> Loaded:
        ratings, read = job.shape.ratings, read_sample(job, meter)
        start = now()
        loaded = self.prepare(read.frame)
        for name, span in (("read", read.span), ("index", since(start))):
            meter.record(name, ratings, _in_large_arrays(span, job, meter))
        # Arrow numbers text ids in 32 bits first, and its pool keeps that room.
        texts = [job.table.largest_user_id, job.table.largest_item_id].count(None)
        each_bytes = _KEPT_BYTES + _TEMPORARY_BYTES + INDEX_BYTES * texts
        kept_bytes = read.kept_bytes + each_bytes * ratings
        meter.record("loaded", ratings, kept_bytes=kept_bytes)
        return loaded._replace(frame=read)


class ItemPairs(MatrixAlgorithm):
    """Keeps each item's nearest items. Time U + n: one pass over every pair of a user's ratings."""

    neighbors: str
    """The option that says how many."""

    def levers(self, params: Params) -> dict[str, int]:
        return {self.neighbors: self.settings(params)[self.neighbors]}

    def distance(self, measured: Params, wanted: Params) -> float | None:
        """Fewer neighbours take no longer. What more of them take, only a trial can tell."""
        before, after = (self.settings(each)[self.neighbors] for each in (measured, wanted))
        same = {**wanted, self.neighbors: before}
        return super().distance(measured, same) if after <= before else None

    def lists(self, size_bytes: float, params: Params, shape: Shape) -> Allocation:
        each = self.settings(params)[self.neighbors]
        text = f"{each:,} neighbours for each of {shape.items:,} items"
        return Allocation(size_bytes * each * shape.items, text)

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return self.lists(CSR64_BYTES, params, shape).size_bytes

    def pairs(self, params: Params, shape: Shape) -> Operation:
        pairs = shape.user_degree_squares
        return Operation("pairs", pairs, f"comparing items over {pairs:,.0f} pairs of ratings")

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        choosing = Operation(
            "choosing", shape.items, f"choosing neighbours for {shape.items:,} items"
        )
        pairs = self.pairs(params, shape)._replace(times_a_trial=_PAIR_PASSES)
        return [each._replace(drifts=False, doubt=_PAIRS_DOUBT) for each in (pairs, choosing)]

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        """More users add pairs in proportion, but ever fewer pairs of items that are new.

        Repeating a quarter of the users adds pairs and nothing new, which tells the two apart.
        """
        from scipy import sparse

        def fit(matrix: Any) -> Span:
            return timed(lambda: self.fit(job.params, data._replace(matrix=matrix)))

        deadline = time.monotonic() + job.options["seconds"]
        pairs, choosing = (each[:2] for each in self.fit_operations(job.params, job.shape))
        whole = fit(data.matrix)
        meter.record("fitted", 1)
        fewer = some_users(data.matrix, QUARTER)
        repeats = sparse.vstack([fewer] * QUARTER, "csr")
        tried = job.shape.user_degree_squares
        of_quarter, of_whole, of_table = (
            _met_pairs(data.matrix, each)
            for each in (tried / QUARTER, tried, job.table.user_degree_squares)
        )
        unmet = (of_table - of_whole) / max(of_whole - of_quarter, 1.0)
        while True:
            quarter, repeated = fit(fewer), fit(repeats)
            seconds = max(whole.cpu_seconds, 1e-9)
            growing = (repeated.cpu_seconds - quarter.cpu_seconds) * QUARTER / (QUARTER - 1)
            share = min(1.0, max(_LEAST_GROWING_SHARE, growing / seconds))
            new_share = min(1 - share, max(0.0, 1 - repeated.cpu_seconds / seconds))
            meter.record(*pairs, whole.times(share))
            meter.record(*choosing, whole.times(1 - share + new_share * unmet))
            if time.monotonic() + whole.plus(quarter).plus(repeated).wall_seconds > deadline:
                return
            whole = fit(data.matrix)
