"""Parsing a file's blocks on several cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cache
from threading import Lock

# Threads read and merge one at a time, so more than a few would only wait.
_MAX_THREADS = 4
_WORKING_BYTES = 16 << 20
"""More than a thread allocates for one block."""


def thread_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MAX_THREADS)


@cache
def _keep_freed_memory() -> None:
    """Once glibc has seen this much freed at once, it keeps each block's memory for the next.

    Otherwise it hands that back to the kernel, and up to a quarter of the time goes on page faults.
    """
    bytes(_WORKING_BYTES)


def in_order[Result](jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """If `jobs` raises, the results of those before the fault come first.

    The thread that takes a job from `jobs` also runs it, while its bytes are in that core's cache.
    """
    _keep_freed_memory()
    waiting, turn, threads = iter(jobs), Lock(), thread_count()
    promised: deque[Future[Result]] = deque()
    unclaimed: deque[Future[Result]] = deque()

    def run_next() -> None:
        try:
            with turn:
                result = unclaimed.popleft()
                job = next(waiting, None)
            if job is None:
                result.cancel()
            else:
                result.set_result(job())
        except BaseException as error:
            result.set_exception(error)

    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            while len(promised) < 2 * threads:
                promised.append(Future())
                unclaimed.append(promised[-1])
                pool.submit(run_next)
            try:
                result = promised.popleft().result()
            except CancelledError:
                return
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
