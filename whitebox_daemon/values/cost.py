"""The predicted cost of one retrain."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from whitebox_daemon.values.resources import LIMITED, Amounts, Resource

Verdict = Literal["fits", "at_risk", "over", "unknown", "no_quota"]


@dataclass(frozen=True)
class Estimate:
    """For times, `low` to `high` is a 90% interval. For memory, `high` is a safe limit."""

    expected: float
    low: float
    high: float

    def scaled(self, factor: float) -> Estimate:
        return Estimate(self.expected * factor, self.low * factor, self.high * factor)


Estimates = Mapping[Resource, Estimate | None]


@dataclass(frozen=True)
class Phase:
    name: str
    """start, load or fit."""
    estimates: Estimates
    """Its memory is the peak by the end of the phase."""

    def of(self, resource: Resource) -> Estimate | None:
        return self.estimates.get(resource)


@dataclass(frozen=True)
class Step(Phase):
    """A statement of a job, named by its file and line. Its memory is the peak during it."""

    text: str = ""


@dataclass(frozen=True)
class Cost:
    """Where something is unknown, `reason` says why. Otherwise it names the dominant cost."""

    reason: str
    estimates: Estimates = field(default_factory=dict)
    phases: tuple[Phase, ...] = ()
    least: Amounts = field(default_factory=dict)
    """Known lower bounds, which can make a verdict `over` where the cost itself is unknown."""
    library_limit: str | None = None
    """A sentence naming a limit of the library that the table passes, so that no quota helps."""
    unsafe: str | None = None
    """A sentence saying why `high` is no safe bound, and so can't give `fits`."""
    steps: tuple[Step, ...] = ()
    ceilings: tuple[Resource, ...] = ()
    """Those that an early stop or a filter may well bring below what is expected."""

    def of(self, resource: Resource) -> Estimate | None:
        return self.estimates.get(resource)

    def at_least(self, resource: Resource) -> float:
        return self.least.get(resource, 0.0)

    @property
    def is_predicted(self) -> bool:
        return any(self.estimates.values())

    @property
    def limited(self) -> dict[Resource, Estimate]:
        """What is predicted of the resources that can have a quota."""
        return {resource: each for resource in LIMITED if (each := self.of(resource))}

    def with_estimates(self, estimates: Estimates) -> Cost:
        return replace(self, estimates={**self.estimates, **estimates})
