"""Time and memory under one interface, so that no rule is written once for each."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.forecast import RealRun, Resource
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Quota


@dataclass(frozen=True)
class Gauge:
    name: Resource
    field: str
    """In a Cost, a Phase and a Quota alike."""
    least_field: str
    used: Callable[[RealRun], float | None]
    tried: Callable[[Trial], float]
    kill_outcome: str
    format: Callable[[float], str]
    noise: float
    """The least by which two runs of one retrain are taken to differ, as a share."""
    sigmas: float
    """From `expected` to `high`."""
    covered_runs: int
    """`high` is never under any of this many latest runs, however odd."""
    share_of_trial: float
    """A whole retrain uses at least this share of what its script used on a sample."""
    share_of_forecast: float
    """A run under this share of the trials' lower bound is far below them."""
    trusted_share: float
    """Runs under this share of that bound can't bring `high` below the trials' expected cost."""

    def estimate(self, cost: Cost) -> Estimate | None:
        estimate: Estimate | None = getattr(cost, self.field)
        return estimate

    def least(self, cost: Cost) -> float:
        return float(getattr(cost, self.least_field))

    def limit(self, quota: Quota) -> float | None:
        limit: float | None = getattr(quota, self.field)
        return limit


TIME = Gauge(
    name="time",
    field="time_seconds",
    least_field="least_seconds",
    used=attrgetter("wall_seconds"),
    tried=lambda trial: trial.wall_seconds - sum(each.waited_seconds for each in trial.measures),
    kill_outcome="timed_out",
    format=format_duration,
    noise=0.05,
    sigmas=2.0,
    covered_runs=2,
    share_of_trial=0.5,
    share_of_forecast=1 / 3,
    trusted_share=1 / 3,
)
MEMORY = Gauge(
    name="memory",
    field="memory_bytes",
    least_field="least_bytes",
    used=attrgetter("peak_bytes"),
    tried=attrgetter("peak_bytes"),
    kill_outcome="out_of_memory",
    format=format_size,
    noise=0.01,
    sigmas=3.0,
    covered_runs=5,
    share_of_trial=0.9,
    share_of_forecast=0.7,
    trusted_share=0.97,
)
GAUGES = (MEMORY, TIME)
