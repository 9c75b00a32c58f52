"""What all of Surprise's algorithms share, and the two that need no more than averages."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Mapping

from ...meter import Meter
from ..base import Algorithm, Allocation, Operation, Option, Params
from . import loading
from .epochs import ENDLESS, time_epochs, time_one_pass
from .loading import Loaded
from .walks import BOTH_WALKS, BY_USER, time_walks

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

FLOAT_BYTES = 8
_BASELINE_EPOCHS = {"als": 10, "sgd": 20}
"""Surprise's defaults."""


def setup_operations(shape: Shape) -> list[Operation]:
    entities = shape.users + shape.items
    return [
        Operation(
            "setup_ratings",
            shape.ratings,
            f"averaging {shape.ratings:,} ratings",
            times_a_trial=1,
            walks=BY_USER,
        ),
        Operation(
            "setup_entities", entities, f"setting up {entities:,} users and items", drifts=False
        ),
    ]


def epoch_operations(
    epochs: int, shape: Shape, text: str, walks: tuple[str, ...]
) -> list[Operation]:
    return [
        *setup_operations(shape),
        Operation("visits", epochs * shape.ratings, text, times_a_trial=1, walks=walks),
        Operation("epoch_entities", epochs * (shape.users + shape.items), text, drifts=False),
    ]


def mean_allocation(shape: Shape) -> Allocation:
    """The global mean is taken of a list of all ratings, which NumPy copies."""
    return Allocation(2 * FLOAT_BYTES * shape.ratings, f"two copies of {shape.ratings:,} ratings")


class Surprise(Algorithm):
    distributions = ("scikit-surprise", "numpy", "pandas", "pyarrow")
    library = "surprise"
    sliced_versions = ("1.1.5",)
    loaders = ("pandas", "surprise")
    predicts_ratings = True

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

    def operations(self, params: Params, shape: Shape) -> list[Operation]:
        return [*loading.operations(shape), *self.fit_operations(params, shape)]

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        return setup_operations(shape)

    def entity_bytes(self, shape: Shape) -> float:
        return loading.entity_bytes(shape)

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        return [mean_allocation(shape)]

    def import_libraries(self, loader: str) -> None:
        if loader == "pandas":
            import pandas  # noqa: F401
        import surprise  # noqa: F401

    def prepare(self, frame: Any) -> Loaded:
        dataset = loading.dataset_of(frame)
        return Loaded(dataset, dataset.build_full_trainset())

    def load(self, job: Any, meter: Meter) -> Loaded:
        return loading.load(job, meter)

    def fit(self, params: Params, data: Loaded) -> Any:
        return self.build(params).fit(data.trainset)

    def predict(self, model: Any, user: Any, item: Any) -> float:
        return float(model.predict(user, item).est)

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        time_one_pass(lambda: self.build(job.params), data.trainset, meter)

    def time_stalls(self, data: Loaded, meter: Meter) -> None:
        time_walks(data.trainset, meter)


class Baselines(Surprise):
    """Time e(r + m + n)."""

    repeats = ("bsl_options.n_epochs",)

    def settings(self, params: Params) -> dict[str, Any]:
        settings = super().settings(params)
        if settings["bsl_options.n_epochs"] is None:
            settings["bsl_options.n_epochs"] = _BASELINE_EPOCHS[settings["bsl_options.method"]]
        return settings

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        epochs = self.settings(params)["bsl_options.n_epochs"]
        text = f"{epochs:,} epochs of baselines over {shape.ratings:,} ratings"
        by_als = self.settings(params)["bsl_options.method"] == "als"
        return epoch_operations(epochs, shape, text, BOTH_WALKS if by_als else BY_USER)

    def allocations(self, params: Params, shape: Shape) -> list[Allocation]:
        biases = Allocation(FLOAT_BYTES * (shape.users + shape.items), "the baselines")
        return [mean_allocation(shape), biases]

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        self.time_baselines(job.params, data.trainset, meter, job.options["seconds"])
        meter.record("fitted", 1)

    def time_baselines(self, params: Params, trainset: Any, meter: Meter, seconds: float) -> None:
        import surprise

        by_als = self.settings(params)["bsl_options.method"] == "als"
        options = {**params.get("bsl_options", {}), "n_epochs": ENDLESS}
        time_epochs(
            lambda: surprise.BaselineOnly(options, verbose=False),
            trainset,
            meter,
            seconds,
            marker="all_items" if by_als else "all_ratings",
        )
