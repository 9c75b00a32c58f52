"""Whether to run a job on the whole table, and the cost that follows from having done so."""

import math
from dataclasses import replace

import numpy as np

from whitebox_daemon.methods.script.laws.after_growth import estimate_after_growth
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import TIME, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Cuts, Trial

_CHEAP_SECONDS, _CHEAP_SHARE = 150.0, 0.25
"""A rehearsal this short, or this share of the retrain, comes before further samples, whose laws
would seldom be tight enough to spare it.
"""
_BUDGET_SHARE = 0.7
"""Of the budget that is left, what a rehearsal may be expected to take."""
_TIGHT_MEMORY, _TIGHT_TIME = 1.12, 1.5
"""Laws whose upper bounds are within these factors of their lower ones need no rehearsal."""
_SURELY_PAST = 5
"""A law may be this many times too high, where the job keeps only its top users or items."""

_Z_90 = 1.645
_NIGHT_SIGMA = 0.12
"""Between two runs of a job, whose memory and files may be cold in one and warm in the other."""
_BUSY_SIGMA = 0.5
"""The error in the time that is taken off for other load, as a share of it."""
_PEAK_SHARE, _PEAK_BYTES = 0.03, 6 << 20
"""By how much two runs' peaks differ, through the allocator's timing and the job's random draws."""
_CUT_SHARE = 0.05
"""By how much the heap may creep over the passes that were skipped."""
_CLAIMED_SHARE = 0.75
"""Or this share of what the first batches claimed, since large ones fragment the heap."""
_WORKERS_SHARE = 0.08
"""For workers whose peaks fall together more often in a long run than in a short one."""


def is_cheap(spent: Fit, time: Fit, memory: Fit, cap_bytes: int, seconds_left: float) -> bool:
    """Whether to rehearse now, and draw no more samples."""
    # On the low side: steps that level off, such as a top-N, look steep on small samples.
    seconds = math.sqrt(_on_table(spent) * spent.spread(np.ones(len(spent.terms)))[0])
    retrain_seconds = _on_table(time)
    most = min(max(_CHEAP_SECONDS, _CHEAP_SHARE * retrain_seconds), _BUDGET_SHARE * seconds_left)
    # Once samples show memory rising, another says more than a rehearsal that passes the cap.
    is_rising = memory.costs.max() - memory.start > memory.readings.slack
    feared = memory.rivals(np.ones(len(memory.terms))).max() if is_rising else 0
    return seconds <= most and max(_on_table(memory), feared) <= cap_bytes


def is_needed(
    spent: Fit, time: Estimate | None, memory: Estimate | None, cap_bytes: int, seconds_left: float
) -> bool:
    """After all the samples: whether their laws are too unsure, and a rehearsal can finish."""
    if _on_table(spent) > _BUDGET_SHARE * seconds_left or (
        memory and memory.low > _SURELY_PAST * cap_bytes
    ):
        return False
    if not (time and memory) or memory.high > cap_bytes:
        return True
    return memory.high > _TIGHT_MEMORY * memory.low or time.high > _TIGHT_TIME * time.low


def _on_table(fit: Fit) -> float:
    return float(fit.expected(np.ones(len(fit.terms))))


def rehearsed(resource: Resource, whole: Trial, fit: Fit, shape: Shape) -> Estimate:
    """The rehearsal gives the cost, and the law only how that changes with the table."""
    measured = _peak(whole, fit) if fit.readings.is_peak else _time(resource, whole, fit)
    if shape == whole.shape:
        return measured
    then, now = fit.estimate(whole.shape), estimate_after_growth(fit, whole.shape, shape)
    ratio = (
        now.expected / then.expected if len(fit.costs) > 1 else shape.ratings / whole.shape.ratings
    )
    expected = measured.expected * ratio
    low, high = measured.low * now.low / then.low, measured.high * now.high / then.high
    return Estimate(expected, min(low, measured.low * ratio), max(high, measured.high * ratio))


def _peak(whole: Trial, fit: Fit) -> Estimate:
    peak, cuts = fit.readings.read(whole), whole.cuts
    doubt = _PEAK_SHARE * peak + _PEAK_BYTES
    creep = max(_CUT_SHARE * peak, _CLAIMED_SHARE * cuts.claimed_bytes) if cuts else 0
    workers = _WORKERS_SHARE * peak if cuts and cuts.in_workers else 0
    return Estimate(peak, max(peak - doubt, 0), peak + doubt + creep + workers)


def _time(resource: Resource, whole: Trial, fit: Fit) -> Estimate:
    seconds, cuts = fit.readings.read(whole), whole.cuts or Cuts()
    busy = _BUSY_SIGMA * whole.waited_seconds if resource is TIME else 0
    sigma = math.hypot(_NIGHT_SIGMA, math.hypot(cuts.doubt_seconds, busy) / whole.wall_seconds)
    estimate = Estimate(1, math.exp(-_Z_90 * sigma), math.exp(_Z_90 * sigma)).scaled(seconds)
    return with_early_stop(estimate, whole)


def with_early_stop(estimate: Estimate, trial: Trial) -> Estimate:
    """A loop that can stop early was charged all of its stated epochs."""
    optional = trial.cuts.optional_seconds / trial.wall_seconds if trial.cuts else 0
    return replace(estimate, low=estimate.low * (1 - optional))
