"""The upper bound for a table that has grown since its trials.

A cost that was too small to see then, or lay under a higher peak, may have grown faster than any
law that was fitted.
"""

from dataclasses import replace

import numpy as np

from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.terms import Array, Sizes, sizes_of
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape

# A peak that rose by less than this share over all the trials didn't show what it follows.
_FLAT_SHARE = 0.05
_GROWTH = 1.1
# The powers of it by which each size grows: with more users, and with more items.
_POWERS = np.array([(1, 0, 1, 1, 2, 1, 0), (0, 1, 1, 2, 1, 0, 1)])


def growth_doubt(fit: Fit, table: Shape) -> float:
    """By what share of the cost a plausible law outgrows the chosen one as the table grows 10%."""
    sizes = np.array(sizes_of([table]))
    today, *grown = fit.shares(Sizes(*np.hstack([sizes, sizes * _GROWTH**_POWERS.T])))
    return max(
        float(
            np.max(fit.rivals(each) / fit.rivals(today)) - fit.expected(each) / fit.expected(today)
        )
        for each in grown
    )


def estimate_after_growth(fit: Fit, table: Shape, shape: Shape) -> Estimate:
    """`table` is as the trials found it. For a `shape` that is no larger, this is the fit's own."""
    then, now = fit.estimate(table), fit.estimate(shape)
    growth = fit.shares(sizes_of([shape]))[0]
    common = np.array([not term.rare for term in fit.terms])
    # Any term may have made up the doubt that was left.
    unseen = now.expected + np.minimum(fit.ceilings, then.high - then.expected) * growth
    if fit.readings.is_peak:
        bounds = np.maximum(unseen, _under_the_peak(fit, then, growth) * common)
    else:
        bounds = unseen * common
    # What no sample changed may still follow the table, as when the job reads a second export.
    more_ratings = max(shape.ratings / table.ratings - 1, 0)
    high = now.high + fit.constant * more_ratings
    grown = np.minimum(bounds, now.high * growth)[growth > 1]
    return replace(now, high=float(np.max(grown, initial=high)))


def _under_the_peak(fit: Fit, then: Estimate, growth: Array) -> Array:
    """For each term, the most that a step could need now which never set a trial's peak."""
    rise = float(fit.costs.max()) - fit.start
    base = 0.0 if rise < max(fit.readings.slack, _FLAT_SHARE * fit.start) else fit.start
    room = (fit.costs + fit.noise - base)[:, None] / np.maximum(fit.tried, 1e-30)
    peaks: Array = base + np.minimum(room.min(axis=0), then.high - base) * growth
    return peaks
