"""Sharing ranges of rows among threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_PIECES = 256
"""Enough to keep threads evenly busy, and for Ctrl-C to be heard between two of them."""


def ranges(count: int, multiple: int = 1) -> list[tuple[int, int]]:
    size = (count // (_PIECES * multiple) + 1) * multiple
    return [(first, min(first + size, count)) for first in range(0, count, size)]


def share[Task](tasks: Iterable[Task], threads: int, work: Callable[[int, Task], object]) -> None:
    """Do every task. `work` is told its thread's number, and the caller's thread is number 0."""
    waiting = iter(list(tasks))

    def drain(thread: int) -> None:
        try:
            for task in waiting:
                work(thread, task)
        finally:
            list(waiting)  # After a failure, leave the other threads nothing to start.

    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(drain, thread) for thread in range(1, threads)]
        drain(0)
        for other in others:
            other.result()
