"""Clocks and scales for the pieces of a trial."""

from __future__ import annotations

import json
import re
import resource
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from .cpu_limit import read_cpu_limit

_LIMIT = read_cpu_limit()
_THROTTLED_BEFORE_SECONDS = _LIMIT.throttled_seconds()
_COLD_LEEWAY = 1.5
"""Cold memory may cost a trial this many times what it did when the machine was measured."""


class Span(NamedTuple):
    """Time that has passed, on three clocks, and what the kernel did in it."""

    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    waited_seconds: float = 0.0
    system_seconds: float = 0.0
    faults: float = 0.0
    grown_bytes: float = 0.0
    """The rise of the process's peak."""

    def minus(self, other: Span) -> Span:
        return Span(*(max(0.0, mine - theirs) for mine, theirs in zip(self, other)))

    def plus(self, other: Span) -> Span:
        return Span(*(mine + theirs for mine, theirs in zip(self, other)))

    def undisturbed(self) -> Span:
        """As it would have been with no other load."""
        return Span(self.wall_seconds - self.waited_seconds, self.cpu_seconds)

    def times(self, factor: float) -> Span:
        return Span(*(seconds * factor for seconds in self))


def now() -> Span:
    # The second field is the time spent runnable without a processor, throttled or not.
    schedule = Path("/proc/self/schedstat")
    waited = int(schedule.read_text().split()[1]) / 1e9 if schedule.exists() else 0.0
    throttled = _LIMIT.throttled_seconds() - _THROTTLED_BEFORE_SECONDS
    used = resource.getrusage(resource.RUSAGE_SELF)
    kernel = used.ru_stime, used.ru_minflt, 1024 * used.ru_maxrss
    return Span(time.monotonic(), time.process_time(), waited - throttled, *kernel)


def cold_seconds(span: Span, speeds: Any) -> float:
    """The part of a span that the machine's host took to back cold memory.

    That shows as system time beyond what the same pages cost when warm.
    """
    if not (speeds and speeds.cold_byte_seconds):
        return 0.0
    warm = span.faults * speeds.fault_seconds + span.grown_bytes * speeds.warm_byte_seconds
    most = min(_COLD_LEEWAY * span.grown_bytes * speeds.cold_byte_seconds, span.cpu_seconds)
    return float(max(0.0, min(span.system_seconds - warm, most)))


def since(start: Span) -> Span:
    return now().minus(start)


def _status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def resident_bytes() -> int:
    return _status_bytes("VmRSS")


def anonymous_bytes() -> int:
    """Resident memory without the libraries' code, where the kernel tells the two apart."""
    with suppress(IndexError):
        return _status_bytes("RssAnon")
    return resident_bytes()


def reset_peak() -> None:
    """Where the kernel refuses, later peaks are too high, which is the safe side."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    """Not `ru_maxrss`, which starts at the parent's peak."""
    return _status_bytes("VmHWM")


class Meter:
    """Writes a line for each measure at once, so that a killed trial keeps what it had."""

    def __init__(self, result_file: str) -> None:
        self._path = Path(result_file)
        self._names: set[str] = set()
        self.speeds: Any = None
        """With the machine's speeds, every time is recorded as if all memory had been warm."""

    def has(self, name: str) -> bool:
        return name in self._names

    def write(self, **fields: Any) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(fields) + "\n")

    def record(
        self, name: str, units: float, span: Span | None = None, kept_bytes: float = 0.0
    ) -> None:
        self._names.add(name)
        span = span or Span()
        cold = cold_seconds(span, self.speeds)
        wall, cpu, waited = span.minus(Span(cold, cold))[:3]
        wall, waited = _LIMIT.settle(wall, cpu, waited)
        self.write(
            measure={
                "name": name,
                "units": units,
                "wall_seconds": wall,
                "cpu_seconds": cpu,
                "waited_seconds": waited,
                "kept_bytes": kept_bytes,
                "peak_bytes": peak_bytes(),
            }
        )

    def record_start(self, launched: float) -> None:
        self.record("start", 1, since(Span(launched)), resident_bytes())

    @contextmanager
    def measuring(self, name: str, units: float = 1.0) -> Iterator[None]:
        resident, start = resident_bytes(), now()
        yield
        self.record(name, units, since(start), resident_bytes() - resident)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Note the moment at which the interpreter begins to exit."""
        yield
        self.write(ended=time.monotonic())
