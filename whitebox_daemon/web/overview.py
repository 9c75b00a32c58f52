"""What the top of the page says: the order of the workloads, their bars, and the tab's title."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whitebox_daemon.values.cost import Cost, Verdict
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.web import figures
from whitebox_daemon.web.limits import Limit, limit_of

_URGENT_FIRST: tuple[Verdict, ...] = ("over", "at_risk", "unknown", "fits", "no_quota")


class Bar(NamedTuple):
    limit: Limit
    expected_share: float
    high_share: float
    tone: Verdict


def _bar(cost: Cost, resource: Resource, limit: Limit, verdict: Verdict) -> Bar:
    estimate = cost.of(resource)
    expected = max(cost.at_least(resource), estimate.expected if estimate else 0) / limit.amount
    high = max(expected, estimate.high / limit.amount if estimate else 0)
    tone: Verdict = "at_risk" if high > 1 else "fits" if estimate else "unknown"
    return Bar(limit, expected, high, "over" if expected > 1 and verdict == "over" else tone)


def bars(status: WorkloadStatus) -> dict[Resource, Bar]:
    """Where no figure accounts for the verdict, as after a kill, no bar is green."""
    if not (forecast := status.forecast):
        return {}
    found = {
        resource: _bar(forecast.cost, resource, limit, forecast.verdict)
        for resource in LIMITED
        if (limit := limit_of(status, resource))
    }
    if forecast.verdict in ("fits", *(bar.tone for bar in found.values())):
        return found
    return {
        resource: bar._replace(tone="unknown") if bar.tone == "fits" else bar
        for resource, bar in found.items()
    }


def cause(status: WorkloadStatus) -> str:
    """What set the verdict, unless a bar against the quota shows it."""
    if not (forecast := status.forecast) or forecast.verdict in ("fits", "no_quota"):
        return ""
    is_shown = any(bar.tone == forecast.verdict != "unknown" for bar in bars(status).values())
    return forecast.cause or ("" if is_shown else forecast.reason)


def urgent_first(workloads: Iterable[WorkloadStatus]) -> list[WorkloadStatus]:
    def urgency(status: WorkloadStatus) -> tuple[int, float]:
        share = max((bar.expected_share for bar in bars(status).values()), default=0)
        return _URGENT_FIRST.index(figures.verdict(status)), -share

    return sorted(workloads, key=urgency)


def verdict_counts(workloads: Sequence[WorkloadStatus]) -> str:
    """Such as `1 over, 2 at risk, 9 fit`, or `over: nightly` for a single workload."""
    words = {verdict: verdict.replace("_", " ") for verdict in _URGENT_FIRST}
    if len(workloads) == 1:
        return f"{words[figures.verdict(workloads[0])]}: {workloads[0].workload.name}"
    counts = Counter(map(figures.verdict, workloads))
    words |= {"fits": "fits" if counts["fits"] == 1 else "fit", "no_quota": "with no quota"}
    return ", ".join(f"{counts[each]} {word}" for each, word in words.items() if counts[each])
