"""Parsing a file's blocks on several cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

# One thread reads and merges, and it can't feed more than a few.
_MAX_THREADS = 4


def thread_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MAX_THREADS)


def in_order[Result](jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """If `jobs` raises, the results of those before the fault come first."""
    threads = thread_count()
    running: deque[Future[Result]] = deque()
    waiting = iter(jobs)
    pool = ThreadPoolExecutor(threads)
    fault = None
    try:
        while True:
            try:
                running.append(pool.submit(next(waiting)))
            except StopIteration:
                break
            except Exception as error:
                fault = error
                break
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
    if fault:
        raise fault
