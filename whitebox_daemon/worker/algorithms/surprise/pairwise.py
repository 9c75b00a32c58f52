"""The algorithms that compare every two users or items: k-NN and SlopeOne."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..base import Allocation, Operation, Params, changed
from .epochs import time_means
from .family import FLOAT_BYTES, Baselines, Surprise, mean_allocation
from .loading import Loaded
from .pairs import provoke_cosine, sides, similarity_kernel, slope_kernel, time_pairs
from .walks import BOTH_WALKS

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

    from ...meter import Meter

MATRICES = {"msd": 3, "cosine": 5, "pearson_baseline": 5, "pearson": 7}
"""How many square matrices Surprise allocates to compute each similarity."""
_SLOPE_MATRICES = 2
"""SlopeOne's square matrices: the counts and the deviations."""
_MEAN_BYTES = 40
"""A user's mean in SlopeOne: a NumPy float and its slot in a list."""
_OTHER_SIDE_DISTANCE = 4.0
"""The `distance` between users and items, whose lists differ in length and in memory order."""
_OTHER_SIMILARITY_DISTANCE = 1.5
"""The `distance` between two similarities."""


def _pair_operations(side: str, shape: Shape, matrices: int) -> list[Operation]:
    compared = getattr(shape, side)
    pairs = shape.item_degree_squares if side == "users" else shape.user_degree_squares
    filling = f"filling {matrices} matrices of {compared:,} x {compared:,} {side}"
    return [
        Operation(
            "pairs", pairs, f"comparing {side} over {pairs:,.0f} pairs of ratings", drifts=False
        ),
        Operation("cells", compared**2, filling, drifts=False),
        Operation("pages", FLOAT_BYTES * matrices * compared**2, filling, drifts=False),
    ]


def _mean_operations(side: str, shape: Shape) -> list[Operation]:
    text = f"averaging the ratings of {getattr(shape, side):,} {side}"
    return [
        Operation("mean_ratings", shape.ratings, text, walks=BOTH_WALKS),
        Operation("mean_entities", getattr(shape, side), text, drifts=False),
    ]


def _matrices(side: str, shape: Shape, matrices: int) -> Allocation:
    compared = getattr(shape, side)
    text = f"{matrices} matrices of {compared:,} x {compared:,} {side}"
    return Allocation(FLOAT_BYTES * matrices * compared**2, text)


class Neighbors(Baselines):
    """The k-NN family: time P + x², memory 8x² for each of the similarity's matrices."""

    def side(self, params: Params) -> str:
        return "users" if self.settings(params)["sim_options.user_based"] else "items"

    def similarity(self, params: Params) -> str:
        return str(self.settings(params)["sim_options.name"]).lower()

    def has_baselines(self, params: Params) -> bool:
        return self.class_name == "KNNBaseline" or self.similarity(params) == "pearson_baseline"

    def has_means(self) -> bool:
        return self.class_name in ("KNNWithMeans", "KNNWithZScore")

    def levers(self, params: Params) -> dict[str, int]:
        return super().levers(params) if self.has_baselines(params) else {}

    def alternatives(self, params: Params) -> list[dict[str, Any]]:
        other_side = {"sim_options.user_based": self.side(params) != "users"}
        now = MATRICES[self.similarity(params)]
        cheaper = [{"sim_options.name": name} for name in ("cosine", "msd") if MATRICES[name] < now]
        return [other_side, *cheaper, *({**other_side, **each} for each in cheaper)]

    def distance(self, measured: Params, wanted: Params) -> float | None:
        distance = super().distance(measured, wanted)
        if distance is None:
            return None
        if self.side(measured) != self.side(wanted):
            distance += _OTHER_SIDE_DISTANCE
        if self.similarity(measured) != self.similarity(wanted):
            distance += _OTHER_SIMILARITY_DISTANCE
        return distance

    def sampled_side(self, params: Params) -> str:
        return "items" if self.side(params) == "users" else "users"

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        side = self.side(params)
        return [
            *_pair_operations(side, shape, MATRICES[self.similarity(params)]),
            *(super().fit_operations(params, shape) if self.has_baselines(params) else []),
            *(_mean_operations(side, shape) if self.has_means() else []),
        ]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        matrices = _matrices(self.side(params), shape, MATRICES[self.similarity(params)])
        averages = self.has_baselines(params) or self.class_name == "KNNWithZScore"
        # The copies of the ratings are gone before the matrices are made.
        return [max(matrices, mean_allocation(shape)) if averages else matrices]

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return _matrices(self.side(params), shape, 1).size_bytes

    def slice_bytes(self, params: Params, sample: Shape) -> float:
        return mean_allocation(sample).size_bytes

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        params, trainset = job.params, data.trainset
        side, similarity = self.side(params), self.similarity(params)
        x_lists, y_lists = sides(trainset, side)
        if self.has_baselines(params):
            self.time_baselines(params, trainset, meter, seconds=0)
        if self.has_means():
            by_users = changed(params, {"sim_options.user_based": True})
            time_means(lambda: self.build(by_users), x_lists, meter)
        kernel = similarity_kernel(similarity, len(y_lists))
        width = max(getattr(job.table, side), len(x_lists))
        time_pairs(kernel, MATRICES[similarity], width, y_lists, job, meter)
        if similarity == "cosine" and trainset.rating_scale[0] <= 0 <= trainset.rating_scale[1]:
            meter.record("suspect", 1)

    def vet(self, job: Any, data: Loaded) -> None:
        support = self.settings(job.params)["sim_options.min_support"]
        x_lists, y_lists = sides(data.trainset, self.side(job.params))
        provoke_cosine(x_lists, y_lists, support, job.options["seconds"])


class SlopeOne(Surprise):
    """Time U + n², memory 16n²."""

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        return [
            *_pair_operations("items", shape, _SLOPE_MATRICES),
            *_mean_operations("users", shape),
        ]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        return [
            _matrices("items", shape, _SLOPE_MATRICES),
            Allocation(_MEAN_BYTES * shape.users, "the users' means"),
        ]

    def slice_bytes(self, params: Params, sample: Shape) -> float:
        return 0.0

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        import surprise

        by_user = data.trainset.ur
        time_means(lambda: surprise.KNNWithMeans(verbose=False), by_user, meter)
        kernel = slope_kernel()
        width = max(job.table.items, data.trainset.n_items)
        time_pairs(kernel, _SLOPE_MATRICES, width, by_user, job, meter)
