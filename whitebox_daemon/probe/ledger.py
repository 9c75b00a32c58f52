"""The file in which every process of a job notes the time that it skipped, and its steps."""

from __future__ import annotations

import contextlib
import os
import time
from _thread import get_ident
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .gauges import resident_bytes

NO_CUTS, EPOCHS, ALL_CUTS = range(3)
"""How much may be cut: nothing, whole epochs, or also parts of a pass over the data."""

HAS_EPOCHS = b"HasEpochs\n"
"""A line that says that the job trains in epochs, whether or not any were cut."""
_LINEAGE = "WHITEBOX_LINEAGE"


class Cut(NamedTuple):
    lane: str
    """The process ids from the job's first Python down to this one, then any thread's."""
    born: float
    start: float
    end: float
    """On the monotonic clock: when the lane began, and when this work was measured."""
    seconds: float
    """What the retrain takes beyond what was run. Negative for the probe's own work."""
    cpu_seconds: float
    doubt_seconds: float
    unseen_bytes: float
    """What the skipped work would have kept."""
    claimed_bytes: float
    """By how much the passes that were run raised resident memory."""
    resident_bytes: float
    level: int
    may_stop_early: int
    line: int
    file: str


class StepReading(NamedTuple):
    process: int
    first: float
    seconds: float
    peak_bytes: float
    added_bytes: float
    """The most that it added to its process's memory."""
    rows: int
    columns: int
    """Of the dense matrix that it made, or 0."""
    line: int
    file: str


def encode(record: Cut | StepReading) -> bytes:
    return os.fsencode("\t".join([type(record).__name__, *map(str, record)]) + "\n")


def decode(content: bytes) -> tuple[list[Cut], list[StepReading]]:
    """A killed process may have left half a line."""
    cuts, steps = [], []
    for line in os.fsdecode(content).split("\n")[:-1]:
        kind, *fields = line.split("\t")
        with contextlib.suppress(ValueError, TypeError, IndexError):
            if kind == Cut.__name__:
                numbers = (*map(float, fields[1:10]), *map(int, fields[10:13]))
                cuts.append(Cut._make((fields[0], *numbers, *fields[13:14])))
            elif kind == StepReading.__name__:
                numbers = (int(fields[0]), *map(float, fields[1:5]), *map(int, fields[5:8]))
                steps.append(StepReading._make((*numbers, *fields[8:9])))
    return cuts, steps


def skipped_seconds(cuts: Sequence[Cut]) -> float:
    """The wall time that these cuts saved, where lanes that lived together worked as a pool."""
    own_work = sum(cut.seconds for cut in cuts if not cut.level and cut.lane.count("/") == 1)
    cuts = [cut for cut in cuts if cut.level]
    lanes = {cut.lane for cut in cuts}
    parents = {lane for lane in lanes if any(each.startswith(lane + "/") for each in lanes)}
    total = own_work + sum(cut.seconds for cut in cuts if cut.lane in parents)
    pooled = [cut for cut in cuts if cut.lane not in parents]
    lives = {cut.lane: (cut.born, cut.end) for cut in sorted(pooled, key=lambda cut: cut.end)}
    pool: list[str] = []
    for lane in sorted(lives, key=lives.__getitem__):
        if pool and lives[lane][0] >= max(lives[each][1] for each in pool):
            total, pool = total + _in_pool(pooled, {each: lives[each] for each in pool}), []
        pool.append(lane)
    return total + _in_pool(pooled, {each: lives[each] for each in pool})


def _in_pool(cuts: Iterable[Cut], lives: dict[str, tuple[float, float]]) -> float:
    """Each piece of work goes to the worker that is free first."""
    at_once = [sum(a <= born < b for a, b in lives.values()) for born, _ in lives.values()]
    workers = [0.0] * max([1, *at_once])
    for cut in sorted((cut for cut in cuts if cut.lane in lives), key=lambda cut: cut.start):
        workers[workers.index(min(workers))] += cut.seconds
    return max(workers)


class Ledger:
    """One process's view of the file."""

    def __init__(self, path: str, level: int, measure_seconds: float) -> None:
        self._path, self.level = path, level
        self.measure_seconds = measure_seconds
        """How long a piece of work is watched before the rest of it is skipped."""
        self._lineage = os.environ.get(_LINEAGE, "")
        self._cuts: list[Cut] = []
        self._read_bytes, self._has_epochs = 0, False
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._lineage = os.environ[_LINEAGE] = f"{self._lineage}/{os.getpid()}"
        self._born, self._main_thread = time.monotonic(), get_ident()

    @property
    def lane(self) -> str:
        thread = get_ident()
        return self._lineage if thread == self._main_thread else f"{self._lineage}/t{thread}"

    def write(self, records: Iterable[Cut | StepReading]) -> None:
        self._append(b"".join(map(encode, records)))

    def note_epochs(self) -> None:
        if not self._has_epochs:
            self._has_epochs = True
            self._append(HAS_EPOCHS)

    def _append(self, lines: bytes) -> None:
        # Opened each time, since a job may close every descriptor that it finds.
        with open(self._path, "ab", buffering=0) as file:
            file.write(lines)

    def charge(
        self,
        start: float,
        seconds: float,
        place: tuple[str, int],
        level: int,
        *,
        busy: float = 1.0,
        doubt: float = 0.0,
        unseen_bytes: float = 0.0,
        resident_before: int | None = None,
        may_stop_early: bool = False,
    ) -> None:
        """`busy` is the number of processors that the work uses, and `doubt` a share of it."""
        times = self._born, start, time.monotonic(), seconds, seconds * busy, abs(seconds) * doubt
        resident = resident_bytes()
        sizes = unseen_bytes, max(resident - (resident_before or resident), 0), resident
        self.write([Cut(self.lane, *times, *sizes, level, int(may_stop_early), *place[::-1])])

    def cuts_since(self, start: float) -> list[Cut]:
        """Those of this lane, and of all that it has started."""
        if os.stat(self._path).st_size > self._read_bytes:
            with open(self._path, "rb") as file:
                file.seek(self._read_bytes)
                content = file.read()
            self._read_bytes += content.rfind(b"\n") + 1
            self._cuts += decode(content)[0]
        first, lane = len(self._cuts), self.lane + "/"
        while first and self._cuts[first - 1].end > start:
            first -= 1
        return [cut for cut in self._cuts[first:] if (cut.lane + "/").startswith(lane)]

    def seconds_since(self, start: float) -> float:
        """On the retrain's clock, which includes what was skipped."""
        real = time.monotonic() - start
        cuts = self.cuts_since(start)
        return real + skipped_seconds(cuts) if cuts else real
