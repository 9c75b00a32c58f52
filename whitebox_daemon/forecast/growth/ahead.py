"""The cost from now on, and the dates on which it crosses the quotas."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.future_shape import Growth, ShapeRange
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.breach import Breach, Outlook
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.forecast import CurvePoint
from whitebox_daemon.values.resources import LIMITED, Resource

_DOUBLINGS = 6
"""Points of the projection after today's."""
_REFINEMENTS = 2
"""Costs curve, so this many more points are taken where a straight line crosses the quota."""
_SHOWN_PAST_BREACH = 2.0
"""A plot reaches this many times as far ahead as the last breach."""


class Ahead(NamedTuple):
    """The fields of a Forecast that look past its retrain."""

    outlook: Outlook
    breaches: tuple[Breach, ...] = ()
    breach_within_horizon: bool = False
    projection: tuple[CurvePoint, ...] = ()


def look_ahead(model: CorrectedModel, growth: Growth | None, next_run: float | None) -> Ahead:
    """`breaches` are of the quotas that hold today, soonest first."""
    limits, today = model.workload.limits, model.cost(model.shape)
    passed = tuple(r for r in LIMITED if r in limits and _is_past(today, r, limits[r]))
    if growth is None or growth.is_flat:
        return Ahead(Outlook("flat" if growth else "unknown", passed=passed))

    now = growth.now
    times = [now, *(now + growth.reach_seconds / 2**n for n in reversed(range(_DOUBLINGS)))]
    # With the next run among them, its verdict and the date can't disagree.
    steps = sorted({*times, min(max(next_run or now, now), times[-1])})
    point_at = functools.cache(lambda when: _point(model, growth.at(when), when))

    def crossing(resource: Resource, bound: str) -> float | None:
        def amount(when: float) -> float | None:
            estimate = point_at(when).of(resource)
            return getattr(estimate, bound) if estimate else None

        return _crossing(amount, steps, limits[resource])

    breaches, possible = [], {}
    for resource in (r for r in LIMITED if r in limits and r not in passed):
        earliest, when, latest = (crossing(resource, b) for b in ("high", "expected", "low"))
        if when is not None:
            latest = latest and max(latest, when)
            breaches.append(Breach(resource, when, min(earliest or when, when), latest))
        elif earliest is not None:
            possible[resource] = earliest
    breaches.sort(key=lambda breach: breach.expected_seconds)
    horizon = now + model.workload.horizon_seconds
    return Ahead(
        Outlook("rising", times[-1], passed, possible),
        tuple(breaches),
        any(breach.expected_seconds <= horizon for breach in breaches),
        tuple(map(point_at, _worth_showing(times, breaches))),
    )


def _is_past(cost: Cost, resource: Resource, limit: float) -> bool:
    return judge(replace(cost, library_limit=None), {resource: limit}) == "over"


def _point(model: CorrectedModel, shapes: ShapeRange, when: float) -> CurvePoint:
    """The cost model and the growth err independently, so their margins add as squares."""
    usual, slow, fast = (model.cost(shape).limited for shape in shapes)
    estimates = {}
    for resource, each in usual.items():
        if resource in slow and resource in fast:
            below = math.hypot(each.expected - each.low, each.expected - slow[resource].expected)
            above = math.hypot(each.high - each.expected, fast[resource].expected - each.expected)
            low, high = max(each.expected - below, 0.0), each.expected + above
            estimates[resource] = Estimate(each.expected, low, high)
    return CurvePoint(shapes.expected.ratings, estimates, when)


def _crossing(
    amount: Callable[[float], float | None], times: Sequence[float], limit: float
) -> float | None:
    """When `amount` first passes `limit`."""
    path: list[tuple[float, float]] = []
    for when in times:
        if (there := amount(when)) is not None:
            path.append((when, there))
            if there > limit:
                break
    else:
        return None
    for _ in range(_REFINEMENTS if len(path) > 1 else 0):
        if (there := amount(when := _interpolated(path, limit))) is not None:
            path = sorted([*path, (when, there)])
    return _interpolated(path, limit)


def _interpolated(path: Sequence[tuple[float, float]], limit: float) -> float:
    for (start, before), (end, after) in pairwise(path):
        if before <= limit < after:
            return start + (end - start) * (limit - before) / (after - before)
    return path[0][0]


def _worth_showing(times: Sequence[float], breaches: Sequence[Breach]) -> Sequence[float]:
    """Without the far future that would squeeze a near breach into a plot's corner."""
    if not breaches:
        return times
    end = times[0] + _SHOWN_PAST_BREACH * (breaches[-1].expected_seconds - times[0])
    return times[: max(sum(when <= end for when in times), 3)]
