"""Sharing ranges of rows among threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

State = TypeVar("State")
Task = TypeVar("Task")

_PIECES = 128
"""Enough to keep threads evenly busy, and for Ctrl-C to be heard between two of them."""


def ranges(count: int, multiple: int = 1) -> list[tuple[int, int]]:
    size = (count // (_PIECES * multiple) + 1) * multiple
    return [(first, min(first + size, count)) for first in range(0, count, size)]


def share(
    tasks: Iterable[Task], states: Sequence[State], work: Callable[[State, Task], object]
) -> None:
    """Do every task, on one thread for each state. The caller's thread is the first of them."""
    waiting = iter(list(tasks))

    def drain(state: State) -> None:
        try:
            for task in waiting:
                work(state, task)
        finally:
            list(waiting)  # After a failure, leave the other threads nothing to start.

    with ThreadPoolExecutor(len(states)) as pool:
        others = [pool.submit(drain, state) for state in states[1:]]
        drain(states[0])
        for other in others:
            other.result()
