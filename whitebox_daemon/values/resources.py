"""What a retrain uses. Costs, quotas and runs are keyed by these, so each rule is written once.

A resource that is added here gets its quota, options, JSON fields, metrics and plots.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from whitebox_daemon.values.units import format_duration, format_size, parse_duration, parse_size

_MIB = 2**20


@dataclass(frozen=True)
class Unit:
    name: str
    """Ends the names of JSON fields and metrics."""
    example: str
    parse: Callable[[str], float]
    format: Callable[[float], str]
    digits: int | None
    """Decimals in JSON. None is a whole number."""
    round_up: Callable[[float], float]
    """To a figure that every scheduler can take as a limit."""


def _round_up(amount: float, digits: int) -> int:
    step: int = 10 ** max(len(str(math.ceil(amount))) - digits, 0)
    return math.ceil(amount / step) * step


def _round_up_seconds(seconds: float) -> float:
    step = 60 if seconds > 600 else 1
    return _round_up(seconds / step, 2) * step


SECONDS = Unit("seconds", "30m", parse_duration, format_duration, 4, _round_up_seconds)
BYTES = Unit(
    "bytes", "8GiB", parse_size, format_size, None, lambda n: _round_up(n / _MIB, 3) * _MIB
)


class Spelling(NamedTuple):
    """A limit in words, and as each scheduler takes it."""

    plain: str
    systemd: str
    slurm: str
    kubernetes: str


def _time_limit(seconds: float) -> Spelling:
    # RuntimeMaxSec= has no effect on the Type=oneshot units that retrains run as.
    return Spelling(
        f"{format_duration(seconds)} of wall time",
        f"TimeoutStartSec={seconds:.0f}",
        f"--time={math.ceil(seconds / 60)}",
        f"activeDeadlineSeconds: {seconds:.0f}",
    )


def _memory_limit(size_bytes: float) -> Spelling:
    mib = math.ceil(size_bytes / _MIB)
    return Spelling(
        f"{format_size(size_bytes)} of memory",
        f"MemoryMax={mib}M",
        f"--mem={mib}M",
        f"resources.limits.memory: {mib}Mi",
    )


@dataclass(frozen=True)
class Scatter:
    """How real runs of one retrain differ, and so how far they are believed."""

    noise: float
    """The least by which two runs are taken to differ, as a share."""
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
    high_is_safe: bool
    """Otherwise `high` ends a 90% interval, and one run in twenty passes it."""


NOISY = Scatter(0.05, 2.0, 2, 0.5, 1 / 3, 1 / 3, high_is_safe=False)
STEADY = Scatter(0.01, 3.0, 5, 0.9, 0.7, 0.97, high_is_safe=True)


@dataclass(frozen=True, kw_only=True)
class Traits:
    label: str
    unit: Unit
    scatter: Scatter
    metric: str
    """Its word in the names of metrics."""
    option: str
    """Its option of `whitebox record`."""
    limit: Callable[[float], Spelling] | None = None
    """None where it can have no quota."""
    kill_outcome: str | None = None
    """How a run ends that is killed for it."""
    least_field: str | None = None


class Resource(StrEnum):
    traits: Traits

    def __new__(cls, name: str, traits: Traits) -> Self:
        resource = str.__new__(cls, name)
        resource._value_, resource.traits = name, traits
        return resource

    TIME = (
        "time",
        Traits(
            label="wall time",
            unit=SECONDS,
            scatter=NOISY,
            metric="training",
            option="--time",
            limit=_time_limit,
            kill_outcome="timed_out",
            least_field="least_seconds",
        ),
    )
    CPU = (
        "cpu",
        Traits(label="CPU time", unit=SECONDS, scatter=NOISY, metric="cpu", option="--cpu-time"),
    )
    MEMORY = (
        "memory",
        Traits(
            label="peak memory",
            unit=BYTES,
            scatter=STEADY,
            metric="memory",
            option="--memory",
            limit=_memory_limit,
            kill_outcome="out_of_memory",
            least_field="least_bytes",
        ),
    )

    @property
    def field(self) -> str:
        """Its name in JSON, such as `time_seconds`."""
        return f"{self}_{self.traits.unit.name}"

    @property
    def least_field(self) -> str:
        """The name in JSON of its known lower bound."""
        return self.traits.least_field or f"least_{self.field}"

    def spell(self, amount: float) -> str:
        return self.traits.unit.format(amount)


TIME, CPU, MEMORY = Resource.TIME, Resource.CPU, Resource.MEMORY
LIMITED = tuple(resource for resource in Resource if resource.traits.limit)
"""Those that can have a quota."""

Amounts = Mapping[Resource, float]
"""A quota, what a run used, or lower bounds. What is unknown or unlimited is left out."""
