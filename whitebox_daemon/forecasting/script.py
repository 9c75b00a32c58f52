"""The cost of the user's own script, by the laws that its trials follow."""

import functools
from collections.abc import Callable

import numpy as np

from whitebox_daemon.laws.fit import Fit
from whitebox_daemon.laws.readings import CPU, MEMORY, WALL, Resource
from whitebox_daemon.laws.terms import sizes_of
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Workload

_FEWEST_TRIALS = 3
# Nothing can train on this many ratings at no cost that a trial would notice.
_NOTICEABLE_RATINGS = 200_000


@functools.lru_cache(maxsize=128)
def _fits(table: Shape, trials: tuple[Trial, ...]) -> tuple[Fit, ...]:
    memory = Fit(MEMORY, table, trials)
    return Fit(WALL, table, trials, memory), Fit(CPU, table, trials, memory), memory


def predict(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    trials = tuple(trial for trial in evidence.trials if trial.outcome != "failed")
    killed = [trial for trial in trials if trial.outcome != "done"]
    least_seconds, least_bytes = (_least(each, killed, shape) for each in (WALL, MEMORY))
    if reason := evidence.error or _too_little(evidence.table_shape, trials, shape):
        return Cost(reason, least_seconds=least_seconds, least_bytes=least_bytes)
    wall, cpu, memory = _fits(evidence.table_shape, trials)
    fits = workload.fits
    return Cost(
        f"The script's memory {_clause(memory, shape, format_size)}, "
        f"and its time {_clause(wall, shape, lambda seconds: format_duration(seconds * fits))}.",
        time_seconds=_estimate(wall, shape, fits),
        cpu_seconds=_estimate(cpu, shape, fits) if wall.explains_kills else None,
        memory_bytes=_estimate(memory, shape, 1),
        least_seconds=least_seconds * fits,
        least_bytes=least_bytes,
    )


def _estimate(fit: Fit, shape: Shape, factor: int) -> Estimate | None:
    return fit.estimate(shape).scaled(factor) if fit.explains_kills else None


def _least(resource: Resource, killed: list[Trial], shape: Shape) -> float:
    """What a killed trial had cost so far, the whole table costs too."""
    if not killed:
        return 0.0
    within = np.all(np.array(sizes_of(each.shape for each in killed)) <= sizes_of([shape]), axis=0)
    return float(np.max(within * np.array([resource.read(each) for each in killed])))


def _too_little(table: Shape, trials: tuple[Trial, ...], shape: Shape) -> str | None:
    ratings = [trial.shape.ratings for trial in trials if trial.outcome == "done"]
    stops = [trial for trial in trials if trial.outcome != "done"]
    advice = "raise the trials' budget or memory cap"
    if stops:
        advice = f"one on {stops[-1].shape.ratings:,} ratings was stopped: {stops[-1].error}"
    if not shape.has_ids_like(table):
        return "The table's ids are no longer like the trials'."
    if len(ratings) < _FEWEST_TRIALS and table.ratings not in ratings:
        return f"Too few trials of the script finished; {advice}."
    flat = not any(fit.law for fit in _fits(table, trials))
    if flat and (max(ratings) < table.ratings / 2 or max(ratings) > _NOTICEABLE_RATINGS):
        return (
            f"The script cost the same on {min(ratings):,} ratings as on {max(ratings):,}, "
            f"so it may ignore its sample; if it doesn't, {advice}."
        )
    return None


def _clause(fit: Fit, shape: Shape, spell: Callable[[float], str]) -> str:
    if not fit.explains_kills:
        return "is unknown, since a trial that was stopped had cost more than any law foresaw"
    parts = fit.coefficients * fit.shares(sizes_of([shape]))[0]
    if parts.max() <= fit.constant:
        return f"is mostly the same on any table ({spell(fit.constant)})"
    return f"follows {fit.terms[int(parts.argmax())].name} ({spell(parts.max())})"
