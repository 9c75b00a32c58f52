"""Runs a few epochs of each sort, and charges the others.

Epochs are sorted by the tests that the job makes of their number, so that one with an evaluation,
or the last one, is run and charged apart from the plain ones.
"""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

from .gauges import Stopwatch
from .growth import Growth
from .ledger import EPOCHS, NO_CUTS, Ledger
from .loop_kinds import Kind

_SLOW_SECONDS = 0.02
"""A quicker pass that uses its variable is of one user or batch, and no epoch."""
_SLOW_REPEAT_SECONDS = 50e-6
"""Timing a quicker pass would distort it."""
_WINDOW_SHARE = 0.1
"""Memory is read at most once in this share of the measuring time."""
_MANY = 30
"""A sort with this many epochs is worth timing twice."""
_DOUBT = 0.1
"""By this share the skipped epochs may differ from the first few."""


class _Sort:
    def __init__(self) -> None:
        self.timed, self.seconds = 0, 0.0
        self.kept_bytes: float | None = None
        """What the rest of them would keep. None while that is unknown or too much."""


class Epochs:
    def __init__(
        self,
        ledger: Ledger,
        place: tuple[str, int],
        kind: Kind,
        numbers: range,
        conditions: Callable[[int], tuple[Any, ...]] | None,
        shift: int,
        lists: Callable[[], tuple[Any, ...]] | None,
    ) -> None:
        self._ledger, self._place, self.kind, self._numbers = ledger, place, kind, numbers
        self._conditions, self._shift, self._lists = conditions, shift, lists
        self._number = numbers[0]
        self._periods: set[tuple[int, int]] = set()
        self._sorts: dict[Any, _Sort] = {}

    def note_period(self, number: int, period: int) -> None:
        """Only the first epoch's, so that a number's sort never changes."""
        if self._number == self._numbers[0] and abs(number - self._number) <= 1 and period > 1:
            self._periods.add((number - self._number, period))

    def run(self) -> Generator[int, None, range]:
        """Returns the passes that are left if they turn out to be no epochs."""
        watch = Stopwatch()
        yield self._numbers[0]
        rest = self._numbers[1:]
        slow = _SLOW_REPEAT_SECONDS if self.kind.repeats else _SLOW_SECONDS
        if watch.seconds < slow:
            return rest
        start, self._number = time.monotonic(), rest[0]
        growth = Growth()
        try:
            sorts = self._sorted(rest)
        except Exception:
            return rest  # The job guards one of those tests with another.
        if len(rest) > _MANY:
            self._ledger.charge(start, start - time.monotonic(), self._place, NO_CUTS)
        return (yield from self._run_some(rest, sorts, growth, slow))

    def _sorted(self, numbers: range) -> list[_Sort]:
        def sort_of(number: int) -> _Sort:
            tests = self._conditions(number + self._shift) if self._conditions else ()
            due = [(number + offset) % period for offset, period in self._periods]
            key = tuple(map(bool, (*tests, *due)))
            return self._sorts.get(key) or self._sorts.setdefault(key, _Sort())

        if self._conditions or self._periods:
            return list(map(sort_of, numbers))
        return [sort_of(numbers[0])] * len(numbers)

    def _run_some(
        self, numbers: range, sorts: list[_Sort], growth: Growth, slow: float
    ) -> Generator[int, None, range]:
        ledger, watch, left = self._ledger, Stopwatch(), Counter(sorts)
        enough, done, read_at, is_cutting = ledger.measure_seconds, 0, 0.0, False
        skipped = 0
        try:
            for number, sort in zip(numbers, sorts):
                if is_cutting and sort.kept_bytes is not None:
                    skipped += 1
                    continue
                self._pad(done + skipped + 1, skipped)
                start = time.monotonic()
                left[sort] -= 1
                yield number
                sort.timed, sort.seconds = (
                    sort.timed + 1,
                    sort.seconds + ledger.seconds_since(start),
                )
                done += 1
                if done == 1 and time.monotonic() - start < slow:
                    return numbers[1:]
                if (
                    is_cutting and sort.timed <= 2
                ) or watch.seconds - read_at >= _WINDOW_SHARE * enough:
                    sort.kept_bytes, read_at = growth.kept_by(done, left[sort]), watch.seconds
                    is_timed = watch.seconds >= enough and sort.timed > (left[sort] >= _MANY)
                    is_cutting = is_cutting or (is_timed and self._charge_for(left) >= enough)
            return range(0)
        finally:
            # A job that stops early just after a jump in its epoch's number would have gone on.
            if skipped:
                self._pad(done + skipped + 1, skipped)
                inner = ledger.cuts_since(watch.start)
                ledger.charge(
                    watch.start,
                    self._charge_for(left),
                    self._place,
                    EPOCHS,
                    busy=watch.busy,
                    doubt=_DOUBT,
                    unseen_bytes=sum(sort.kept_bytes or 0 for sort in left),
                    may_stop_early=self.kind.may_stop or any(cut.may_stop_early for cut in inner),
                )

    def _charge_for(self, left: Counter[_Sort]) -> float:
        mean = sum(sort.seconds for sort in left) / max(sum(sort.timed for sort in left), 1)
        return sum(
            n * (sort.seconds / sort.timed if sort.timed else mean) for sort, n in left.items()
        )

    def _pad(self, length: int, skipped: int) -> None:
        """A list with an entry for each epoch, such as the losses, gets those that were skipped."""
        if self._lists and skipped:
            with contextlib.suppress(Exception):
                for entries in self._lists():
                    if type(entries) is list and length - skipped <= len(entries) < length:
                        entries += entries[-1:] * (length - len(entries))
