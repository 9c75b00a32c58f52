"""Each model's forecasts beside the real retrains, from the cache alone."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.contenders import literature_time, regress
from benchmarks.accuracy.real import real_cost
from benchmarks.accuracy.samples import Series, paper_cost
from benchmarks.accuracy.stored import stored
from whitebox_daemon.methods.paper import predict
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import MEMORY, TIME

MODELS = ("default", "paper-lr", "paper-bayes", "literature", "GBM")
CONDITIONS = ("default", "busy", "warm")
"""The default model on a rested machine, beside a memory-heavy process, and after a large one."""


@dataclass(frozen=True)
class Result:
    cell: Cell
    real: dict[str, float]
    time: Estimate | None
    memory: Estimate | None
    cost_seconds: float

    @property
    def time_error(self) -> float:
        """Signed. No forecast counts as a forecast of nothing."""
        return (self.time.expected if self.time else 0) / self.real["wall_seconds"] - 1

    @property
    def memory_error(self) -> float:
        return (self.memory.expected if self.memory else 0) / self.real["memory_bytes"] - 1


@dataclass(frozen=True)
class Scores:
    """All but the counts are fractions."""

    cells: int
    time_median: float
    time_p90: float
    memory_median: float
    memory_p90: float
    above_high: int
    held: float
    width: float
    cost_share: float
    """Of the retrain, in the median cell."""
    cost_median: float
    """Of 4 s plus 5% of the retrain."""
    cost_worst: float
    longest_seconds: float


def scores(results: Sequence[Result]) -> Scores:
    real = np.array([each.real["wall_seconds"] for each in results])
    cost = np.array([each.cost_seconds for each in results])
    low, high = np.array([(r.time.low, r.time.high) if r.time else (0, 0) for r in results]).T
    return Scores(
        len(results),
        *np.quantile([abs(each.time_error) for each in results], [0.5, 0.9]),
        *np.quantile([abs(each.memory_error) for each in results], [0.5, 0.9]),
        above_high=sum(not r.memory or r.real["memory_bytes"] > r.memory.high for r in results),
        held=np.mean((low <= real) & (real <= high)),
        width=np.median((high - low) / real),
        cost_share=np.median(cost / real),
        cost_median=np.median(cost / (4 + 0.05 * real)),
        cost_worst=max(cost / (4 + 0.05 * real)),
        longest_seconds=max(cost),
    )


def _point(value: float) -> Estimate:
    return Estimate(value, value, value)


def from_samples(cell: Cell, model: str, series: Series) -> tuple[Estimate | None, Estimate | None]:
    """Time and memory. A contender replaces the paper's line for `fit`, and keeps the others."""
    shape = series.table.shape
    cost = paper_cost(cell, model if "paper" in model else "paper-lr", shape, series.trials)
    if "paper" in model or not cost.phases:
        return cost.of(TIME), cost.of(MEMORY)
    start, load, _ = cost.phases
    before_fit = start.of(TIME).expected + load.of(TIME).expected
    done = [(s, t) for s, t in zip(series.samples, series.trials, strict=False) if not t.error]
    samples, seconds = [s for s, _ in done], [predict.seconds_of(t).fit for _, t in done]
    if model == "literature":
        term = functools.partial(literature_time, cell.algorithm)
        terms = [term(sample.shape) for sample in samples]
        fit = predict.extrapolate("paper-lr", terms, seconds, term(shape), predict.TIME_LEVEL)
        return _point(before_fit + fit.expected), None
    added = [predict.mebibytes_of(trial).fit * 2**20 for _, trial in done]
    return (
        _point(before_fit + regress(model, samples, seconds, series.table)),
        _point(load.of(MEMORY).expected + regress(model, samples, added, series.table)),
    )


def series_of(cell: Cell, name: str = "paper") -> Series | None:
    return stored(name, cell.key, Series)


def curve_series(cell: Cell) -> Series | None:
    """The paper's samples, followed by the larger ones."""
    small, large = series_of(cell), series_of(cell, "larger")
    if not (small and large):
        return None
    return replace(small, samples=small.samples + large.samples, trials=small.trials + large.trials)


def result_of(cell: Cell, model: str, series: Series | None = None) -> Result | None:
    """None until both the retrain and the model have been measured."""
    real = real_cost(cell)
    if model not in CONDITIONS:
        series = series or series_of(cell)
        has_textbook = model != "literature" or cell.algorithm.startswith("surprise.")
        if not (real and series and has_textbook):
            return None
        return Result(cell, real, *from_samples(cell, model, series), series.cost_seconds)
    forecast = stored(model, cell.key)
    if not (real and forecast):
        return None
    costs = (forecast[name] for name in ("time_seconds", "memory_bytes"))
    return Result(
        cell, real, *(each and Estimate(**each) for each in costs), forecast["cost_seconds"]
    )


def results_of(cells: Sequence[Cell], model: str) -> list[Result]:
    return [result for cell in cells if (result := result_of(cell, model))]
