"""A cost held against a quota."""

from whitebox_daemon.values.cost import Cost, Estimate, Verdict
from whitebox_daemon.values.workload import Quota

_WORST_FIRST: tuple[Verdict, ...] = ("over", "at_risk", "unknown", "fits", "no_quota")


def judge_resource(estimate: Estimate | None, least: float, limit: float | None) -> Verdict:
    if limit is None:
        return "no_quota"
    if least > limit or (estimate is not None and estimate.expected > limit):
        return "over"
    if estimate is None:
        return "unknown"
    return "fits" if estimate.high <= limit else "at_risk"


def judge(cost: Cost, quota: Quota) -> Verdict:
    verdicts = {
        judge_resource(cost.time_seconds, cost.least_seconds, quota.time_seconds),
        judge_resource(cost.memory_bytes, cost.least_bytes, quota.memory_bytes),
    }
    if verdicts == {"no_quota"} and cost.time_seconds is None and cost.memory_bytes is None:
        return "unknown"
    # `at_risk` says that every expected cost is inside its quota, which an unknown one may not be.
    if verdicts == {"at_risk", "unknown"}:
        return "unknown"
    return min(verdicts, key=_WORST_FIRST.index)
