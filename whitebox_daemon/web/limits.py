"""The limit that a cost is drawn against, in the bars and in the plots."""

from collections.abc import Sequence
from typing import NamedTuple

from whitebox_daemon.values.host import limits_of
from whitebox_daemon.values.resources import Resource
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.web.axis import Axis

_IN_VIEW = 8
"""A limit is drawn only up to this many times the largest value, or the data would look flat."""


class Limit(NamedTuple):
    name: str
    amount: float


def limit_of(status: WorkloadStatus, resource: Resource) -> Limit | None:
    """The quota or, where that is less, what the host has."""
    quota = status.workload.quota
    amount = limits_of(quota, status.forecast.host if status.forecast else None).get(resource)
    return Limit("quota" if amount == quota.get(resource) else "host", amount) if amount else None


def y_axis(
    resource: Resource, values: Sequence[float], limit: Limit | None, start: float, end: float
) -> Axis:
    most = max(values, default=0)
    if limit and (not most or limit.amount < _IN_VIEW * most):
        most = max(most, limit.amount)
    return Axis.covering(resource, [most], start, end)
