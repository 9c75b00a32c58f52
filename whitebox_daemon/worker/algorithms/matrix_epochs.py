"""Factor models that pass over the matrix again and again: ALS, BPR and LightFM.

The library's own epochs run on the sample, with the workload's threads. Small made-up matrices
then tell how that time divides between ratings and entities, and how it follows the factors.
"""

from __future__ import annotations

import functools
import math
import time
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Callable

from ..meter import Meter, Span
from .base import Operation, Params
from .matrix import Loaded, MatrixAlgorithm, some_users, timed

if TYPE_CHECKING:
    from whitebox_daemon.values.table import Shape

Train = Callable[[int], object]
"""Runs this many more epochs, after setting the model up if that is still to do."""

_THIN_SIDE = 500
"""The users, and the items, of the made-up matrix that has one rating for each."""
_THICK_SIDE = 120
"""The users of the made-up dense matrix, which has twice as many items."""
_THICK_DENSITY = 0.5
"""The share of its cells that hold a rating."""
_UNIT_EPOCHS = 3
_UNIT_SECONDS = 0.01
"""A made-up matrix is timed by its fastest epoch, within these two limits."""
_FEWER_FACTORS = 4
"""It is timed again with this many times fewer factors, to find what the factors cost."""
_CURVE_RATINGS = 20_000
"""About this many ratings are trained on to see how the time changes from epoch to epoch."""
_MOST_SHARE = 0.9
"""When a time is split by two noisy timings, the part split off gets at most this share."""
_CURVE_DOUBT = 0.12
"""`Operation.doubt` of late epochs, whose time is projected from those of a few users."""
_RACING_DOUBT = 0.25
"""`Operation.doubt` where threads write to the same factors: their speed varies between runs."""


def _mean(spans: list[Span]) -> Span:
    return functools.reduce(Span.plus, spans).times(1 / len(spans))


def _share(part: Span, whole: Span) -> float:
    return min(_MOST_SHARE, part.cpu_seconds / max(whole.cpu_seconds, 1e-9))


def _epochs(train: Train, most: int, seconds: float, fewest: int = 1) -> list[Span]:
    """Each call repeats some preparation, which a retrain does only once."""
    deadline = time.monotonic() + seconds
    preparing, spans = timed(lambda: train(0)), [Span()]
    while len(spans) <= min(fewest, most) or (
        len(spans) <= most and time.monotonic() + spans[-1].wall_seconds < deadline
    ):
        spent = timed(lambda: train(1))
        spans.append(spent.times(1 - _share(preparing, spent)))
    return spans[1:]


def _thin() -> Any:
    """One rating for each user and item: it costs what users and items cost by themselves."""
    from scipy import sparse

    return sparse.identity(_THIN_SIDE, "float32", "csr")


def _thick() -> Any:
    """Many ratings that fit the caches: it costs their arithmetic."""
    import numpy as np
    from scipy import sparse

    rated = np.random.default_rng(0).random((_THICK_SIDE, 2 * _THICK_SIDE)) < _THICK_DENSITY
    return sparse.csr_matrix(rated, dtype="float32")


class FactorModel(MatrixAlgorithm):
    """`repeats` names its epochs and `sizes` its factors."""

    peaks_in_setup = False
    """The peak is read after the first set-up, since a second one would overstate it."""
    reads_a_rating: float
    """In an epoch, at random places in all that `fit` holds, and one after another."""

    @abstractmethod
    def trainer(self, params: Params, matrix: Any) -> Train: ...

    def stages(self, params: Params) -> tuple[int, ...]:
        """The epochs, from 0, at which an epoch's cost is taken to change."""
        return (0,)

    def powers(self, params: Params) -> tuple[int, int]:
        """Of the factors, in an epoch's arithmetic for a rating and for an entity. 0 for none."""
        return 1, 0

    def random_reads(self, params: Params, shape: Shape) -> list[tuple[float, float]]:
        return [(self.reads_a_rating, self.held_bytes(params, shape))]

    def counts(self, params: Params) -> tuple[int, int]:
        settings = self.settings(params)
        return settings[self.repeats[0]], settings[self.sizes[0]]

    def fit(self, params: Params, data: Loaded) -> Any:
        return self.trainer(params, data.matrix)(self.counts(params)[0])

    def fit_operations(self, params: Params, shape: Shape) -> list[Operation]:
        (epochs, factors), (power, entity_power) = self.counts(params), self.powers(params)
        ratings, entities = shape.ratings, shape.users + shape.items
        text = f"{epochs:,} epochs of {factors:,} factors over {ratings:,} ratings"
        operations = [
            Operation("setup_ratings", ratings, text, drifts=False, times_a_trial=1),
            Operation("setup_factors", entities * factors, text, drifts=False),
        ]
        if entity_power:
            solving = f"solving for {entities:,} users and items {epochs:,} times"
            operation = Operation(
                "solves", epochs * entities, solving, drifts=False, times_a_trial=1
            )
            operations += _with_arithmetic(operation, factors**entity_power)
        # Solving gives each thread its own rows, while gradient steps all write to the same ones.
        racing = not entity_power and self.settings(params)["num_threads"] != 1
        stages = self.stages(params)
        # A trial runs two epochs at least. One is the slices' own, unless they time the stages.
        times = min(2, len(stages))
        for first, end in zip(stages, (*stages[1:], epochs)):
            visits = max(0, min(end, epochs) - first) * ratings
            doubt = math.hypot(_CURVE_DOUBT if first else 0.0, _RACING_DOUBT if racing else 0.0)
            operation = Operation(
                f"epoch_{first}", visits, text, times_a_trial=0 if first else times, doubt=doubt
            )
            operation = operation._replace(reads_at_random=True)
            operations += _with_arithmetic(operation, factors**power)
        return operations

    def time_slices(self, job: Any, data: Loaded, meter: Meter) -> None:
        params, seconds, shape = job.params, job.options["seconds"], job.shape
        (most, factors), (power, entity_power) = self.counts(params), self.powers(params)
        entities, stages = shape.users + shape.items, self.stages(params)
        curve_seconds = seconds / 2 if len(stages) > 1 else 0.0

        train = self.trainer(params, data.matrix)
        setup = timed(lambda: train(0))
        if self.peaks_in_setup:
            meter.record("fitted", 1)
        again = _share(timed(lambda: train(0)), setup)
        meter.record("setup_ratings", shape.ratings, setup.times(again))
        meter.record("setup_factors", entities * factors, setup.times(1 - again))
        epochs = _epochs(train, most, seconds - curve_seconds, fewest=2)
        if len(stages) == 1 and most > 2:
            # The first also touches the model's memory for the first time.
            del epochs[0]
        if not self.peaks_in_setup:
            meter.record("fitted", 1)

        if entity_power:
            each, arithmetic = self._unit(params, _thin(), entity_power)
            share = _share(each.times(entities / 2), _mean(epochs))
            for epoch in epochs:
                solves = epoch.times(share)
                _record(meter, "solves", entities, factors**entity_power, solves, arithmetic)
            epochs = [epoch.times(1 - share) for epoch in epochs]

        each, arithmetic = self._unit(params, _thick(), power)
        # The sample's extra cost over the small matrix is cache misses, whatever the factors.
        arithmetic *= _share(each.times(shape.ratings), _mean(epochs))
        if curve_seconds:
            epochs = self._projected(params, data.matrix, epochs, 2 * stages[-1], curve_seconds)
        for first, end in zip(stages, (*stages[1:], None)):
            spans = epochs[first:end]
            for span in [_mean(spans)] if curve_seconds else spans:
                _record(meter, f"epoch_{first}", shape.ratings, factors**power, span, arithmetic)

    def _unit(self, params: Params, matrix: Any, power: int) -> tuple[Span, float]:
        """An epoch's time for one rating of the matrix, and the share that follows the factors."""

        def epoch(factors: int) -> Span:
            train = self.trainer({**params, self.sizes[0]: factors}, matrix)
            train(0)
            return min(_epochs(train, _UNIT_EPOCHS, _UNIT_SECONDS))

        factors = self.counts(params)[1]
        fewer = math.ceil(factors / _FEWER_FACTORS)
        full = epoch(factors)
        saved = _share(full.minus(epoch(fewer)), full)
        share = saved / (1 - (fewer / factors) ** power) if fewer < factors else 0.0
        return full.times(1 / matrix.nnz), min(share, _MOST_SHARE)

    def _projected(
        self, params: Params, matrix: Any, epochs: list[Span], count: int, seconds: float
    ) -> list[Span]:
        """Extend the measured epochs to `count`, by how the epochs of a few users change."""
        train = self.trainer(params, some_users(matrix, 1 + matrix.nnz // _CURVE_RATINGS))
        train(0)
        curve = [span.cpu_seconds for span in _epochs(train, count, seconds)]
        curve += curve[-1:] * (count - len(curve))
        start = max(sum(curve[: len(epochs)]) / len(curve[: len(epochs)]), 1e-9)
        return epochs + [_mean(epochs).times(each / start) for each in curve[len(epochs) :]]


def _with_arithmetic(operation: Operation, work: int) -> list[Operation]:
    arithmetic = operation._replace(
        name=f"{operation.name}_arithmetic", units=operation.units * work
    )
    return [operation, arithmetic._replace(drifts=False)]


def _record(meter: Meter, name: str, units: int, work: int, span: Span, arithmetic: float) -> None:
    meter.record(name, units, span.times(1 - arithmetic))
    meter.record(f"{name}_arithmetic", units * work, span.times(arithmetic))
