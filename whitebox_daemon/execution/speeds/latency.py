"""What a read at a random place costs, as the memory that it may fall in grows."""

import itertools
import mmap
import random
import statistics
import time

from whitebox_daemon.values.speeds import Load, Speeds

_CACHED_BYTES = 16 << 10
"""Fits any processor's nearest cache."""
_SMALLEST_BYTES = 4 << 20
"""About the heap of the smallest sample. The sizes double from here."""
GAUGE_BYTES = 64 << 20
"""About the largest cache that processes share, so it feels their contention the most."""
_LINE_BYTES = 64
"""A cache line."""
_READS = 20_000
_REPEATS = 9
"""Each size is timed by the median of so many rounds of so many reads."""


def private_memory(size_bytes: int) -> mmap.mmap:
    return mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)


def touch(block: mmap.mmap, start: int, end: int) -> None:
    block[start : end : mmap.PAGESIZE] = bytes(len(range(start, end, mmap.PAGESIZE)))


def _read_seconds(block: mmap.mmap, size_bytes: int) -> float:
    """Each place depends on the zero that was last read, so the processor can't read ahead."""
    places = random.choices(range(size_bytes), k=_READS)
    if size_bytes <= GAUGE_BYTES:
        block[:size_bytes:_LINE_BYTES]
    with memoryview(block) as view:
        zero, start = 0, time.thread_time()
        for place in places:
            zero = view[place + zero]
        return (time.thread_time() - start) / _READS


def _medians(block: mmap.mmap, sizes: list[int]) -> list[float]:
    """The sizes take turns, so that a passing disturbance spoils one round of each at most."""
    rounds = [[_read_seconds(block, size) for size in sizes] for _ in range(_REPEATS)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def measure_latencies(
    most_bytes: int, deadline: float
) -> tuple[float, tuple[tuple[int, float], ...]]:
    """`Speeds.step_seconds` and `Speeds.latencies`. There are two sizes at least."""
    sizes = [_SMALLEST_BYTES, 2 * _SMALLEST_BYTES]
    with private_memory(max(most_bytes, sizes[-1])) as block:
        started = time.monotonic()
        touch(block, 0, sizes[-1])
        # The next size takes as long as all before it.
        while 2 * sizes[-1] <= most_bytes and 2 * time.monotonic() - started < deadline:
            touch(block, sizes[-1], 2 * sizes[-1])
            sizes.append(2 * sizes[-1])
        step, *reads = _medians(block, [_CACHED_BYTES, *sizes])
    # Only noise can make more memory quicker, or a read of it free.
    rising = itertools.accumulate((max(each - step, step / 10) for each in reads), max)
    return step, tuple(zip(sizes, rising, strict=True))


def gauge(calm: Speeds, share: float) -> Load:
    """How much slower than `calm` the machine is now, while other load has this share of it."""
    size = min(GAUGE_BYTES, calm.largest_bytes)
    with private_memory(size) as block:
        touch(block, 0, size)
        step, read = _medians(block, [_CACHED_BYTES, size])
    factors = step / calm.step_seconds, (read - step) / calm.measured_seconds(size)
    return Load(share, *(max(1.0, each) for each in factors))
