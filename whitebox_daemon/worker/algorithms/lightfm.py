"""LightFM without side features, under any of its losses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .base import Allocation, Params, choice, count, flag, number
from .matrix import copies
from .matrix_epochs import FactorModel, Train

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

_OF_FIT = ("epochs", "num_threads", "verbose")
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

    def stages(self, params: Params) -> tuple[int, ...]:
        """As WARP learns, it draws more items to find one out of order, and updates less often."""
        return (0, 1, 4, 12) if self.settings(params)["loss"].startswith("warp") else (0,)

    def model_bytes(self, params: Params, shape: Shape) -> float:
        return 12 * (self.counts(params)[1] + 1) * (shape.users + shape.items)

    def held(self, params: Params, shape: Shape) -> list[Allocation]:
        entities = shape.users + shape.items
        text = f"{self.counts(params)[1]:,} components for {entities:,} users and items"
        # Rows, weights and the shuffled order; the ranking losses also copy the matrix each epoch.
        ratings = copies(12 if self.settings(params)["loss"] == "logistic" else 20, shape)
        return [ratings, Allocation(self.model_bytes(params, shape) + 12 * entities, text)]

    def trainer(self, params: Params, matrix: Any) -> Train:
        import lightfm

        model = lightfm.LightFM(**{name: params[name] for name in params if name not in _OF_FIT})
        threads = self.settings(params)["num_threads"]
        return lambda epochs: model.fit_partial(matrix, epochs=epochs, num_threads=threads)


ALGORITHMS = {"LightFM": LightFM()}
