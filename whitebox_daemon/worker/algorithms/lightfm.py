"""LightFM without side features, under any of its losses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .base import Allocation, Params, choice, count, flag, number
from .matrix import CSR32_BYTES, copies
from .matrix_epochs import FactorModel, Train

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

_WEIGHT_BYTES = 12
"""Three float32: the weight, its gradient sum and its momentum."""
_FEATURE_BYTES = 12
"""One user's or item's row in the identity matrix that stands in for side features."""
_RATING_BYTES = 12
"""A rating's row, its weight and its place in the shuffled order."""
_WARP_STAGES = (0, 1, 4, 12)
"""The epochs from which WARP's cost is measured anew."""
_FIT_ARGUMENTS = ("epochs", "num_threads", "verbose")
_OPTIONS = {
    "no_components": count(10),
    "loss": choice("logistic", "bpr", "warp", "warp-kos"),
    "learning_schedule": choice("adagrad", "adadelta"),
    "learning_rate": number(0.05),
    "k": count(5),
    "n": count(10),
    "rho": number(0.95),
    "epsilon": number(1e-6),
    "item_alpha": number(0.0),
    "user_alpha": number(0.0),
    "max_sampled": count(10),
    "random_state": count(None, least=0),
    "epochs": count(1),
    "num_threads": count(1),
    "verbose": flag(False),
}


class LightFM(FactorModel):
    """Time efr, memory 12f(m + n): each weight has a gradient sum and a momentum."""

    name = "lightfm.LightFM"
    library = "lightfm"
    sliced_versions = ("1.17",)
    distributions = (
        *("lightfm", "lightfm-next", "rectools-lightfm"),
        *("numpy", "pandas", "pyarrow", "scipy"),
    )
    options = _OPTIONS
    repeats = ("epochs",)
    sizes = ("no_components",)
    free = ("random_state", "verbose")
    reads_a_rating = 3
    """A rating, then its user's row of features, then the weights that the row names."""

    def stages(self, params: Params) -> tuple[int, ...]:
        """As WARP learns, it draws more items to find one out of order, and updates less often."""
        return _WARP_STAGES if self.settings(params)["loss"].startswith("warp") else (0,)

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return _WEIGHT_BYTES * (self.counts(params)[1] + 1) * (shape.users + shape.items)

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        entities = shape.users + shape.items
        text = f"{self.counts(params)[1]:,} components for {entities:,} users and items"
        # The ranking losses also copy the matrix each epoch.
        ranks = self.settings(params)["loss"] != "logistic"
        ratings = copies(_RATING_BYTES + (CSR32_BYTES if ranks else 0), shape)
        return [
            ratings,
            Allocation(self.model_bytes(params, shape) + _FEATURE_BYTES * entities, text),
        ]

    def trainer(self, params: Params, matrix: Any) -> Train:
        import lightfm

        model = lightfm.LightFM(
            **{name: params[name] for name in params if name not in _FIT_ARGUMENTS}
        )
        threads = self.settings(params)["num_threads"]
        return lambda epochs: model.fit_partial(matrix, epochs=epochs, num_threads=threads)


ALGORITHMS = {"LightFM": LightFM()}
