"""The limits to ask for, as systemd, Slurm and Kubernetes spell them."""

import math
from typing import NamedTuple

from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Quota

_MIB = 2**20


class _Spelling(NamedTuple):
    plain: str
    systemd: str
    slurm: str
    kubernetes: str


def _round_up(amount: float, digits: int) -> int:
    step: int = 10 ** max(len(str(math.ceil(amount))) - digits, 0)
    return math.ceil(amount / step) * step


def round_limits(time_seconds: float | None, memory_bytes: float | None) -> Quota:
    """Up, to figures that every scheduler can take."""
    if time_seconds is not None:
        unit = 60 if time_seconds > 600 else 1
        time_seconds = _round_up(time_seconds / unit, 2) * unit
    return Quota(time_seconds, _round_up(memory_bytes / _MIB, 3) * _MIB if memory_bytes else None)


def _memory(size_bytes: int) -> _Spelling:
    mib = math.ceil(size_bytes / _MIB)
    return _Spelling(
        f"{format_size(size_bytes)} of memory",
        f"MemoryMax={mib}M",
        f"--mem={mib}M",
        f"resources.limits.memory: {mib}Mi",
    )


def _time(seconds: float) -> _Spelling:
    # RuntimeMaxSec= has no effect on the Type=oneshot units that retrains run as.
    return _Spelling(
        f"{format_duration(seconds)} of wall time",
        f"TimeoutStartSec={seconds:.0f}",
        f"--time={math.ceil(seconds / 60)}",
        f"activeDeadlineSeconds: {seconds:.0f}",
    )


def spell_limits(limits: Quota) -> str:
    spellings = [_memory(limits.memory_bytes)] if limits.memory_bytes else []
    spellings += [_time(limits.time_seconds)] if limits.time_seconds else []
    plain, systemd, slurm, kubernetes = zip(*spellings, strict=True)
    return (
        f"Ask for {' and '.join(plain)} (systemd: {' '.join(systemd)}; "
        f"Slurm: {' '.join(slurm)}; Kubernetes: {', '.join(kubernetes)})."
    )
