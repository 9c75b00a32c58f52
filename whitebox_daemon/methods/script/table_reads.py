"""Whether a trial read its table. Looking it up or opening it is not reading it."""

import contextlib
import ctypes
import os
import select
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_IN_ACCESS = 0x1


@contextlib.contextmanager
def watching(files: Iterable[Path]) -> Iterator[Callable[[], bool | None]]:
    """Gives a function that says whether any of them has been read, or None if it can't know.

    A file that is mapped into memory goes unnoticed, and so may one behind an overlay.
    """
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_CLOEXEC)
    try:
        if any(libc.inotify_add_watch(events, bytes(file), _IN_ACCESS) < 0 for file in files):
            yield lambda: None  # The user's watches are used up.
        else:
            waiting = select.poll()
            waiting.register(events, select.POLLIN)
            yield lambda: bool(waiting.poll(0))
    finally:
        with contextlib.suppress(OSError):
            os.close(events)
