"""What it costs to touch memory for the first time.

Many virtual machines give free memory back to their host within seconds. It is then cold: the host
has to back each page again, which can take twenty times as long as the kernel's own work. A nightly
retrain finds its memory cold, but just after a large process the next few GiB are warm.
"""

import contextlib
import mmap
import resource
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.execution.speeds.latency import private_memory, touch

_STEP_BYTES = 8 << 20
"""The memory that is touched between two readings of the clock."""
_WARM_REPEATS = 5
"""A step is freed and touched again this often, and the quickest is the warm cost."""
_COLD_STEPS = 16
"""This many cold steps in a row are no accident."""
_ENOUGH_STEPS = 256
"""The host's speed varies from second to second, so up to this many are timed."""
_PAUSE_SECONDS = 8.0
"""Between two searches for cold memory. Linux gives back a quarter of what is free in this time."""
_REPORTING_FEATURE = 5
"""The virtio balloon's bit for giving free pages back."""


class Warm(NamedTuple):
    byte_seconds: float
    fault_seconds: float


def gives_memory_back(buses: Path = Path("/sys/bus")) -> bool:
    """Whether the kernel has a driver that does so. Some hosts do it with none."""
    for features in buses.glob("virtio/drivers/virtio_balloon/virtio*/features"):
        with contextlib.suppress(OSError):
            if features.read_text()[_REPORTING_FEATURE:].startswith("1"):
                return True
    return any(buses.glob("vmbus/drivers/hv_balloon/*-*"))


def _block(size_bytes: int, advice: int) -> mmap.mmap:
    block = private_memory(size_bytes)
    # A kernel without huge pages refuses either advice.
    with contextlib.suppress(OSError):
        block.madvise(advice)
    return block


def _step(block: mmap.mmap, start: int) -> tuple[float, int]:
    """The CPU time, which includes the host's, and the page faults."""
    faults, started = resource.getrusage(resource.RUSAGE_SELF).ru_minflt, time.thread_time()
    touch(block, start, start + _STEP_BYTES)
    seconds = time.thread_time() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults


def measure_warm() -> Warm:
    def quickest(advice: int) -> float:
        steps = []
        for _ in range(_WARM_REPEATS):
            with _block(_STEP_BYTES, advice) as block:
                steps.append(_step(block, 0)[0] / _STEP_BYTES)
        return min(steps)

    huge, small = quickest(mmap.MADV_HUGEPAGE), quickest(mmap.MADV_NOHUGEPAGE)
    return Warm(min(huge, small), max(0.0, small - huge) * mmap.PAGESIZE)


def _search(warm: Warm, most_bytes: int, deadline: float) -> float | None:
    """Use up the warm memory, which the kernel hands out first, until what follows is cold."""
    # The host's fault is at least as much work as the kernel's own for a small page.
    least = (warm.byte_seconds + warm.fault_seconds / mmap.PAGESIZE) / 2
    cold: list[float] = []
    in_a_row = longest = 0
    with _block(max(most_bytes, _STEP_BYTES), mmap.MADV_HUGEPAGE) as block:
        for start in range(0, most_bytes - _STEP_BYTES + 1, _STEP_BYTES):
            seconds, faults = _step(block, start)
            added = (seconds - faults * warm.fault_seconds) / _STEP_BYTES - warm.byte_seconds
            cold += [added] if added > least else []
            in_a_row = in_a_row + 1 if added > least else 0
            longest = max(longest, in_a_row)
            if len(cold) >= _ENOUGH_STEPS or time.monotonic() > deadline:
                break
    return statistics.median(cold) if longest >= _COLD_STEPS else None


def measure_cold(warm: Warm, most_bytes: int, deadline: float, searches: int) -> float | None:
    """`Speeds.cold_byte_seconds`. With one search only, finding none proves nothing."""
    if (cold := _search(warm, most_bytes, deadline)) or not gives_memory_back():
        return cold or 0.0
    for _ in range(1, searches):
        if time.monotonic() + _PAUSE_SECONDS > deadline:
            return None
        time.sleep(_PAUSE_SECONDS)
        if cold := _search(warm, most_bytes, deadline):
            return cold
    return 0.0 if searches > 1 else None
