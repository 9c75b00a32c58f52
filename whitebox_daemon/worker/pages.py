"""A block of touched memory, and what touching it cost."""

from __future__ import annotations

import mmap
from typing import Any

from .meter import Meter, now, resident_bytes, since

_STEPS = 4
"""The block is timed in this many parts, whose spread widens the interval."""
_MOST_BYTES = 4 << 30
"""No more than this is touched, however much the retrain needs."""


def touch(wanted_bytes: float, job: Any, meter: Meter, least_bytes: int) -> Any:
    """Record `pages`, and return as many touched zeros as the memory cap allows."""
    import numpy as np

    spare_bytes = (job.memory_cap_bytes - resident_bytes()) // 2
    block = np.zeros(int(max(min(wanted_bytes, spare_bytes, _MOST_BYTES), least_bytes, 8)) // 8)
    for step in np.array_split(block, min(_STEPS, len(block))):
        start = now()
        step[:: mmap.PAGESIZE // 8] = 0
        meter.record("pages", step.nbytes, since(start))
    return block
