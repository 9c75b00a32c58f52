"""What it costs to touch memory for the first time.

On a virtual machine the host may have to back each page first, which can take forty times as long
as the kernel's own work. Memory that was freed a moment ago is spared that, and a retrain won't
find much of it, so the cost is read only after a good deal of memory has been touched.
"""

from __future__ import annotations

import mmap
from typing import Any

from .meter import Meter, now, resident_bytes, since

_STEP_BYTES = 8 << 20
"""The memory that is touched between two readings of the clock."""
_MOST_BYTES = 4 << 30
"""No more than this is touched, however much the retrain needs."""
_RECORDED_STEPS = 8
"""Only this many last steps are recorded, since the first may reuse freed memory."""


def touch(wanted_bytes: float, seconds: float, job: Any, meter: Meter, least_bytes: int = 0) -> Any:
    """Record `pages`, and return as many touched zeros as time and the memory cap allowed."""
    import numpy as np

    spare_bytes = (job.memory_cap_bytes - resident_bytes()) // 2
    block = np.zeros(int(max(min(wanted_bytes, spare_bytes, _MOST_BYTES), least_bytes, 8)) // 8)
    steps, touched, start = [], 0, now()
    while touched < len(block) and (8 * touched <= least_bytes or since(start)[0] < seconds):
        step, before = block[touched : touched + _STEP_BYTES // 8], now()
        step[:: mmap.PAGESIZE // 8] = 0
        steps.append((step.nbytes, since(before)))
        touched += len(step)
    for size_bytes, span in steps[-_RECORDED_STEPS:]:
        meter.record("pages", size_bytes, span)
    return block[:touched]
