"""Figures derived from a status, the same in the metrics and on the page."""

import statistics
from itertools import islice

from whitebox_daemon.values.cost import Verdict
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import TableStatus, WorkloadStatus

_DRIFT_RUNS = 3
"""Drift is the median of this many retrains, the fewest in which one outlier is ignored."""


def verdict(status: WorkloadStatus) -> Verdict:
    return status.forecast.verdict if status.forecast else "unknown"


def is_readable(status: TableStatus) -> bool | None:
    if status.error:
        return False
    return True if status.shape else None


def last_success(status: WorkloadStatus) -> RealRun | None:
    for run in reversed(status.real_runs):
        if run.outcome == "succeeded":
            return run
    return None


def quota_shares(status: WorkloadStatus) -> dict[Resource, float]:
    if not status.forecast:
        return {}
    cost, quota = status.forecast.cost, status.workload.quota
    shares = {}
    for resource in LIMITED:
        estimate, limit = cost.of(resource), quota.get(resource)
        amount = max(cost.at_least(resource), estimate.expected if estimate else 0)
        if limit and amount:
            shares[resource] = amount / limit
    return shares


def drift(status: WorkloadStatus) -> dict[Resource, float]:
    """Real over predicted cost, in the latest successful retrains with today's settings."""
    definition = status.forecast and status.forecast.definition
    medians = {}
    for resource in LIMITED:
        ratios = (
            real / predicted.expected
            for run in reversed(status.real_runs)
            if run.outcome == "succeeded" and run.scope.definition == definition
            if (real := run.used.get(resource)) and (predicted := run.predicted.get(resource))
            if predicted.expected
        )
        if len(latest := list(islice(ratios, _DRIFT_RUNS))) == _DRIFT_RUNS:
            medians[resource] = statistics.median(latest)
    return medians
