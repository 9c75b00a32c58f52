"""Whether a loop builds data, in which case leaving passes out would lower the job's peak."""

from __future__ import annotations

from .gauges import allocated_bytes, resident_bytes

_ALLOCATED_SHARE = 0.005
"""The skipped passes may keep this share of the process's memory. Later code may multiply it."""
_RESIDENT_SHARE = 0.03
"""The same for resident memory, which also creeps for a while in loops that keep nothing."""


class Growth:
    def __init__(self, done: int = 0) -> None:
        self._allocated, self._resident, self._passes = allocated_bytes(), resident_bytes(), done

    def kept_by(self, done: int, left: int) -> float | None:
        """What `left` more passes would keep, by those since the last call. None if too much."""
        allocated, resident = allocated_bytes(), max(resident_bytes(), self._resident)
        times = left / max(done - self._passes, 1)
        kept, touched = (allocated - self._allocated) * times, (resident - self._resident) * times
        self._allocated, self._resident, self._passes = allocated, resident, done
        is_flat = kept <= _ALLOCATED_SHARE * resident and touched <= _RESIDENT_SHARE * resident
        return max(kept, 0.0) if is_flat else None
