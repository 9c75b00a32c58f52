"""Keeps trials out of production's way."""

import contextlib
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from whitebox_daemon.execution.memory.host import available_bytes, total_bytes
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.units import format_size

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WINDOW = re.compile(r"([a-z, -]*?)(?:(\d\d?):([0-5]\d) *- *(\d\d?):([0-5]\d))?", re.ASCII)
_DAY_MINUTES = 24 * 60
_FLOCK = struct.Struct("hhqqi0q")


@dataclass(frozen=True)
class QuietWindow:
    """`22:00-06:00`, `Mon-Fri 09:00-17:00` or `Sat,Sun`. The days are those on which it opens."""

    text: str
    days: frozenset[int]
    start_minute: int
    minutes: int

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            match = _WINDOW.fullmatch(text.strip().lower().replace("\N{EN DASH}", "-"))
            if not match or not match[0]:
                raise ValueError
            start, end = 0, _DAY_MINUTES
            if match[2]:
                start, end = (int(match[at]) * 60 + int(match[at + 1]) for at in (2, 4))
            if start == end or start >= _DAY_MINUTES or end > _DAY_MINUTES:
                raise ValueError
            days = _days(match[1].strip() or "mon-sun")
        except ValueError:
            raise WhiteboxError(
                f"{text!r} is not a window; write it like 22:00-06:00 or Mon-Fri 09:00-17:00"
            ) from None
        return cls(text, days, start, (end - start) % _DAY_MINUTES or _DAY_MINUTES)

    def covers(self, moment: datetime) -> bool:
        days_ago, minute = divmod(
            moment.hour * 60 + moment.minute - self.start_minute, _DAY_MINUTES
        )
        return minute < self.minutes and (moment.weekday() + days_ago) % 7 in self.days


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in text.split(","):
        first, dash, last = span.partition("-")
        start, end = _day(first), _day(last if dash else first)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days)


def _day(name: str) -> int:
    (day,) = (number for number, full in enumerate(_DAYS) if full.startswith(name.strip()))
    return day


@dataclass(frozen=True)
class GuardSettings:
    quiet_windows: tuple[QuietWindow, ...] = ()
    time_zone: str | None = None
    """An IANA name for the windows; None is the machine's own zone."""
    daily_budget_seconds: float = 3600.0
    """For all workloads' trials together, over any 24 hours."""
    min_free_memory_bytes: int | None = None
    """None is a tenth of the memory, up to 2 GiB."""

    def __post_init__(self) -> None:
        try:
            self.zone()
        except KeyError, ValueError, OSError:
            raise WhiteboxError(
                f"time_zone {self.time_zone!r} is unknown; write it like Europe/Berlin or UTC"
            ) from None

    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.time_zone) if self.time_zone else None


@contextlib.contextmanager
def _lock(state_dir: Path, operation: int, kind: int) -> Iterator[int]:
    """A lock on the folder itself needs no file that two users can write, and can't go stale."""
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        answer = fcntl.fcntl(folder, operation, _FLOCK.pack(kind, os.SEEK_SET, 0, 0, 0))
        yield _FLOCK.unpack(answer)[0]
    finally:
        os.close(folder)


def announce_retrain(state_dir: Path) -> contextlib.AbstractContextManager[int]:
    """No trial runs until this ends. Any number of retrains may hold it, and none ever waits."""
    return _lock(state_dir, fcntl.F_OFD_SETLK, fcntl.F_RDLCK)


def retrain_is_running(state_dir: Path) -> bool:
    try:
        with _lock(state_dir, fcntl.F_OFD_GETLK, fcntl.F_WRLCK) as held:
            return held != fcntl.F_UNLCK
    except FileNotFoundError:
        return False


def obstacle(settings: GuardSettings, state_dir: Path | None, now: float) -> str | None:
    """Why no trial may run now. Cheap enough to ask ten times a second while one does."""
    if state_dir and retrain_is_running(state_dir):
        return "a retrain is running"
    moment = datetime.fromtimestamp(now, settings.zone())
    for window in settings.quiet_windows:
        if window.covers(moment):
            return f"{window.text} is a quiet window"
    reserve_bytes = settings.min_free_memory_bytes
    if reserve_bytes is None:
        reserve_bytes = min(total_bytes() // 10, 2 << 30)
    if available_bytes() < reserve_bytes:
        return f"less than {format_size(reserve_bytes)} of memory is free"
    return None
