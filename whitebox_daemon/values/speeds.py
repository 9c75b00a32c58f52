"""How fast the machine of the trials is at handling memory, and what other load did to that."""

import math
from bisect import bisect
from dataclasses import dataclass

_NEARBY = (1 / 4, 1 / 2, 1, 2, 4)
"""Multiples of a size."""


@dataclass(frozen=True)
class Speeds:
    """Properties of a machine, which no table or algorithm changes."""

    warm_byte_seconds: float
    """The first touch of a byte that was freed a moment ago, in the largest pages on offer."""
    fault_seconds: float
    """What each small page adds to that."""
    cold_byte_seconds: float | None
    """What a byte adds once a virtual machine has given it back to its host. None if unknown."""
    step_seconds: float
    """One step of a Python loop whose data is in the nearest cache."""
    latencies: tuple[tuple[int, float], ...]
    """Sizes in bytes, rising, each with what a read at a random place in so much memory adds."""

    @property
    def largest_bytes(self) -> int:
        return self.latencies[-1][0]

    def latency_seconds(self, size_bytes: float) -> float:
        """A mean over nearby sizes, since a process's share of the largest cache keeps changing."""
        return sum(self.measured_seconds(size_bytes * each) for each in _NEARBY) / len(_NEARBY)

    def measured_seconds(self, size_bytes: float) -> float:
        """Latency levels off, so past the largest size it rises at half of its mean pace."""
        logs = [math.log(size) for size, _ in self.latencies]
        seconds = [each for _, each in self.latencies]
        wanted = math.log(max(size_bytes, self.latencies[0][0]))
        if (above := bisect(logs, wanted)) == len(logs):
            pace = (seconds[-1] - seconds[0]) / (logs[-1] - logs[0])
            return seconds[-1] + pace / 2 * (wanted - logs[-1])
        part = (wanted - logs[above - 1]) / (logs[above] - logs[above - 1])
        return seconds[above - 1] + part * (seconds[above] - seconds[above - 1])


@dataclass(frozen=True)
class Load:
    """Other work that ran beside a trial."""

    share: float
    """How busy it kept the machine's other processors, from 0 to 1."""
    compute_factor: float = 1.0
    """How many times slower than on the calm machine a loop in the cache was."""
    memory_factor: float = 1.0
    """The same for reads that miss the cache."""
