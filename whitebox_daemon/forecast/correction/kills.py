"""What a retrain that didn't finish says: it needed more than it got."""

from collections.abc import Sequence
from dataclasses import dataclass

from whitebox_daemon.forecast.correction.weighing import AS_MUCH, Weighed, has_as_much
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED, MEMORY, Amounts, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload

HEADROOM = 1.25
"""Over what a killed run got. Nobody knows how much more it needed, but the advice has to move."""
_AT_LIMIT = 0.9
"""A run's last reading comes a moment before its end, and a cgroup counts more than it does."""
_FAR_UNDER = 0.5
"""A retrain that was killed under this share of a limit wasn't killed by that limit."""
_KILLERS = sorted(LIMITED, key=lambda resource: resource is not MEMORY)
"""Likeliest first, for a kill that names no cause."""


def _reached_limit(resource: Resource, run: RealRun, quota: Amounts) -> bool:
    limit, used = (run.quota or quota).get(resource), run.used.get(resource)
    if limit is None:
        return False
    return used >= _AT_LIMIT * limit if used else run.outcome == resource.traits.kill_outcome


def _ran_out_of(resource: Resource, run: RealRun, quota: Amounts) -> bool:
    if run.outcome == "killed":
        return _reached_limit(resource, run, quota)
    return run.outcome == resource.traits.kill_outcome


def _least_needed(resource: Resource, run: RealRun, quota: Amounts) -> float:
    """0 when the run tells nothing."""
    used = run.used.get(resource) or 0.0
    if _ran_out_of(resource, run, quota) and _reached_limit(resource, run, quota):
        return max(used, ((run.quota or quota).get(resource) or 0.0) * (1 + 1e-6))
    return used


@dataclass(frozen=True)
class Floor:
    run: RealRun
    least: float
    ran_out: bool
    modelled: float | None
    """The model's cost for that run."""
    smaller_succeeded: bool
    """A cheaper retrain has finished since, and knows better about cheaper ones."""

    def lift(self, estimate: Estimate, modelled: float, applies_in_full: bool) -> Estimate:
        before = self.modelled or modelled
        share = max(modelled / before, 1.0) if applies_in_full else modelled / before
        if share < AS_MUCH and self.smaller_succeeded:
            return estimate
        least = self.least * share
        high = least * (HEADROOM if self.ran_out else estimate.high / estimate.expected)
        if self.ran_out:
            # What the model missed may not shrink with the table.
            high = max(high, HEADROOM * self.least - (before - modelled))
        low = max(estimate.low, self.least) if applies_in_full else estimate.low
        return Estimate(max(estimate.expected, least), low, max(estimate.high, high))


def standing_floors(
    resource: Resource,
    unfinished: Sequence[Weighed],
    successes: Sequence[Weighed],
    quota: Amounts,
) -> list[Floor]:
    """Those that no later success, at least as costly, has answered. Each cost is the model's."""
    floors = []
    for run, cost, _ in unfinished:
        later = [each for each in successes if each.run.finished_seconds > run.finished_seconds]
        modelled = None
        if estimate := cost.of(resource):
            modelled = estimate.expected
            costs = filter(None, (each.cost.of(resource) for each in later))
            answered = any(each.expected >= AS_MUCH * modelled for each in costs)
        else:
            answered = any(has_as_much(each.run.shape, run) for each in later)
        if (least := _least_needed(resource, run, quota)) and not answered:
            ran_out = _ran_out_of(resource, run, quota)
            floors.append(Floor(run, least, ran_out, modelled, bool(later)))
    return floors


@dataclass(frozen=True)
class BarringKill:
    """A kill that keeps this quota from `fits` on as much data."""

    run: RealRun
    resource: Resource


def barring_kill(workload: Workload, shape: Shape, runs: Sequence[Weighed]) -> BarringKill | None:
    """`runs` are those of this very definition, newest first.

    A kill at the limit stands for good. One that may have been stands until a retrain finishes.
    """
    quota = workload.quota
    for index, (run, _, _) in enumerate(runs):
        if not (run.was_killed and has_as_much(shape, run)):
            continue
        answered = any(each.whole and has_as_much(each.run.shape, run) for each in runs[:index])
        at_limit = [
            r for r in _KILLERS if _ran_out_of(r, run, quota) and _reached_limit(r, run, quota)
        ]
        suspects = [] if answered else [r for r in _KILLERS if _may_have_run_out(r, run, quota)]
        for resource in at_limit or suspects[:1]:
            limit, limit_then = quota.get(resource), (run.quota or quota).get(resource)
            if limit and limit_then and limit <= limit_then:
                return BarringKill(run, resource)
    return None


def _may_have_run_out(resource: Resource, run: RealRun, quota: Amounts) -> bool:
    is_suspect = run.outcome in ("killed", resource.traits.kill_outcome) and (
        run.quota or quota
    ).get(resource)
    return bool(is_suspect) and not is_far_under(resource, run, quota)


def is_far_under(resource: Resource, run: RealRun, quota: Amounts) -> bool:
    limit, used = (run.quota or quota).get(resource), run.used.get(resource)
    return bool(limit and used and used < _FAR_UNDER * limit)
