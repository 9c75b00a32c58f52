"""What trials measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from whitebox_daemon.values.neighbor_study import NeighborStudy
from whitebox_daemon.values.resources import CPU, MEMORY, TIME, Amounts, Resource
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.speeds import Load, Speeds
from whitebox_daemon.values.table import Shape

Outcome = Literal["done", "failed", "timed_out", "out_of_memory", "interrupted"]


@dataclass(frozen=True)
class Measure:
    """One piece of a trial: `units` of the cost term `name` took this time and kept this memory."""

    name: str
    units: float = 1.0
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    kept_bytes: float = 0.0
    peak_bytes: int = 0
    """The process's peak resident memory when the piece ended."""
    waited_seconds: float = 0.0
    """The part of `wall_seconds` spent waiting for a processor that other load held."""


@dataclass(frozen=True)
class Reference:
    """How a model of user and item means did on a trial's held-out ratings."""

    rmse: float
    thinness: float
    """Grows as the held-out ratings' users and items have fewer ratings to learn from."""
    doubt: float = 0.0
    """The standard error of the difference between the algorithm's RMSE and this one."""


@dataclass(frozen=True)
class Loss:
    """The RMSE on one sample's held-out ratings, before and after a change that a remedy makes."""

    name: str
    """Of a parameter, an alternative, or the side whose least active ids were dropped."""
    share: float
    """What is left of the parameter, or of the ratings."""
    before: float
    after: float


@dataclass(frozen=True)
class Cuts:
    """What was left out of a job's run, and is included in its trial's time all the same."""

    skipped_seconds: float = 0.0
    optional_seconds: float = 0.0
    """The part of it that the job may spare itself by stopping early."""
    doubt_seconds: float = 0.0
    within_passes: bool = False
    """Not only whole epochs were left out."""
    in_workers: bool = False
    claimed_bytes: float = 0.0
    """The most by which the first batches of a pass raised its process's memory."""


@dataclass(frozen=True)
class TrialStep:
    """One statement of a Python job."""

    where: str
    text: str
    seconds: float
    peak_bytes: float
    added_bytes: float
    """The most that it added to its process's memory."""
    matrix: tuple[int, int] = (0, 0)
    """The rows and columns of the dense matrix that it made, if any."""


@dataclass(frozen=True)
class Trial:
    """One fresh process on one sample. Unless it is `done`, its costs are lower bounds."""

    shape: Shape
    outcome: Outcome
    used: Amounts = field(hash=False)
    measures: tuple[Measure, ...] = ()
    error: str | None = None
    rmse: float | None = None
    """On held-out ratings, in trials that measure quality."""
    reference: Reference | None = None
    neighbors: NeighborStudy | None = None
    cuts: Cuts | None = None
    steps: tuple[TrialStep, ...] = ()
    has_epochs: bool = False
    """The job trains in epochs that a rehearsal can cut."""
    ran_on: Literal["sample", "busiest", "table"] = "sample"
    """`busiest` is a sample of the busiest users and items, and `table` makes it a rehearsal."""
    is_final: bool = False
    """It failed for a reason that no other sample would mend."""
    losses: tuple[Loss, ...] = ()
    load: Load | None = None
    """None on a calm machine, and where nobody looked."""

    @property
    def wall_seconds(self) -> float:
        return self.used[TIME]

    @property
    def cpu_seconds(self) -> float:
        return self.used[CPU]

    @property
    def peak_bytes(self) -> int:
        return round(self.used[MEMORY])

    @property
    def waited_seconds(self) -> float:
        return sum(each.waited_seconds for each in self.measures)

    @property
    def run_share(self) -> float:
        """The share of its time that was run, and not skipped."""
        return 1 - self.cuts.skipped_seconds / self.wall_seconds if self.cuts else 1.0

    def surely_used(self, resource: Resource) -> float:
        return self.used_alone(resource) * (self.run_share if resource is TIME else 1)

    def used_alone(self, resource: Resource) -> float:
        """Without the time that it waited for a processor."""
        return self.used.get(resource, 0.0) - (self.waited_seconds if resource is TIME else 0)

    @property
    def setback(self) -> str:
        """Why it isn't `done`, as a sentence."""
        ending = "failed" if self.outcome == "failed" else "was stopped"
        return f"The trial on {self.shape.ratings:,} ratings {ending}: {self.error}"

    def measured(self, name: str) -> list[Measure]:
        return [each for each in self.measures if each.name == name]


@dataclass(frozen=True)
class JobFile:
    """Code, settings or an installed library that a job read in its trials."""

    path: str
    mark: str
    """Cheap to take, and different after any write."""
    digest: str
    """Of what the file means to the job, so the same again when an edit is undone."""


@dataclass(frozen=True)
class Evidence:
    """One round of trials: all that a cost model is fitted from."""

    scope: Scope
    table_shape: Shape
    trials: tuple[Trial, ...]
    spent_seconds: float = 0.0
    error: str | None = None
    """Why the round can't give a full forecast, in one sentence."""
    quality_trials: tuple[Trial, ...] = ()
    neighbors: NeighborStudy | None = None
    """Measured for an ItemKNN workload that is over its time quota."""
    plain_verdict: bool = False
    """The round stopped early on a plain verdict, so another quota needs another round."""
    params: Mapping[str, Any] = field(default_factory=dict)
    quota: Amounts = field(default_factory=dict)
    """The workload's parameters and quota when the round ran."""
    job_files: tuple[JobFile, ...] = ()
    """A change to any of these makes the round stale."""
    unfinished: bool = False
    """A trial that the round needed was stopped, so another round may know better."""
    losses: tuple[Loss, ...] = ()
    """Measured with the RMSE, for a workload that is past a limit."""
    speeds: Speeds | None = None
    """Of the machine. Where they are known, the measures leave out the cost of cold memory."""
