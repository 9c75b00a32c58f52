"""Figures derived from a status, the same in the metrics and on the page."""

import statistics

from whitebox_daemon.values.cost import Verdict
from whitebox_daemon.values.forecast import RealRun, Resource
from whitebox_daemon.values.status import TableStatus, WorkloadStatus

_DRIFT_RUNS = 3
"""The fewest whose median one disturbed retrain can't move."""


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


def quota_shares(status: WorkloadStatus) -> dict[str, float]:
    if not status.forecast:
        return {}
    cost, quota = status.forecast.cost, status.workload.quota
    shares = {}
    for resource, estimate, least, limit in (
        ("time", cost.time_seconds, cost.least_seconds, quota.time_seconds),
        ("memory", cost.memory_bytes, cost.least_bytes, quota.memory_bytes),
    ):
        if limit and (amount := max(least, estimate.expected if estimate else 0)):
            shares[resource] = amount / limit
    return shares


def drift(status: WorkloadStatus) -> dict[Resource, float]:
    """Real over predicted cost, in the latest successful retrains with today's settings."""
    ratios: dict[Resource, list[float]] = {"time": [], "memory": []}
    definition = status.forecast and status.forecast.definition
    times, peaks = ratios.values()
    for run in reversed(status.real_runs):
        if len(times) >= _DRIFT_RUNS <= len(peaks):
            break
        if run.outcome == "succeeded" and run.definition == definition:
            if run.wall_seconds and run.predicted_seconds and run.predicted_seconds.expected:
                times.append(run.wall_seconds / run.predicted_seconds.expected)
            if run.peak_bytes and run.predicted_bytes and run.predicted_bytes.expected:
                peaks.append(run.peak_bytes / run.predicted_bytes.expected)
    return {
        resource: statistics.median(values[:_DRIFT_RUNS])
        for resource, values in ratios.items()
        if len(values) >= _DRIFT_RUNS
    }
