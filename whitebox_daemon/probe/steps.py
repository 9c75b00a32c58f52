"""A thread that notes which line of the job runs, and the process's memory meanwhile."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import resource
import sys
import time

from .gauges import resident_bytes
from .ledger import Ledger, StepReading
from .own_code import own_place

_PERIOD_SECONDS = 0.01
_MARK_SECONDS = 0.001
"""A quicker statement is not worth a reading."""
_WRITE_SECONDS = 0.2
"""A job that is killed loses at most this much of its steps."""


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


class StepWatcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._process, self._main = ledger, os.getpid(), _thread.get_ident()
        self._steps: dict[tuple[str, int], StepReading] = {}
        self._unwritten: set[tuple[str, int]] = set()
        self._place, self._lock = ("", 0), _thread.allocate_lock()
        self._time, self._peak = time.monotonic(), _peak_bytes()

    def start(self) -> None:
        # The job doesn't see such a thread among its own, and doesn't wait for it as it exits.
        _thread.start_new_thread(self._watch, ())
        atexit.register(self._finish)

    def mark(self) -> None:
        """Called after a statement, since the thread can't look while compiled code runs."""
        is_main = (os.getpid(), _thread.get_ident()) == (self._process, self._main)
        if is_main and time.monotonic() - self._time > _MARK_SECONDS:
            with self._lock, contextlib.suppress(OSError):
                self._read(own_place(sys._getframe()))

    def _watch(self) -> None:
        written = time.monotonic()
        while True:
            time.sleep(_PERIOD_SECONDS)
            with self._lock, contextlib.suppress(OSError):
                self._read(self._running())
                if self._time - written > _WRITE_SECONDS:
                    written = self._time
                    self._write()

    def _running(self) -> tuple[str, int]:
        """It holds no frame for longer, since a frame keeps the job's variables alive."""
        frame = sys._current_frames().get(self._main)
        # A program that the job waits for notes its own steps.
        is_waiting = frame and frame.f_globals.get("__name__") == "subprocess"
        return ("", 0) if is_waiting else own_place(frame)

    def _read(self, place: tuple[str, int]) -> None:
        now, peak = time.monotonic(), _peak_bytes()
        seconds, added = now - self._time, peak - self._peak
        self._time, self._peak = now, peak
        # The job runs on while this is read, and may already be at its next statement.
        resident = min(resident_bytes(), peak)
        if place[0]:
            step = self._steps.get(place) or StepReading(self._process, now, 0, 0, 0, *place[::-1])
            self._steps[place] = step._replace(
                seconds=step.seconds + seconds,
                peak_bytes=max(step.peak_bytes, peak if added else resident),
                added_bytes=step.added_bytes + added,
            )
            self._unwritten.add(place)
            self._place = place

    def _write(self) -> None:
        places, self._unwritten = self._unwritten, set()
        if places:
            self._ledger.write([self._steps[place] for place in places])

    def _finish(self) -> None:
        if os.getpid() == self._process:
            with self._lock, contextlib.suppress(OSError):
                if _peak_bytes() > self._peak:
                    self._read(self._place)
                self._write()
