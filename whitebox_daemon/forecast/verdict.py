"""Every rule that sets a verdict. The first rule that applies decides.

The rules that give `over` come before the doubts, so that no doubt can end an `over`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from whitebox_daemon.values.cost import Cost, Estimate, Verdict
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Host, Overlap, host_limit
from whitebox_daemon.values.resources import LIMITED, MEMORY, Amounts, Resource


@dataclass(frozen=True)
class Case:
    """The evidence on one retrain."""

    cost: Cost
    """From the trials, corrected by the real runs."""
    quota: Amounts
    account: str = ""
    """Where that cost goes and how real runs moved it, or why it isn't known."""
    kill: str | None = None
    """A sentence on a killed retrain that still stands against this quota."""
    doubt: str | None = None
    """A sentence on why the cost may not be that of today's table, code or settings."""
    host: Host | None = None

    def likely(self, resource: Resource) -> float:
        """A lower bound comes from an allocation, a killed trial or an unfinished real run."""
        estimate, is_ceiling = self.cost.of(resource), resource in self.cost.ceilings
        likely = (estimate.low if is_ceiling else estimate.expected) if estimate else 0
        return max(self.cost.at_least(resource), likely)

    def limited(self) -> Iterator[tuple[Estimate | None, float, float]]:
        """The estimate, the known lower bound and the limit of each resource that has a limit."""
        for resource in LIMITED:
            if (limit := self.quota.get(resource)) is not None:
                yield self.cost.of(resource), self.cost.at_least(resource), limit


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    cause: str = ""


def _because(verdict: Verdict, *sentences: str | None, cause: str | None = None) -> Decision:
    return Decision(verdict, " ".join(filter(None, sentences)), cause or "")


def _for_the_host(verdict: Verdict, case: Case, need: str) -> Decision:
    assert case.host
    cause = f"{need} of memory, and its host has {MEMORY.spell(case.host.memory_bytes)}."
    # A forecast that is decided again has its earlier reason for an account.
    return _because(
        verdict, cause, case.account.removeprefix(cause).lstrip(), case.doubt, cause=cause
    )


def _past_a_limit_of_the_library(case: Case) -> Decision | None:
    limit = case.cost.library_limit
    return _because("over", limit, case.doubt, cause=limit) if limit else None


def _past_the_host(case: Case) -> Decision | None:
    need, most = case.likely(MEMORY), host_limit(case.host)
    if most is None or need <= most:
        return None
    estimate = case.cost.of(MEMORY)
    about = "about" if estimate and estimate.expected == need else "at least"
    return _for_the_host("over", case, f"It needs {about} {MEMORY.spell(need)}")


def _past_a_quota(case: Case) -> Decision | None:
    passed = any(case.likely(resource) > limit for resource, limit in case.quota.items())
    return _because("over", case.account, case.doubt) if passed else None


def _in_doubt(case: Case) -> Decision | None:
    return _because("unknown", case.doubt, cause=case.doubt) if case.doubt else None


def _not_predicted(case: Case) -> Decision | None:
    all_needed = all(estimate for estimate, _, _ in case.limited())
    return None if case.cost.is_predicted and all_needed else _because("unknown", case.account)


def _upper_bound_past_the_host(case: Case) -> Decision | None:
    estimate, most = case.cost.of(MEMORY), host_limit(case.host)
    if estimate is None or most is None or estimate.high <= most:
        return None
    return _for_the_host("at_risk", case, f"It may need up to {MEMORY.spell(estimate.high)}")


def _without_a_quota(case: Case) -> Decision | None:
    return None if any(case.limited()) else _because("no_quota", case.account)


def _killed_under_this_quota(case: Case) -> Decision | None:
    return _because("at_risk", case.account, case.kill, cause=case.kill) if case.kill else None


def _upper_bound_past_a_quota(case: Case) -> Decision | None:
    passed = any(estimate and estimate.high > limit for estimate, _, limit in case.limited())
    return _because("at_risk", case.account) if passed else None


def _upper_bound_unsafe(case: Case) -> Decision | None:
    unsafe = case.cost.unsafe
    return _because("at_risk", case.account, unsafe, cause=unsafe) if unsafe else None


RULES: tuple[Callable[[Case], Decision | None], ...] = (
    _past_a_limit_of_the_library,
    _past_the_host,
    _past_a_quota,
    _in_doubt,
    _not_predicted,
    _upper_bound_past_the_host,
    _without_a_quota,
    _killed_under_this_quota,
    _upper_bound_past_a_quota,
    _upper_bound_unsafe,
)


def decide(case: Case) -> Decision:
    decisions = filter(None, (rule(case) for rule in RULES))
    return next(decisions, _because("fits", case.account))


def judge(cost: Cost, quota: Amounts) -> Verdict:
    """For a cost that no kill and no doubt stands against, such as a remedy's."""
    return decide(Case(cost, quota)).verdict


def doubted(forecast: Forecast, doubt: str | None) -> Forecast:
    """A forecast decided again, with a doubt that arose after it was made."""
    if doubt is None:
        return forecast
    case = Case(forecast.cost, forecast.quota, forecast.reason, doubt=doubt, host=forecast.host)
    return replace(forecast, **decide(case)._asdict())


def overlapped(forecast: Forecast, overlap: Overlap, sentence: str) -> Forecast:
    """An overlap puts a retrain at risk. It never blocks one, since either of them could move."""
    if forecast.verdict in ("over", "unknown"):
        return replace(forecast, overlap=overlap, reason=f"{forecast.reason} {sentence}")
    reason = f"{sentence} {forecast.reason}"
    return replace(forecast, overlap=overlap, verdict="at_risk", reason=reason, cause=sentence)
