"""The algorithms that learn by epochs: SVD, NMF, SVD++ and co-clustering."""

from __future__ import annotations

import mmap
from typing import TYPE_CHECKING, Any

from ..base import Allocation, Operation, Params
from .epochs import ENDLESS, time_epochs, time_svdpp
from .family import FLOAT_BYTES, Surprise, epoch_operations, mean_allocation, setup_operations
from .loading import Loaded
from .walks import BOTH_WALKS, BY_USER

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

    from ...meter import Meter

_ID_BYTES = 4
"""An item's id in SVD++'s lists, which are C arrays."""
_MALLOC_BYTES = 16
"""What malloc adds to each array."""
_CACHED_USER_BYTES = 28
"""What `cache_ratings` takes for each user, beside the ids in the user's list."""


class Iterative(Surprise):
    repeats = ("n_epochs",)
    walks: tuple[str, ...] = BY_USER

    def endless(self, params: Params, **changes: int) -> Any:
        return self.build({**params, **changes, "n_epochs": ENDLESS})

    def steps(self, params: Params) -> int:
        """The arithmetic that one visit to a rating brings with it."""
        settings = self.settings(params)
        return sum(settings[name] for name in self.sizes)

    def describe(self, params: Params, shape: Shape) -> str:
        settings = self.settings(params)
        what = "factors" if self.sizes == ("n_factors",) else "clusters"
        steps = f"{self.steps(params):,} {what}"
        return f"{settings['n_epochs']:,} epochs of {steps} over {shape.ratings:,} ratings"

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        epochs, text = self.settings(params)["n_epochs"], self.describe(params, shape)
        further = self.steps(params) - len(self.sizes)
        arithmetic = Operation(
            "arithmetic", epochs * shape.ratings * further, text, drifts=False, times_a_trial=1
        )
        return [*epoch_operations(epochs, shape, text, self.walks), arithmetic]

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        time_epochs(
            lambda: self.endless(job.params),
            data.trainset,
            meter,
            job.options["seconds"],
            lightest=lambda: self.endless(job.params, **dict.fromkeys(self.sizes, 1)),
            further_steps=self.steps(job.params) - len(self.sizes),
        )
        meter.record("fitted", 1)


class Factors(Iterative):
    """SVD and NMF: time ef(r + m + n), memory 8f(m + n) for each copy of the factors."""

    sizes = ("n_factors",)

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        factors = self.settings(params)["n_factors"]
        # NMF also keeps a numerator and a denominator for every factor.
        copies = 3 if self.class_name == "NMF" else 1
        entities = shape.users + shape.items
        size = FLOAT_BYTES * (copies * factors + 1) * entities
        text = f"{factors:,} factors for {entities:,} users and items"
        return [mean_allocation(shape), Allocation(size, text)]


class CoClustering(Iterative):
    """Time e(r + m + n) times the clusters."""

    sizes = ("n_cltr_u", "n_cltr_i")
    walks = BOTH_WALKS

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        settings = self.settings(params)
        # A cluster and a mean for each user and item, and four arrays over the pairs of clusters.
        numbers = 2 * (shape.users + shape.items) + 4 * settings["n_cltr_u"] * settings["n_cltr_i"]
        return [mean_allocation(shape), Allocation(FLOAT_BYTES * numbers, "the clusters")]


class SVDpp(Factors):
    """Time efU, memory 8f(m + 2n)."""

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        settings = self.settings(params)
        pairs = shape.user_degree_squares
        text = f"{self.describe(params, shape)}, each with its user's other ratings"
        units = settings["n_epochs"] * pairs
        return [
            *setup_operations(shape),
            Operation("pairs", units, text, drifts=False),
            Operation("arithmetic", units * (settings["n_factors"] - 1), text, drifts=False),
        ]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        settings = self.settings(params)
        implicit = Allocation(FLOAT_BYTES * settings["n_factors"] * shape.items, "item factors")
        if settings["cache_ratings"]:
            buffers = Allocation(
                _ID_BYTES * shape.ratings + _CACHED_USER_BYTES * shape.users, "the cached ratings"
            )
        else:
            # Each user leaks a buffer for the longest list so far. Only its first page is touched.
            longest = shape.largest_user_degree or shape.items
            each = min(mmap.PAGESIZE, _ID_BYTES * longest + _MALLOC_BYTES)
            buffers = Allocation(each * shape.users, f"a buffer for each of {shape.users:,} users")
        return [*super().allocations(params, shape), implicit, buffers]

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        time_svdpp(
            lambda factors: self.endless(job.params, n_factors=factors),
            self.steps(job.params),
            data.trainset,
            meter,
            job.options["seconds"],
        )
