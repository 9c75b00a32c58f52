"""What a retrain that didn't finish says: it needed more than it got."""

from collections.abc import Sequence
from dataclasses import dataclass

from whitebox_daemon.forecasting.resources import GAUGES, Gauge
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Quota, Workload

HEADROOM = 1.25
"""Over what a killed run got. Nobody knows how much more it needed, but the advice has to move."""
_AS_MUCH = 0.95
"""A rolling window that dips by a few ratings still holds as much data."""
_AT_LIMIT = 0.9
"""A run's last reading comes a moment before its end, and a cgroup counts more than it does."""
_SUCCESSES_TO_FORGIVE = 3


def has_as_much(shape: Shape | None, run: RealRun) -> bool:
    return shape is None or run.shape is None or shape.ratings >= _AS_MUCH * run.shape.ratings


def _reached_limit(gauge: Gauge, run: RealRun, quota: Quota) -> bool:
    limit, used = gauge.limit(run.quota or quota), gauge.used(run)
    if limit is None:
        return False
    return used >= _AT_LIMIT * limit if used else run.outcome == gauge.kill_outcome


def _ran_out_of(gauge: Gauge, run: RealRun, quota: Quota) -> bool:
    if run.outcome == "killed":
        return _reached_limit(gauge, run, quota)
    return run.outcome == gauge.kill_outcome


def _least_needed(gauge: Gauge, run: RealRun, quota: Quota) -> float:
    """0 when the run tells nothing."""
    used = gauge.used(run) or 0.0
    if _ran_out_of(gauge, run, quota) and _reached_limit(gauge, run, quota):
        return max(used, (gauge.limit(run.quota or quota) or 0.0) * (1 + 1e-6))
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
        if share < _AS_MUCH and self.smaller_succeeded:
            return estimate
        least = self.least * share
        high = least * (HEADROOM if self.ran_out else estimate.high / estimate.expected)
        if self.ran_out:
            # What the model missed may not shrink with the table.
            high = max(high, HEADROOM * self.least - (before - modelled))
        low = max(estimate.low, self.least) if applies_in_full else estimate.low
        return Estimate(max(estimate.expected, least), low, max(estimate.high, high))


def standing_floors(
    gauge: Gauge,
    unfinished: Sequence[tuple[RealRun, Cost]],
    successes: Sequence[tuple[RealRun, Cost]],
    quota: Quota,
) -> list[Floor]:
    """Those that no later success, at least as costly, has answered. Each cost is the model's."""
    floors = []
    for run, cost in unfinished:
        later = [each for each in successes if each[0].finished_seconds > run.finished_seconds]
        modelled = None
        if estimate := gauge.estimate(cost):
            modelled = estimate.expected
            costs = filter(None, (gauge.estimate(cost) for _, cost in later))
            answered = any(each.expected >= _AS_MUCH * modelled for each in costs)
        else:
            answered = any(has_as_much(each.shape, run) for each, _ in later)
        if (least := _least_needed(gauge, run, quota)) and not answered:
            ran_out = _ran_out_of(gauge, run, quota)
            floors.append(Floor(run, least, ran_out, modelled, bool(later)))
    return floors


@dataclass(frozen=True)
class Bar:
    """A kill after which this quota never `fits` again on as much data."""

    run: RealRun
    gauge: Gauge


def find_bar(workload: Workload, shape: Shape, runs: Sequence[RealRun]) -> Bar | None:
    """`runs` are those of this very definition, newest first."""
    quota = workload.quota
    for index, run in enumerate(runs):
        if run.outcome in ("succeeded", "failed") or not has_as_much(shape, run):
            continue
        suspects = [gauge for gauge in GAUGES if _ran_out_of(gauge, run, quota)]
        if not suspects:
            # Killed far from any limit, perhaps by a person: finishing a few times clears it.
            later = [each for each in runs[:index] if each.outcome == "succeeded"]
            if sum(has_as_much(each.shape, run) for each in later) >= _SUCCESSES_TO_FORGIVE:
                continue
            suspects = [gauge for gauge in GAUGES if gauge.limit(run.quota or quota)][:1]
        for gauge in suspects:
            limit, limit_then = gauge.limit(quota), gauge.limit(run.quota or quota)
            if limit is not None and limit <= (limit_then or _least_needed(gauge, run, quota)):
                return Bar(run, gauge)
    return None
