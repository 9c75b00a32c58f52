"""The cost from now on, and the dates on which it crosses the quotas."""

from collections.abc import Sequence
from itertools import pairwise

from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.future_shape import Growth
from whitebox_daemon.values.breach import Breach
from whitebox_daemon.values.forecast import CurvePoint
from whitebox_daemon.values.resources import LIMITED, Resource

_DOUBLINGS = 6
"""Points of the projection after today's."""
_SHOWN_PAST_BREACH = 2.0
"""A plot reaches this many times as far ahead as the last breach."""

_Path = Sequence[tuple[float, float]]


def project(model: CorrectedModel, growth: Growth) -> list[CurvePoint]:
    """Now, then at distances that double up to the growth's reach."""
    distances = [0.0, *(growth.reach_seconds / 2**n for n in reversed(range(_DOUBLINGS)))]
    points = []
    for distance in distances:
        shapes = growth.at(growth.now + distance)
        cost = model.cost_over(shapes)
        points.append(CurvePoint(shapes.expected.ratings, cost.limited, growth.now + distance))
    return points


def _crossing(path: _Path, limit: float) -> float | None:
    if path[0][1] > limit:
        return path[0][0]
    for (start, before), (end, after) in pairwise(path):
        if after > limit:
            return start + (end - start) * (limit - before) / (after - before)
    return None


def _breach(
    resource: Resource, model: CorrectedModel, growth: Growth, projection: Sequence[CurvePoint]
) -> Breach | None:
    limit = model.workload.quota.get(resource)
    known = [(p.timestamp_seconds or 0.0, e) for p in projection if (e := p.of(resource))]
    if limit is None or not known or known[0][1].expected > limit:
        return None
    path = [(when, estimate.expected) for when, estimate in known]
    when = _crossing(path, limit)
    if when is None:
        return None
    # Costs curve, so one more point is taken where the straight line crosses.
    if there := model.cost(growth.shape_at(when, "expected")).of(resource):
        when = _crossing(sorted([*path, (when, there.expected)]), limit) or when
    earliest = _crossing([(then, estimate.high) for then, estimate in known], limit)
    latest = _crossing([(then, estimate.low) for then, estimate in known], limit)
    return Breach(resource, when, min(earliest or when, when), latest and max(latest, when))


def find_breaches(
    model: CorrectedModel, growth: Growth, projection: Sequence[CurvePoint]
) -> tuple[Breach, ...]:
    """Of the quotas that hold today, soonest first."""
    breaches = filter(None, (_breach(resource, model, growth, projection) for resource in LIMITED))
    return tuple(sorted(breaches, key=lambda breach: breach.expected_seconds))


def worth_showing(
    projection: Sequence[CurvePoint], breaches: Sequence[Breach], now: float
) -> tuple[CurvePoint, ...]:
    """Without the far future that would squeeze a near breach into a plot's corner."""
    if not breaches:
        return tuple(projection)
    end = now + _SHOWN_PAST_BREACH * (breaches[-1].expected_seconds - now)
    shown = sum((point.timestamp_seconds or now) <= end for point in projection)
    return tuple(projection[: max(shown, 3)])
