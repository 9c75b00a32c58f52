"""The cost of the user's own script, by the laws that its trials follow."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.methods.script.holder import find_holder
from whitebox_daemon.methods.script.laws.after_growth import estimate_after_growth
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.lower_bounds import least_used
from whitebox_daemon.methods.script.laws.readings import READINGS, Readings
from whitebox_daemon.methods.script.matrices import unfiltered_bytes
from whitebox_daemon.methods.script.reason import naming_gapped_ids, reason_of
from whitebox_daemon.methods.script.rehearsal import rehearsed, with_early_stop
from whitebox_daemon.methods.script.step_costs import predict_steps
from whitebox_daemon.values.cost import Cost, Estimate, Step
from whitebox_daemon.values.resources import CPU, LIMITED, MEMORY, TIME, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

_FEWEST_TRIALS = 3
"""Fewer finished trials show no law."""
# Nothing can train on this many ratings at no cost that a trial would notice.
_NOTICEABLE_RATINGS = 200_000


@functools.lru_cache(maxsize=128)
def _fits(table: Shape, trials: tuple[Trial, ...]) -> dict[Resource, Fit]:
    """Empty when too few trials finished to show a law."""
    done = [trial for trial in trials if trial.outcome == "done"]
    if len(done) < _FEWEST_TRIALS and all(trial.ran_on != "table" for trial in done):
        return {}
    memory = Fit(READINGS[MEMORY], table, trials)
    others = (each for each in READINGS if each is not MEMORY)
    return {MEMORY: memory} | {each: Fit(READINGS[each], table, trials, memory) for each in others}


def predict(workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
    table, repeats = evidence.table_shape, workload.fits
    trials = tuple(trial for trial in evidence.trials if trial.outcome != "failed")
    done = [trial for trial in trials if trial.outcome == "done"]
    largest = max(done, key=lambda trial: (trial.shape.ratings, trial.peak_bytes), default=None)
    whole = replace(largest, shape=table) if largest and largest.ran_on == "table" else None
    if whole:
        trials = tuple(done)
    fits = _fits(table, trials)
    doubt = (
        evidence.error
        or _unlike(table, shape)
        or (None if whole else _too_little(table, trials, fits))
    )
    shape = _with_old_ids(shape, table)

    estimates: dict[Resource, Estimate | None] = {}
    least = {}
    for resource, readings in READINGS.items():
        fit, times = fits.get(resource), 1 if readings.is_peak else repeats
        estimate = None
        if fit and fit.explains_kills and not doubt:
            estimate = (
                rehearsed(resource, whole, fit, shape)
                if whole
                else _by_law(fit, largest, table, shape)
            )
            estimate = estimate.scaled(times)
        estimates[resource] = estimate
        if resource in LIMITED:
            least[resource] = _least(readings, fit, trials, shape, estimate) * times
    if not estimates[TIME]:
        estimates[CPU] = None
    steps: tuple[Step, ...] = ()
    holder = None
    if largest and any(estimates.values()):
        steps = predict_steps(trials, whole or largest, table, shape, estimates)
        holder = find_holder(trials, whole or largest, shape, steps)
    reason = doubt or reason_of(fits, shape, repeats, whole or largest, steps, holder)
    if not estimates[MEMORY]:
        reason = naming_gapped_ids(reason, trials, shape)
    ceilings = (TIME,) if largest and largest.cuts and largest.cuts.optional_seconds else ()
    is_filtered = largest and largest.ran_on == "busiest"
    return Cost(
        reason,
        estimates,
        least=least,
        steps=steps,
        ceilings=tuple(LIMITED) if is_filtered else ceilings,
    )


def _by_law(fit: Fit, largest: Trial | None, table: Shape, shape: Shape) -> Estimate:
    estimate = estimate_after_growth(fit, table, shape)
    if largest and largest.ran_on == "busiest":
        return replace(estimate, low=min(estimate.low, float(fit.costs.max())))
    if largest and fit.readings.is_peak:
        return replace(estimate, high=estimate.high + unfiltered_bytes(largest, shape))
    return with_early_stop(estimate, largest) if largest else estimate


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


def _unlike(table: Shape, shape: Shape) -> str | None:
    return None if shape.has_ids_like(table) else "The table's ids are no longer like the trials'."


def _too_little(table: Shape, trials: Sequence[Trial], fits: dict[Resource, Fit]) -> str | None:
    stops = [trial for trial in trials if trial.outcome != "done"]
    if fits and any(fit.law for fit in fits.values()):
        return None
    ratings = [trial.shape.ratings for trial in trials if trial.outcome == "done"]
    if fits and (
        table.ratings / 2 <= max(ratings) <= _NOTICEABLE_RATINGS or table.ratings in ratings
    ):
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
