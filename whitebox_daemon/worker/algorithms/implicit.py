"""implicit's ALS, BPR and item-item models, on the processor."""

from __future__ import annotations

import importlib
import mmap
from typing import TYPE_CHECKING, Any

from .base import BY_COMMAND, LARGEST_INDEX, Allocation, Option, Params, choice, count, flag, number
from .matrix import (
    CSR32_BYTES,
    CSR64_BYTES,
    FLOAT32_BYTES,
    FLOAT64_BYTES,
    INDEX_BYTES,
    ItemPairs,
    Loaded,
    copies,
    largest,
)
from .matrix_epochs import FactorModel, Train

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

_CG_STEPS = 3
"""The conjugate gradient steps of each solve, which the library fixes."""
_INT64_BYTES = 8
_COO_BYTES = 2 * INDEX_BYTES + FLOAT64_BYTES
"""A neighbour as the search finds it: row, column and similarity."""
_NO_GPU = f"a GPU's cost isn't forecast, so set use_gpu=false or {BY_COMMAND}"
_THREADS = {"num_threads": count(0, least=0)}
_FACTOR_OPTIONS = {
    "factors": count(100),
    "regularization": number(0.01),
    "dtype": choice("float32", "float64"),
    "use_gpu": Option(False, lambda value: value is False, f"false; {_NO_GPU}"),
    "random_state": count(None, least=0),
    **_THREADS,
}


class _Implicit:
    library = "implicit"
    sliced_versions: tuple[str, ...] | None = ("0.7",)
    distributions: tuple[str, ...] = ("implicit", "numpy", "pandas", "pyarrow", "scipy")


class _Factors(_Implicit, FactorModel):
    module: str
    repeats = ("iterations",)
    sizes = ("factors",)
    free = ("regularization", "learning_rate", "alpha", "random_state")
    counts_in_32_bits = False

    def refusal(self, params: Params) -> str | None:
        if "use_gpu" in params or not importlib.import_module("implicit.gpu").HAS_CUDA:
            return None
        return f"{self.name} uses this host's GPU by default; {_NO_GPU}"

    def trainer(self, params: Params, matrix: Any) -> Train:
        build = getattr(importlib.import_module(self.module), self.name.partition(".")[2])
        model = build(**{**params, "use_gpu": False})

        def train(epochs: int) -> Any:
            model.iterations = epochs
            model.fit(matrix, show_progress=False)
            return model

        return train

    def factors(self, params: Params, rows: float, shape: Shape) -> Allocation:
        settings = self.settings(params)
        size = FLOAT32_BYTES if settings["dtype"] == "float32" else FLOAT64_BYTES
        text = f"{settings['factors']:,} factors for {shape.users + shape.items:,} users and items"
        return Allocation(size * settings["factors"] * rows, text)

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return self.factors(params, shape.users + shape.items, shape).size_bytes


class ALS(_Factors):
    """Time e(fr + f²(m + n)) by conjugate gradients, and e(f²r + f³(m + n)) by Cholesky."""

    name = "implicit.AlternatingLeastSquares"
    module = "implicit.als"
    reads_a_rating = 0.5
    """The user's factors. Which user comes next is known, so two such reads overlap."""
    options = {  # noqa: RUF012
        "iterations": count(15),
        "alpha": number(1.0),
        "use_cg": flag(True),
        "use_native": flag(True),
        "calculate_training_loss": flag(False),
        **_FACTOR_OPTIONS,
    }

    def powers(self, params: Params) -> tuple[int, int]:
        return (1, 2) if self.settings(params)["use_cg"] else (2, 3)

    def random_reads(self, params: Params, shape: Shape) -> list[tuple[float, float]]:
        """Each step for an item reads its users' factors again, each from another page."""
        pages_bytes = mmap.PAGESIZE * shape.item_degree_squares / shape.ratings
        again = _CG_STEPS if self.settings(params)["use_cg"] else 0
        spanned = min(pages_bytes, self.factors(params, shape.users, shape).size_bytes)
        return [*super().random_reads(params, shape), (again, spanned)]

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        settings, users, items = self.settings(params), shape.users, shape.items
        # Scaling copies float32 factors. For float64, the peak is the NaN check's byte a factor.
        rows = users + items + max(users, items) / FLOAT64_BYTES
        if settings["dtype"] == "float32":
            rows = max(2 * users, users + 2 * items)
        # The matrix is scaled by alpha and transposed, and each solve copies its values.
        each_bytes = CSR32_BYTES * (1 if settings["alpha"] == 1 else 2)
        return largest(
            [copies(each_bytes, shape), self.factors(params, rows, shape)],
            [copies(each_bytes + FLOAT32_BYTES, shape), self.factors(params, users + items, shape)],
        )


class BPR(_Factors):
    """Time efr."""

    name = "implicit.BayesianPersonalizedRanking"
    module = "implicit.bpr"
    peaks_in_setup = True
    reads_a_rating = 2
    """A rating, and then its user's factors."""
    options = {  # noqa: RUF012
        "iterations": count(100),
        "learning_rate": number(0.01),
        "verify_negative_samples": flag(True),
        **_FACTOR_OPTIONS,
    }

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        users, items = shape.users, shape.items
        with_bias = {**params, "factors": self.settings(params)["factors"] + 1}
        rows = max(2 * items, items + 2 * users)
        drawn_bytes = self.factors(with_bias, rows, shape).size_bytes
        drawn = self.factors(params, rows, shape)._replace(size_bytes=drawn_bytes)
        # Each rating's user is listed in 64 bits, then converted to 32.
        return largest(
            [copies(_INT64_BYTES + INDEX_BYTES, shape), self.factors(params, items, shape)],
            [copies(INDEX_BYTES, shape), drawn],
        )


class ItemItem(_Implicit, ItemPairs):
    neighbors = "K"
    free = ("K1", "B")

    def __init__(self, class_name: str, **options: Option) -> None:
        self.name, self.class_name = f"implicit.{class_name}", class_name
        self.options = {"K": count(20), **_THREADS, **options}
        self.weighs = class_name != "ItemItemRecommender"

    def limit_passed(self, params: Params, shape: Shape) -> str | None:
        each = self.settings(params)["K"]
        if shape.items * each <= LARGEST_INDEX:
            return super().limit_passed(params, shape)
        return (
            f"{self.name} keeps its neighbours under a 32-bit index, and {shape.items:,} items x "
            f"K = {each:,} passes its limit of {LARGEST_INDEX:,}, so it would crash."
        )

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        def lists(size_bytes: int) -> Allocation:
            return self.lists(size_bytes, params, shape)

        searching = [copies(CSR64_BYTES * (3 if self.weighs else 2), shape), lists(_COO_BYTES)]
        converting = [copies(CSR64_BYTES, shape), lists(_COO_BYTES + CSR64_BYTES)]
        return largest(searching, converting)

    def fit(self, params: Params, data: Loaded) -> Any:
        from implicit import nearest_neighbours

        model = getattr(nearest_neighbours, self.class_name)(**params)
        # The pair loop takes only float64, which the weightings produce.
        model.fit(data.matrix if self.weighs else data.matrix.astype(float), show_progress=False)
        return model


ALGORITHMS = {
    algorithm.name.partition(".")[2]: algorithm
    for algorithm in (
        ALS(),
        BPR(),
        ItemItem("ItemItemRecommender"),
        ItemItem("CosineRecommender"),
        ItemItem("TFIDFRecommender"),
        ItemItem("BM25Recommender", K1=number(1.2), B=number(0.75)),
    )
}
