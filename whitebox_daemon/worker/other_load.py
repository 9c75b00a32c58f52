"""How busy other processes, and other virtual machines, keep this machine."""

from __future__ import annotations

import os
import time
from pathlib import Path

_CALM_CORES = 0.25
"""Whitebox's own watching and the system's chores stay under this many processors."""
_TICKS_OFF = 3
"""The kernel counts in clock ticks, so a short reading can be this many too high."""
_IDLE_FIELDS = (3, 4)
_FIELDS = 8
"""Of a line of /proc/stat: idle and iowait, and all up to steal. Later ones are counted twice."""


def _busy_ticks() -> int:
    try:
        ticks = Path("/proc/stat").read_text().split()[1 : 1 + _FIELDS]
    except OSError:
        return 0
    return sum(int(each) for field, each in enumerate(ticks) if field not in _IDLE_FIELDS)


class OtherLoad:
    """Since this was made."""

    def __init__(self) -> None:
        self._ticks, self._own, self._started = _busy_ticks(), time.process_time(), time.monotonic()

    def share(self) -> float:
        """Of all processors but one, from 0 to 1. It is exactly 0 on a calm machine."""
        busy = (_busy_ticks() - self._ticks - _TICKS_OFF) / os.sysconf("SC_CLK_TCK")
        others = busy - (time.process_time() - self._own)
        cores = others / max(time.monotonic() - self._started, 1e-9)
        return min(1.0, cores / max((os.cpu_count() or 1) - 1, 1)) if cores > _CALM_CORES else 0.0
