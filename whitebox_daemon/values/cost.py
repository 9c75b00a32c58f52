"""The predicted cost of one retrain."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["fits", "at_risk", "over", "unknown", "no_quota"]


@dataclass(frozen=True)
class Estimate:
    """For times, `low` to `high` is a 90% interval. For memory, `high` is a safe limit."""

    expected: float
    low: float
    high: float

    def scaled(self, factor: float) -> Estimate:
        return Estimate(self.expected * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Phase:
    name: str
    """start, load or fit."""
    time_seconds: Estimate | None
    cpu_seconds: Estimate | None
    memory_bytes: Estimate | None
    """The peak by the end of the phase."""


@dataclass(frozen=True)
class Cost:
    """What is unknown is None, and then `reason` says why. Otherwise it names the dominant cost."""

    reason: str
    time_seconds: Estimate | None = None
    cpu_seconds: Estimate | None = None
    memory_bytes: Estimate | None = None
    phases: tuple[Phase, ...] = ()
    least_seconds: float = 0.0
    """Known lower bounds, which can make a verdict `over` where the cost itself is unknown."""
    least_bytes: float = 0.0
    library_limit: str | None = None
    """A sentence naming a limit of the library that the table passes, so that no quota helps."""
    unsafe: str | None = None
    """A sentence saying why `high` is no safe bound, and so can't give `fits`."""

    @property
    def is_predicted(self) -> bool:
        return bool(self.time_seconds or self.memory_bytes)
