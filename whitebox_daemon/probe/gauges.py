"""What a job's process holds and uses, as seen from inside it."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_OBJECT_BYTES = 64
"""About what one of Python's small objects takes."""


def resident_bytes() -> int:
    with open("/proc/self/statm", "rb", buffering=0) as file:
        return int(file.read().split()[1]) * _PAGE_BYTES


def allocated_bytes() -> int:
    """Unlike resident memory, this also grows while new data fills gaps that old data left."""
    return _malloc_meter()() + _OBJECT_BYTES * sys.getallocatedblocks()


@functools.lru_cache(maxsize=None)
def _malloc_meter() -> Callable[[], int]:
    try:
        import ctypes

        mallinfo = ctypes.CDLL(None).mallinfo2
    except (ImportError, AttributeError):
        return lambda: 0  # Only glibc has it, from 2.33.

    class Totals(ctypes.Structure):
        _fields_ = (("fields", ctypes.c_size_t * 10),)

    mallinfo.restype = Totals
    mapped, in_use = 4, 7

    def read() -> int:
        fields = mallinfo().fields
        return int(fields[mapped] + fields[in_use])

    return read


class Stopwatch:
    def __init__(self) -> None:
        self.start, self._cpu_start = time.monotonic(), _cpu_seconds()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.start

    @property
    def busy(self) -> float:
        """The mean number of processors in use so far."""
        return (_cpu_seconds() - self._cpu_start) / max(self.seconds, 1e-6)


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
