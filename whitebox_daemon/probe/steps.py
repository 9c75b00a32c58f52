"""A thread that notes which line of the job runs, and the process's memory meanwhile."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import resource
import sys
import time
from typing import Any

from .gauges import resident_bytes
from .ledger import Ledger, StepReading
from .own_code import own_place

_PERIOD_SECONDS = 0.01
_MARK_SECONDS = 0.001
"""A quicker statement is not worth a reading."""
_NOTABLE_CELLS = 1 << 20
_MARKS = (None,) * 100
"""So many marks are due in each period, which spares a function that is called very often."""
_WRITE_SECONDS = 0.2
"""A job that is killed loses at most this much of its steps."""


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _matrix_shape(made: Any) -> tuple[int, int]:
    is_dense = type(made).__name__ in ("ndarray", "matrix", "DataFrame", "Tensor")
    is_known = type(made).__module__.partition(".")[0] in ("numpy", "pandas", "torch")
    return tuple(made.shape) if is_dense and is_known and made.ndim == 2 else (0, 0)


class StepWatcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._process, self._main = ledger, os.getpid(), _thread.get_ident()
        self._steps: dict[tuple[str, int], StepReading] = {}
        self._raised: dict[tuple[str, int], int] = {}
        self._resident = self._entered = resident_bytes()
        self._unwritten: set[tuple[str, int]] = set()
        self.due = list(_MARKS)
        self._place, self._lock = ("", 0), _thread.allocate_lock()
        self._time, self._peak = time.monotonic(), _peak_bytes()

    def start(self) -> None:
        # The job doesn't see such a thread among its own, and doesn't wait for it as it exits.
        _thread.start_new_thread(self._watch, ())
        atexit.register(self._finish)

    def mark(self, made: object) -> None:
        """Called after an assignment, since the thread can't look while compiled code runs."""
        del self.due[-1:]
        if (os.getpid(), _thread.get_ident()) != (self._process, self._main):
            return
        rows, columns = _matrix_shape(made)
        is_slow = time.monotonic() - self._time > _MARK_SECONDS
        if is_slow or rows * columns >= _NOTABLE_CELLS:
            with self._lock, contextlib.suppress(OSError):
                place = own_place(sys._getframe())
                self._read(place)
                if (step := self._steps.get(place)) and rows * columns > step.rows * step.columns:
                    self._steps[place] = step._replace(rows=rows, columns=columns)

    def _watch(self) -> None:
        written = time.monotonic()
        while True:
            time.sleep(_PERIOD_SECONDS)
            with self._lock, contextlib.suppress(OSError):
                self.due[:] = _MARKS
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
        if place != self._place:
            self._entered = self._resident
        self._resident, highest = resident, peak if added else resident
        if place[0]:
            step = self._steps.get(place) or StepReading(
                self._process, now, 0, 0, 0, 0, 0, *place[::-1]
            )
            raised = self._raised[place] = self._raised.get(place, 0) + added
            self._steps[place] = step._replace(
                seconds=step.seconds + seconds,
                peak_bytes=max(step.peak_bytes, highest),
                added_bytes=max(step.added_bytes, raised, highest - self._entered),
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
