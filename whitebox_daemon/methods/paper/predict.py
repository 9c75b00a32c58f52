"""The paper's forecast: one line through the samples' costs, in the algorithm's complexity.

The paper covers `fit` alone. A quota covers the whole process, so start-up is averaged over the
trials and loading gets a line of its own, in the ratings.

Its intervals cover the samples' scatter, and not a wrong equation. So that `fits` rests on a safe
bound, a forecast's `high` is at least what the default model makes of the same whole fits.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from whitebox_daemon.methods.paper.equations import complexity
from whitebox_daemon.methods.paper.lines import FEWEST_POINTS, Bayesian, LeastSquares
from whitebox_daemon.methods.slices.memory import reading_peak
from whitebox_daemon.methods.slices.predict import predict as predict_by_slices
from whitebox_daemon.methods.slices.unit_costs import unit_costs
from whitebox_daemon.values.cost import Cost, Estimate, Phase
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

TIME_LEVEL = 0.9
"""The chance that a time's interval holds."""
MEMORY_LEVEL = 0.99
"""Higher, because memory's upper bound is a limit that people set."""
_MIB = 1 << 20
"""The paper's prior on the variance has no unit, so it is applied to seconds and to MiB."""


class Seconds(NamedTuple):
    start: float
    load: float
    fit: float


class Mebibytes(NamedTuple):
    started: float
    loaded: float
    fit: float
    """What the first fit added to the peak."""


def seconds_of(trial: Trial, clock: str = "wall_seconds") -> Seconds:
    """The first fit is discarded, unless the budget allowed no other. Freeing counts as loading."""
    fits = [getattr(each, clock) for each in trial.measured("fit")]
    start = sum(getattr(each, clock) for each in trial.measures if each.name in ("start", "exit"))
    load = sum(getattr(each, clock) for each in trial.measures) - start - sum(fits)
    return Seconds(start, load, fmean(fits[1:] or fits))


def mebibytes_of(trial: Trial) -> Mebibytes:
    peaks = {each.name: each.peak_bytes / _MIB for each in reversed(trial.measures)}
    return Mebibytes(peaks["start"], peaks["loaded"], peaks["fit"] - peaks["loaded"])


@functools.lru_cache(maxsize=64)
def _line(model: str, xs: tuple[float, ...], ys: tuple[float, ...]) -> LeastSquares:
    return (Bayesian if model == "paper-bayes" else LeastSquares)(xs, ys)


def _estimate(expected: float, margin: float) -> Estimate:
    """A line through noise can fall below zero, which no cost does."""
    expected = max(expected, 0.0)
    return Estimate(expected, max(expected - margin, 0.0), expected + margin)


def extrapolate(
    model: str, xs: Iterable[float], ys: Iterable[float], x: float, level: float
) -> Estimate:
    line = _line(model, tuple(xs), tuple(ys))
    return _estimate(line.expected(x), line.margin(x, level))


def _total(parts: Sequence[Estimate]) -> Estimate:
    margin = math.hypot(*(part.high - part.expected for part in parts))
    return _estimate(sum(part.expected for part in parts), margin)


def _level(values: Sequence[float]) -> Estimate:
    return Estimate(fmean(values), min(values), max(values))


def _refusal(workload: Workload, evidence: Evidence, done: Sequence[Trial]) -> str | None:
    if evidence.params != workload.params:
        return "The paper's models hold parameters constant, and the trials ran with others."
    terms = [complexity(str(workload.algorithm), workload.params, trial.shape) for trial in done]
    columns = [[trial.shape.ratings for trial in done], *zip(*terms, strict=True)]
    if len(done) >= FEWEST_POINTS and all(len(set(column)) > 1 for column in columns):
        return None
    return (
        f"The paper's line needs {FEWEST_POINTS} samples of different sizes, which this table, "
        "budget and memory cap didn't give; raise them or use the default model."
    )


def as_published(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    """With the paper's own intervals."""
    done = [trial for trial in evidence.trials if trial.outcome == "done"]
    if refusal := _refusal(workload, evidence, done):
        return Cost(refusal)
    terms_of = functools.partial(complexity, str(workload.algorithm), workload.params)
    along = functools.partial(extrapolate, workload.model)
    ratings = [float(trial.shape.ratings) for trial in done]
    time_terms, space_terms = zip(*(terms_of(trial.shape) for trial in done), strict=True)
    table = terms_of(shape)

    def times(clock: str) -> list[Estimate]:
        start, load, fit = zip(*(seconds_of(trial, clock) for trial in done), strict=True)
        return [
            _level(start),
            along(ratings, load, shape.ratings, TIME_LEVEL),
            along(time_terms, fit, table.time, TIME_LEVEL).scaled(workload.fits),
        ]

    started, loaded, added = zip(*map(mebibytes_of, done), strict=True)
    peaks = [_level(started), along(ratings, loaded, shape.ratings, MEMORY_LEVEL)]
    peaks.append(_total([peaks[-1], along(space_terms, added, table.space, MEMORY_LEVEL)]))
    wall, cpu = times("wall_seconds"), times("cpu_seconds")
    memory = [peak.scaled(_MIB) for peak in peaks]
    costs = unit_costs(evidence.trials)
    reading = reading_peak(shape, evidence.table_shape, costs)
    memory[1:] = [max(peak, reading, key=lambda each: each.expected) for peak in memory[1:]]
    phases = tuple(
        Phase(name, {TIME: wall[index], CPU: cpu[index], MEMORY: memory[index]})
        for index, name in enumerate(("start", "load", "fit"))
    )
    longest = max(range(len(wall)), key=lambda index: wall[index].expected)
    reason = (
        f"{('Starting', 'Loading', 'Fitting')[longest]} takes the longest, by the paper's line "
        f"through {len(done)} samples of up to {max(ratings):,.0f} ratings."
    )
    return Cost(reason, {TIME: _total(wall), CPU: _total(cpu), MEMORY: memory[-1]}, phases=phases)


def _with_high(own: Estimate | None, safe: Estimate | None) -> Estimate | None:
    return replace(own, high=max(own.high, safe.high)) if own and safe else None


def _made_safe[Costs: (Cost, Phase)](own: Costs, safe: Costs) -> Costs:
    return replace(own, estimates={r: _with_high(own.of(r), safe.of(r)) for r in own.estimates})


def predict(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    cost = as_published(workload, shape, evidence)
    if cost.of(MEMORY) is None:
        return cost
    safe = predict_by_slices(workload, shape, evidence)
    phases = tuple(map(_made_safe, cost.phases, safe.phases, strict=True))
    return replace(_made_safe(cost, safe), phases=phases)
