"""A cost held against a quota, with what follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from whitebox_daemon.values.breach import Breach, Outlook
from whitebox_daemon.values.cost import Cost, Estimate, Estimates, Verdict
from whitebox_daemon.values.host import Host, Overlap, host_limit, limits_of
from whitebox_daemon.values.neighbor_study import NeighborAdvice
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import Amounts, Resource
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

RunOutcome = Literal["succeeded", "failed", "killed", "out_of_memory", "timed_out"]


@dataclass(frozen=True)
class CurvePoint:
    """The model's cost for the table at another size, or at a later date."""

    ratings: int
    estimates: Estimates
    timestamp_seconds: float | None = None

    def of(self, resource: Resource) -> Estimate | None:
        return self.estimates.get(resource)


@dataclass(frozen=True)
class RealRun:
    """A real retrain. Unless it `succeeded`, its costs are lower bounds."""

    finished_seconds: float
    outcome: RunOutcome
    scope: Scope
    """Its `code` is None until trials of that version have run."""
    shape: Shape | None
    used: Amounts
    predicted: Mapping[Resource, Estimate] = field(default_factory=dict)
    """The forecast that stood when the run started."""
    params: Mapping[str, Any] | None = None
    fits: int | None = None
    """The workload's at the time, so that the run still teaches something once they change."""
    quota: Amounts | None = None
    """The one that it ran under."""
    modelled: Mapping[Resource, Estimate] = field(default_factory=dict)
    """What the trials of its day gave for it, before any correction."""
    uncounted: bool = False
    """The table had changed since its last count, so the next count gives the run's shape."""
    id: int = 0
    """Its row in the history."""

    @property
    def was_killed(self) -> bool:
        return self.outcome not in ("succeeded", "failed")


@dataclass(frozen=True)
class Inputs:
    """All that a forecast is made from."""

    workload: Workload
    shape: Shape
    evidence: Evidence | None = None
    shapes: Sequence[DatedShape] = ()
    """The table's earlier shapes."""
    real_runs: Sequence[RealRun] = ()
    exported: bool = False
    """The retrain must first export its table from a database."""
    subsets: Subsets | None = None
    """As last counted, which may be before the table took this shape."""


@dataclass(frozen=True)
class Forecast:
    timestamp_seconds: float
    definition: str
    shape: Shape | None
    """The table as last counted."""
    cost: Cost
    quota: Amounts
    verdict: Verdict
    reason: str
    next_run_seconds: float | None = None
    """With a schedule, the run that `cost` and `verdict` are for."""
    breaches: tuple[Breach, ...] = ()
    breach_within_horizon: bool = False
    outlook: Outlook = field(default_factory=Outlook)
    remedies: tuple[Remedy, ...] = ()
    size_curve: tuple[CurvePoint, ...] = ()
    """From the trials' sizes up to the table's."""
    projection: tuple[CurvePoint, ...] = ()
    """From now on, while the table grows."""
    new_ratings: int | None = None
    """Since the last successful retrain."""
    new_users: int | None = None
    retrain_due: str | None = None
    """Why a retrain is due, if it is."""
    rmse: Estimate | None = None
    energy_kwh: Estimate | None = None
    price: Estimate | None = None
    neighbors: NeighborAdvice | None = None
    """For an ItemKNN workload that is over its time quota."""
    host: Host | None = None
    overlap: Overlap | None = None
    cause: str = ""
    """The part of `reason` that set the verdict, unless the cost against the quota did."""

    @property
    def host_memory_bytes(self) -> int | None:
        """None if the retrain evidently runs elsewhere."""
        return host_limit(self.host)

    @property
    def limits(self) -> Amounts:
        """The quota, with no more memory than the host has."""
        return limits_of(self.quota, self.host)
