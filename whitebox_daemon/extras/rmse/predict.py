"""The RMSE that the model would have on a held-out fifth of the whole table.

A sample's RMSE is off because of which users it happened to take, and because it leaves each item
fewer ratings. A cheap reference model, run on the sample and on the table, suffers both alike. What
remains is the algorithm's gap to the reference, which is close to a line in the sample's thinness.
"""

import math
from typing import NamedTuple

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Reference
from whitebox_daemon.values.workload import Workload

_NORMAL_90 = 1.645
"""Standard deviations that a 90% interval reaches to each side."""
_LONGEST_REACH = 2.0
"""The line through two samples is followed for at most this many times their distance."""
_LINE_DOUBT = 0.5
"""The line's error, as a part of the change that it predicts."""
_THINNESS_DOUBT = 0.1
"""Where the line is flat, the RMSE may still move by this part for each unit of thinness."""
_RUN_DOUBT = 0.005
"""The part by which two fits of one algorithm differ, from their random starts and row order."""


class _Point(NamedTuple):
    ratings: int
    gap: float
    reference: Reference


def _gap_at(thinness: float, points: list[_Point]) -> tuple[float, float]:
    """The gap to the reference in a table this thin, and its standard error."""
    last = points[-1]
    distance = max(last.reference.thinness - thinness, 0.0)
    unseen = _THINNESS_DOUBT * distance * last.reference.rmse
    # A sample of nearly the same size would give a slope that is mostly noise.
    smaller = [point for point in points if point.ratings * 3 <= last.ratings] or points[:-1]
    if not smaller or smaller[-1].reference.thinness <= last.reference.thinness:
        return last.gap, math.hypot(last.reference.doubt, 3 * unseen)
    before = smaller[-1]
    reach = min(distance / (before.reference.thinness - last.reference.thinness), _LONGEST_REACH)
    change = reach * (last.gap - before.gap)
    noise = math.hypot((1 + reach) * last.reference.doubt, reach * before.reference.doubt)
    return last.gap + change, math.hypot(noise, _LINE_DOUBT * change, unseen)


def predict_rmse(workload: Workload, shape: Shape, evidence: Evidence | None) -> Estimate | None:
    """With a 90% interval, for the table as the trials saw it: growth moves an RMSE very little.

    None without hold-out trials for these very parameters, any of which may change the error.
    """
    if evidence is None or not workload.predict_rmse or evidence.params != workload.params:
        return None
    trials = [trial for trial in evidence.quality_trials if trial.reference]
    points = [
        _Point(trial.shape.ratings, trial.rmse - trial.reference.rmse, trial.reference)
        for trial in trials
        if trial.rmse is not None and trial.reference
    ]
    if not points:
        return None
    largest = max(trials, key=lambda trial: trial.shape.ratings)
    table = largest.reference
    only_samples = largest.rmse is not None and largest.shape.ratings < evidence.table_shape.ratings
    if table is None or only_samples:
        return None
    gap, doubt = _gap_at(table.thinness, points)
    split_doubt = table.rmse / math.sqrt(largest.shape.ratings / 5)
    doubt = math.hypot(doubt, split_doubt, _RUN_DOUBT * table.rmse)
    expected = max(table.rmse + gap, 0.0)
    return Estimate(
        expected, max(expected - _NORMAL_90 * doubt, 0.0), expected + _NORMAL_90 * doubt
    )
