"""The cost of the user's own script, by the laws that its trials follow."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.methods.script.laws.after_growth import estimate_after_growth
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.lower_bounds import least_used
from whitebox_daemon.methods.script.laws.readings import READINGS, Readings
from whitebox_daemon.methods.script.laws.terms import sizes_of
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.resources import CPU, LIMITED, MEMORY, TIME, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

_FEWEST_TRIALS = 3
"""Fewer finished trials show no law."""
# Nothing can train on this many ratings at no cost that a trial would notice.
_NOTICEABLE_RATINGS = 200_000
# Ids that run this many times past their count are mostly gaps.
_GAPPED = 4


@functools.lru_cache(maxsize=128)
def _fits(table: Shape, trials: tuple[Trial, ...]) -> dict[Resource, Fit]:
    """Empty when too few trials finished to show a law."""
    ratings = [trial.shape.ratings for trial in trials if trial.outcome == "done"]
    if len(ratings) < _FEWEST_TRIALS and table.ratings not in ratings:
        return {}
    memory = Fit(READINGS[MEMORY], table, trials)
    others = (each for each in READINGS if each is not MEMORY)
    return {MEMORY: memory} | {each: Fit(READINGS[each], table, trials, memory) for each in others}


def predict(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    table, repeats = evidence.table_shape, workload.fits
    trials = tuple(trial for trial in evidence.trials if trial.outcome != "failed")
    fits = _fits(table, trials)
    doubt = evidence.error or _too_little(table, trials, fits, shape)
    shape = _with_old_ids(shape, table)

    estimates: dict[Resource, Estimate | None] = {}
    least = {}
    for resource, readings in READINGS.items():
        fit, times = fits.get(resource), 1 if readings.is_peak else repeats
        estimate = None
        if fit and fit.explains_kills and not doubt:
            estimate = estimate_after_growth(fit, table, shape).scaled(times)
        estimates[resource] = estimate
        if resource in LIMITED:
            least[resource] = _least(readings, fit, trials, shape, estimate) * times
    if not estimates[TIME]:
        estimates[CPU] = None
    reason = doubt or (
        f"The script's memory {_clause(fits[MEMORY], shape, MEMORY, 1)}, and its time "
        f"{_clause(fits[TIME], shape, TIME, repeats)}."
    )
    if not estimates[MEMORY]:
        reason = _naming_gapped_ids(reason, trials, shape)
    return Cost(reason, estimates, least=least)


def _with_old_ids(shape: Shape, table: Shape) -> Shape:
    """Ids that have turned to text are no evidence that a cost by the largest id is gone."""
    user_id, item_id = shape.largest_user_id, shape.largest_item_id
    return replace(
        shape,
        largest_user_id=table.largest_user_id if user_id is None else user_id,
        largest_item_id=table.largest_item_id if item_id is None else item_id,
    )


def _least(
    readings: Readings,
    fit: Fit | None,
    trials: Sequence[Trial],
    shape: Shape,
    estimate: Estimate | None,
) -> float:
    """A law that gives no estimate, since the round is in doubt, still gives its low end."""
    if not (fit and fit.explains_kills):
        return least_used(readings, trials, shape)
    killed = [trial for trial in trials if trial.outcome != "done"]
    by_kills = least_used(readings, killed, shape, fit.law)
    return by_kills if estimate else max(by_kills, fit.estimate(shape).low)


def _too_little(
    table: Shape, trials: Sequence[Trial], fits: dict[Resource, Fit], shape: Shape
) -> str | None:
    stops = [trial for trial in trials if trial.outcome != "done"]
    if not shape.has_ids_like(table):
        return "The table's ids are no longer like the trials'."
    if fits and any(fit.law for fit in fits.values()):
        return None
    ratings = [trial.shape.ratings for trial in trials if trial.outcome == "done"]
    if fits and table.ratings / 2 <= max(ratings) <= _NOTICEABLE_RATINGS:
        return None
    if stops:
        return stops[-1].setback
    advice = "raise the trials' budget or memory cap"
    if not fits:
        return f"Too few trials of the script finished; {advice}."
    return (
        f"The script cost the same on {min(ratings):,} ratings as on {max(ratings):,}, "
        f"so it may ignore its sample; if it doesn't, {advice}."
    )


def _naming_gapped_ids(reason: str, trials: Sequence[Trial], shape: Shape) -> str:
    """Only the size of the largest id is given, since the id itself is a value of the table."""
    sides = [
        (shape.largest_user_id or 0, shape.users, "user"),
        (shape.largest_item_id or 0, shape.items, "item"),
    ]
    gapped = [side for side in sides if side[0] > _GAPPED * side[1]]
    if not gapped or all(trial.outcome != "out_of_memory" for trial in trials):
        return reason
    largest, count, side = max(gapped)
    return (
        f"{reason.rstrip('.')}; the largest {side} id is about {float(f'{largest:.2g}'):,.0f} for "
        f"{count:,} {side}s, so if the script uses ids as indices, renumber them."
    )


def _clause(fit: Fit, shape: Shape, resource: Resource, times: int) -> str:
    if not fit.explains_kills:
        return "is unknown, since a trial that was stopped had cost more than any law foresaw"
    parts = fit.coefficients * fit.shares(sizes_of([shape]))[0]
    if parts.max() <= fit.constant:
        return f"is mostly the same on any table ({resource.spell(fit.constant * times)})"
    return f"follows {fit.terms[int(parts.argmax())].name} ({resource.spell(parts.max() * times)})"
