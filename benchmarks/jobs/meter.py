"""Runs a command, and prints its wall time and peak memory: python meter.py COMMAND...

It shares no code with Whitebox's meter. It is a small process of its own, because a child's
ru_maxrss starts at its parent's peak.
"""

import contextlib
import json
import resource
import subprocess
import sys
import threading
import time

import psutil

POLL_SECONDS = 0.05
NEGLIGIBLE_SHARE = 0.01
"""Reading PSS slows a process, so it isn't read for a gain this small, such as a shell's."""


def raised_peak(peak_bytes: int) -> int:
    """The peak so far, or what the descendants now hold together if that is more."""
    with contextlib.suppress(psutil.NoSuchProcess):
        processes = psutil.Process().children(recursive=True)
        resident = [process.memory_info().rss for process in processes]
        peak_bytes = max([peak_bytes, *resident])
        if sum(resident) > (1 + NEGLIGIBLE_SHARE) * peak_bytes:
            return max(peak_bytes, sum(process.memory_full_info().pss for process in processes))
    return peak_bytes


def measure(command: list[str]) -> dict[str, float]:
    ended, peak_bytes = threading.Event(), 0

    def watch() -> None:
        nonlocal peak_bytes
        while not ended.wait(POLL_SECONDS):
            peak_bytes = raised_peak(peak_bytes)

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
        seconds = time.perf_counter() - started
    finally:
        ended.set()
        watcher.join()
    largest_bytes = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return {"wall_seconds": seconds, "memory_bytes": max(peak_bytes, largest_bytes)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:])))
