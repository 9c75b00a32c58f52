"""Surprise's eleven algorithms.

In the formulas m is users, n items, r ratings, f factors and e epochs. For k-NN, x is the side that
is compared and P the sum of the other side's squared degrees. U is that sum for users.
"""

from __future__ import annotations

import copy
import mmap
from typing import TYPE_CHECKING, Any, Mapping

from . import surprise_epochs, surprise_loading, surprise_pairs
from .base import (
    Algorithm,
    Allocation,
    Option,
    Params,
    Term,
    changed,
    choice,
    count,
    flag,
    number,
)

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

    from ..meter import Meter

_FLOAT_BYTES = 8
_MATRICES = {"msd": 3, "cosine": 5, "pearson_baseline": 5, "pearson": 7}
_BASELINE_OPTIONS = {
    "bsl_options.method": choice("als", "sgd"),
    "bsl_options.n_epochs": count(None),
    "bsl_options.reg_u": number(15),
    "bsl_options.reg_i": number(10),
    "bsl_options.reg": number(0.02),
    "bsl_options.learning_rate": number(0.005),
}
_SEEDED = {"random_state": count(None, least=0), "verbose": flag(False)}


def _rates(kind: str, common: float, parts: str) -> dict[str, Option]:
    return {f"{kind}_all": number(common), **{f"{kind}_{p}": number(None) for p in parts.split()}}


def _setup_terms(shape: Shape) -> list[Term]:
    entities = shape.users + shape.items
    return [
        Term(
            "setup_ratings",
            shape.ratings,
            f"averaging {shape.ratings:,} ratings",
            once_a_trial=True,
        ),
        Term("setup_entities", entities, f"setting up {entities:,} users and items", drifts=False),
    ]


def _epoch_terms(epochs: int, shape: Shape, text: str) -> list[Term]:
    return [
        *_setup_terms(shape),
        Term("visits", epochs * shape.ratings, text, once_a_trial=True),
        Term("epoch_entities", epochs * (shape.users + shape.items), text, drifts=False),
    ]


def _mean_allocation(shape: Shape) -> Allocation:
    """The global mean is taken of a list of all ratings, which NumPy copies."""
    return Allocation(2 * _FLOAT_BYTES * shape.ratings, f"two copies of {shape.ratings:,} ratings")


class Surprise(Algorithm):
    distributions = ("scikit-surprise", "numpy", "pandas", "pyarrow")
    loaders = ("pandas", "surprise")

    def __init__(self, class_name: str, options: Mapping[str, Option]) -> None:
        self.name = f"surprise.{class_name}"
        self.class_name = class_name
        self.options = options
        costly = (*self.repeats, *self.sizes, "bsl_options.method", "cache_ratings")
        self.free = tuple(name for name in options if name not in costly)

    def build(self, params: Params) -> Any:
        import surprise

        # Surprise writes defaults into the option dictionaries that it is given.
        return getattr(surprise, self.class_name)(**copy.deepcopy(params))

    def terms(self, params: Params, shape: Shape) -> list[Term]:
        return [*surprise_loading.terms(shape), *self.fit_terms(params, shape)]

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        return _setup_terms(shape)

    def entity_bytes(self, shape: Shape) -> float:
        return surprise_loading.entity_bytes(shape)

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        return [_mean_allocation(shape)]

    def import_libraries(self, loader: str) -> None:
        if loader == "pandas":
            import pandas  # noqa: F401
        import surprise  # noqa: F401

    def load(self, job: Any, meter: Meter) -> surprise_loading.Loaded:
        return surprise_loading.load(job, meter)

    def fit(self, params: Params, data: surprise_loading.Loaded) -> Any:
        return self.build(params).fit(data.trainset)

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        surprise_epochs.time_one_pass(lambda: self.build(job.params), data.trainset, meter)


class Baselines(Surprise):
    """Time e(r + m + n)."""

    repeats = ("bsl_options.n_epochs",)

    def settings(self, params: Params) -> dict[str, Any]:
        settings = super().settings(params)
        if settings["bsl_options.n_epochs"] is None:
            settings["bsl_options.n_epochs"] = 10 if settings["bsl_options.method"] == "als" else 20
        return settings

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        epochs = self.settings(params)["bsl_options.n_epochs"]
        text = f"{epochs:,} epochs of baselines over {shape.ratings:,} ratings"
        return _epoch_terms(epochs, shape, text)

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        biases = Allocation(_FLOAT_BYTES * (shape.users + shape.items), "the baselines")
        return [_mean_allocation(shape), biases]

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        self.time_baselines(job.params, data.trainset, meter, job.options["seconds"])
        meter.record("fitted", 1)

    def time_baselines(self, params: Params, trainset: Any, meter: Meter, seconds: float) -> None:
        import surprise

        by_als = self.settings(params)["bsl_options.method"] == "als"
        options = {**params.get("bsl_options", {}), "n_epochs": surprise_epochs.ENDLESS}
        surprise_epochs.time_epochs(
            lambda: surprise.BaselineOnly(options, verbose=False),
            trainset,
            meter,
            seconds,
            marker="all_items" if by_als else "all_ratings",
        )


class Iterative(Surprise):
    repeats = ("n_epochs",)

    def endless(self, params: Params, **changes: int) -> Any:
        return self.build({**params, **changes, "n_epochs": surprise_epochs.ENDLESS})

    def steps(self, params: Params) -> int:
        """The arithmetic that one visit to a rating brings with it."""
        settings = self.settings(params)
        return sum(settings[name] for name in self.sizes)

    def describe(self, params: Params, shape: Shape) -> str:
        settings = self.settings(params)
        what = "factors" if self.sizes == ("n_factors",) else "clusters"
        steps = f"{self.steps(params):,} {what}"
        return f"{settings['n_epochs']:,} epochs of {steps} over {shape.ratings:,} ratings"

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        epochs, text = self.settings(params)["n_epochs"], self.describe(params, shape)
        further = self.steps(params) - len(self.sizes)
        arithmetic = Term(
            "arithmetic", epochs * shape.ratings * further, text, drifts=False, once_a_trial=True
        )
        return [*_epoch_terms(epochs, shape, text), arithmetic]

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        surprise_epochs.time_epochs(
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
        size = _FLOAT_BYTES * (copies * factors + 1) * entities
        text = f"{factors:,} factors for {entities:,} users and items"
        return [_mean_allocation(shape), Allocation(size, text)]


class CoClustering(Iterative):
    """Time e(r + m + n) times the clusters."""

    sizes = ("n_cltr_u", "n_cltr_i")

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        settings = self.settings(params)
        numbers = 2 * (shape.users + shape.items) + 4 * settings["n_cltr_u"] * settings["n_cltr_i"]
        return [_mean_allocation(shape), Allocation(_FLOAT_BYTES * numbers, "the clusters")]


class SVDpp(Factors):
    """Time efU, memory 8f(m + 2n)."""

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        settings = self.settings(params)
        pairs = shape.user_degree_squares
        text = f"{self.describe(params, shape)}, each with its user's other ratings"
        units = settings["n_epochs"] * pairs
        return [
            *_setup_terms(shape),
            Term("pairs", units, text, drifts=False),
            Term("arithmetic", units * (settings["n_factors"] - 1), text, drifts=False),
        ]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        settings = self.settings(params)
        implicit = Allocation(_FLOAT_BYTES * settings["n_factors"] * shape.items, "item factors")
        if settings["cache_ratings"]:
            buffers = Allocation(4 * shape.ratings + 28 * shape.users, "the cached ratings")
        else:
            # Each user leaks a buffer for the longest list so far. Only its first page is touched.
            each = min(mmap.PAGESIZE, 4 * (shape.largest_user_degree or shape.items) + 16)
            buffers = Allocation(each * shape.users, f"a buffer for each of {shape.users:,} users")
        return [*super().allocations(params, shape), implicit, buffers]

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        surprise_epochs.time_svdpp(
            lambda factors: self.endless(job.params, n_factors=factors),
            self.steps(job.params),
            data.trainset,
            meter,
            job.options["seconds"],
        )


def _pair_terms(side: str, shape: Shape, matrices: int) -> list[Term]:
    compared = getattr(shape, side)
    pairs = shape.item_degree_squares if side == "users" else shape.user_degree_squares
    filling = f"filling {matrices} matrices of {compared:,} x {compared:,} {side}"
    return [
        Term("pairs", pairs, f"comparing {side} over {pairs:,.0f} pairs of ratings", drifts=False),
        Term("cells", compared**2, filling, drifts=False),
        Term("pages", _FLOAT_BYTES * matrices * compared**2, filling, drifts=False),
    ]


def _mean_terms(side: str, shape: Shape) -> list[Term]:
    text = f"averaging the ratings of {getattr(shape, side):,} {side}"
    return [
        Term("mean_ratings", shape.ratings, text),
        Term("mean_entities", getattr(shape, side), text, drifts=False),
    ]


def _matrices(side: str, shape: Shape, matrices: int) -> Allocation:
    compared = getattr(shape, side)
    text = f"{matrices} matrices of {compared:,} x {compared:,} {side}"
    return Allocation(_FLOAT_BYTES * matrices * compared**2, text)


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
        now = _MATRICES[self.similarity(params)]
        cheaper = [
            {"sim_options.name": name} for name in ("cosine", "msd") if _MATRICES[name] < now
        ]
        return [other_side, *cheaper, *({**other_side, **each} for each in cheaper)]

    def distance(self, measured: Params, wanted: Params) -> float | None:
        distance = super().distance(measured, wanted)
        if distance is None:
            return None
        # The other side has other list lengths and another order in memory: a factor of several.
        other_side = 4.0 * (self.side(measured) != self.side(wanted))
        return distance + other_side + 1.5 * (self.similarity(measured) != self.similarity(wanted))

    def sampled_side(self, params: Params) -> str:
        return "items" if self.side(params) == "users" else "users"

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        side = self.side(params)
        return [
            *_pair_terms(side, shape, _MATRICES[self.similarity(params)]),
            *(super().fit_terms(params, shape) if self.has_baselines(params) else []),
            *(_mean_terms(side, shape) if self.has_means() else []),
        ]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        matrices = _matrices(self.side(params), shape, _MATRICES[self.similarity(params)])
        averages = self.has_baselines(params) or self.class_name == "KNNWithZScore"
        # The copies of the ratings are gone before the matrices are made.
        return [max(matrices, _mean_allocation(shape)) if averages else matrices]

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return _matrices(self.side(params), shape, 1).size_bytes

    def slice_bytes(self, params: Params, sample: Shape) -> float:
        return _mean_allocation(sample).size_bytes

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        params, trainset = job.params, data.trainset
        side, similarity = self.side(params), self.similarity(params)
        x_lists, y_lists = surprise_pairs.sides(trainset, side)
        if self.has_baselines(params):
            self.time_baselines(params, trainset, meter, seconds=0)
        if self.has_means():
            by_users = changed(params, {"sim_options.user_based": True})
            surprise_epochs.time_means(lambda: self.build(by_users), x_lists, meter)
        kernel = surprise_pairs.similarity_kernel(similarity, len(y_lists))
        width = getattr(job.table, side)
        surprise_pairs.time_pairs(kernel, _MATRICES[similarity], width, y_lists, job, meter)
        if similarity == "cosine" and trainset.rating_scale[0] <= 0 <= trainset.rating_scale[1]:
            meter.record("suspect", 1)

    def vet(self, job: Any, data: surprise_loading.Loaded) -> None:
        support = self.settings(job.params)["sim_options.min_support"]
        x_lists, y_lists = surprise_pairs.sides(data.trainset, self.side(job.params))
        surprise_pairs.provoke_cosine(x_lists, y_lists, support, job.options["seconds"])


class SlopeOne(Surprise):
    """Time U + n², memory 16n²."""

    def fit_terms(self, params: Params, shape: Shape) -> list[Term]:
        return [*_pair_terms("items", shape, 2), *_mean_terms("users", shape)]

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        return [_matrices("items", shape, 2), Allocation(40 * shape.users, "the users' means")]

    def slice_bytes(self, params: Params, sample: Shape) -> float:
        return 0.0

    def time_slices(self, job: Any, data: surprise_loading.Loaded, meter: Meter) -> None:
        import surprise

        by_user = data.trainset.ur
        surprise_epochs.time_means(lambda: surprise.KNNWithMeans(verbose=False), by_user, meter)
        kernel = surprise_pairs.slope_kernel()
        surprise_pairs.time_pairs(kernel, 2, job.table.items, by_user, job, meter)


_KNN_OPTIONS = {
    "k": count(40),
    "min_k": count(1, least=0),
    "verbose": flag(True),
    "sim_options.name": Option(
        "msd", lambda name: str(name).lower() in _MATRICES, "one of " + ", ".join(_MATRICES)
    ),
    "sim_options.user_based": flag(True),
    "sim_options.min_support": count(1, least=0),
    "sim_options.shrinkage": number(100),
    **_BASELINE_OPTIONS,
}
_SVD_OPTIONS = {
    "n_factors": count(100),
    "n_epochs": count(20),
    "biased": flag(True),
    "init_mean": number(0),
    "init_std_dev": number(0.1),
    **_rates("lr", 0.005, "bu bi pu qi"),
    **_rates("reg", 0.02, "bu bi pu qi"),
    **_SEEDED,
}
_SVDPP_OPTIONS = {
    "n_factors": count(20),
    "n_epochs": count(20),
    "cache_ratings": flag(False),
    "init_mean": number(0),
    "init_std_dev": number(0.1),
    **_rates("lr", 0.007, "bu bi pu qi yj"),
    **_rates("reg", 0.02, "bu bi pu qi yj"),
    **_SEEDED,
}
_NMF_OPTIONS = {
    "n_factors": count(15),
    "n_epochs": count(50),
    "biased": flag(False),
    **dict.fromkeys(("reg_pu", "reg_qi"), number(0.06)),
    **dict.fromkeys(("reg_bu", "reg_bi"), number(0.02)),
    **dict.fromkeys(("lr_bu", "lr_bi"), number(0.005)),
    "init_low": number(0),
    "init_high": number(1),
    **_SEEDED,
}
_CLUSTER_OPTIONS = {"n_cltr_u": count(3), "n_cltr_i": count(3), "n_epochs": count(20), **_SEEDED}

ALGORITHMS = {
    algorithm.class_name: algorithm
    for algorithm in (
        Surprise("NormalPredictor", {}),
        Baselines("BaselineOnly", {**_BASELINE_OPTIONS, "verbose": flag(True)}),
        Neighbors("KNNBasic", _KNN_OPTIONS),
        Neighbors("KNNWithMeans", _KNN_OPTIONS),
        Neighbors("KNNWithZScore", _KNN_OPTIONS),
        Neighbors("KNNBaseline", _KNN_OPTIONS),
        Factors("SVD", _SVD_OPTIONS),
        SVDpp("SVDpp", _SVDPP_OPTIONS),
        Factors("NMF", _NMF_OPTIONS),
        SlopeOne("SlopeOne", {}),
        CoClustering("CoClustering", _CLUSTER_OPTIONS),
    )
}
