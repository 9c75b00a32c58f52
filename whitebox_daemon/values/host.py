"""The machine that retrains run on, and how they share it."""

from dataclasses import dataclass
from typing import Literal

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import MEMORY, Amounts

Placement = Literal["assumed", "shared", "own", "elsewhere"]


@dataclass(frozen=True)
class Host:
    """The machine of one workload.

    | Placement | The workload retrains                                             |
    |-----------|-------------------------------------------------------------------|
    | assumed   | on the shared host, unless its runs show otherwise                |
    | shared    | on the shared host, as its settings say                           |
    | own       | on a machine that no other workload uses                          |
    | elsewhere | not on the shared host, as its runs show, so this memory is moot  |
    """

    memory_bytes: int
    placement: Placement = "assumed"

    @property
    def is_shared(self) -> bool:
        return self.placement in ("assumed", "shared")


def host_limit(host: Host | None) -> int | None:
    """The memory that a retrain on this host can't pass, if that is known."""
    return host.memory_bytes if host and host.placement != "elsewhere" else None


def limits_of(quota: Amounts, host: Host | None) -> Amounts:
    """The quota, with no more memory than the host has."""
    most = host_limit(host)
    return quota if most is None else {**quota, MEMORY: min(quota.get(MEMORY, most), most)}


@dataclass(frozen=True)
class Overlap:
    """The first time that a retrain and those beside it may need more memory than the host has."""

    start_seconds: float
    others: tuple[str, ...]
    """The workloads that run then. Its own name is here if its previous run is still going."""
    memory: Estimate
    """Of them all together."""


@dataclass(frozen=True)
class PlannedRun:
    workload: str
    start_seconds: float
    end_seconds: float
    latest_end_seconds: float
    """By the upper bound of its time. Overlaps are found from this."""
    memory: Estimate
    clashes: tuple[str, ...] = ()
    """The workloads beside which it may need more memory than the host has."""


@dataclass(frozen=True)
class Load:
    """A stretch of time in which the same retrains may be running, and their memory together."""

    start_seconds: float
    end_seconds: float
    memory: Estimate


@dataclass(frozen=True)
class Timeline:
    """The coming day on the shared host."""

    start_seconds: float
    end_seconds: float
    host_memory_bytes: int
    runs: tuple[PlannedRun, ...] = ()
    """By start. The first ones may have begun already, and the last may end after the day does."""
    loads: tuple[Load, ...] = ()
    """In order. Between them the host is idle."""
    peak: Estimate | None = None
    """The most memory that retrains will use at once, on this day or a later one."""
    peak_seconds: float | None = None
    """When that is. None if the peak is that of one workload that has no schedule."""
