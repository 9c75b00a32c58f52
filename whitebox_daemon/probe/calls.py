"""Ways to cut a library's call short: by its epochs, by its rows, or by answering from the last."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Hashable
from typing import Any

from .gauges import Stopwatch
from .ledger import ALL_CUTS, EPOCHS, NO_CUTS, Ledger
from .own_code import own_place

_FEWEST_EPOCHS = 4
_TIMED_SHARE = 0.1
"""The most of a fit's epochs that are run to time quick ones."""
_QUICK_FIT_SECONDS = 0.1
"""Cutting a quicker fit saves nothing, and may fail the job's check of its model."""
_FIRST_ROWS = 200
"""Enough to fill a library's own batch, and so to reach its peak."""
_ROWS_DOUBT = 0.12
_REAL_EVERY = 17
"""One call in this many stays real. A prime, so that it doesn't keep step with the job's loops."""
_SLOW_CALL_SECONDS = 30e-6
"""Answering in place of a quicker call saves too little."""
_OWED_SECONDS = 0.1
"""Skipped calls are charged together, once they add up to this."""


def _timed(run: Callable[[int], Any], count: int) -> tuple[float, Any]:
    start = time.monotonic()
    result = run(count)
    return time.monotonic() - start, result


def cut_epochs(
    ledger: Ledger, fit: Callable[[int], Any], epochs: int, doubt: float, fewest: int = 0
) -> Any:
    """`fit` trains anew for so many epochs. Its first call alone pays for cold memory."""
    if not isinstance(epochs, int) or epochs < _FEWEST_EPOCHS + 3 * fewest:
        return fit(epochs)
    ledger.note_epochs()
    start, place = time.monotonic(), own_place(sys._getframe())
    cold, bare = _timed(fit, fewest)[0], _timed(fit, fewest)[0]
    count, watch = 1, Stopwatch()
    seconds, result = _timed(fit, fewest + count)
    if epochs * seconds < _QUICK_FIT_SECONDS:
        ledger.charge(start, start - time.monotonic(), place, NO_CUTS)
        return fit(epochs)
    more = int(min(_TIMED_SHARE * epochs, ledger.measure_seconds / max(seconds - bare, 1e-4)))
    if more > 2 * count:
        count, watch = more, Stopwatch()
        seconds, result = _timed(fit, fewest + count)
    whole = cold + (epochs - fewest) * max(seconds - bare, 0) / count
    skipped = whole - (time.monotonic() - start)
    ledger.charge(start, skipped, place, EPOCHS, busy=watch.busy, doubt=doubt)
    return result


def spread(rows: int, count: int) -> list[int]:
    return [step * rows // count for step in range(count)]


def cut_rows(
    ledger: Ledger,
    rows: int,
    run: Callable[[int], Any],
    fill: Callable[[Any, int], Any],
    whole: Callable[[], Any],
) -> Any:
    """`run` does an even spread of so many rows, and `fill` makes its result so many rows long."""
    if ledger.level < ALL_CUTS or rows < 10 * _FIRST_ROWS:
        return whole()
    start, place = time.monotonic(), own_place(sys._getframe())
    first = _timed(run, _FIRST_ROWS)[0]
    if first * rows / _FIRST_ROWS < ledger.measure_seconds / 4:
        ledger.charge(start, -first, place, NO_CUTS)
        return whole()
    affordable = int(_FIRST_ROWS * ledger.measure_seconds / 2 / first)
    count, watch = max(min(affordable, rows // 10), 2 * _FIRST_ROWS), Stopwatch()
    seconds, part = _timed(run, count)
    busy = watch.busy
    # The first run paid for cold memory, so the call's fixed cost comes from a warm one.
    each = max(seconds - _timed(run, _FIRST_ROWS // 4)[0], 0) / (count - _FIRST_ROWS // 4)
    # What filling costs beyond this, in new pages and garbage collection, the retrain pays too.
    each_fill = _timed(functools.partial(fill, part), count)[0] / count
    skipped = seconds + (rows - count) * each - rows * each_fill - (time.monotonic() - start)
    ledger.charge(start, skipped, place, ALL_CUTS, busy=busy, doubt=_ROWS_DOUBT)
    return fill(part, rows)


class _Calls:
    def __init__(self) -> None:
        self.count = self.timed = 0
        self.seconds = self.owed = 0.0
        self.last: Any = None


def thinned(
    ledger: Ledger,
    real: Callable[..., Any],
    sort_of: Callable[..., Hashable],
    imitate: Callable[..., Any],
) -> Callable[..., Any]:
    """For a call made once for each user. The job gets answers of the right size, so builds all.

    Calls of one sort cost alike; None is never thinned. `imitate` gets the last real answer too.
    """
    sorts: dict[Hashable, _Calls] = {}

    @functools.wraps(real)
    def call(*arguments: Any, **keywords: Any) -> Any:
        start, sort = time.monotonic(), sort_of(*arguments, **keywords)
        if sort is None:
            return real(*arguments, **keywords)
        calls = sorts.get(sort) or sorts.setdefault(sort, _Calls())
        calls.count += 1
        is_known = calls.seconds > max(ledger.measure_seconds / 2, _SLOW_CALL_SECONDS * calls.timed)
        if is_known and calls.count % _REAL_EVERY:
            answer = imitate(calls.last, *arguments, **keywords)
            calls.owed += calls.seconds / calls.timed - (time.monotonic() - start)
            if calls.owed > _OWED_SECONDS:
                ledger.charge(
                    start, calls.owed, own_place(sys._getframe()), ALL_CUTS, doubt=_ROWS_DOUBT
                )
                calls.owed = 0.0
            return answer
        start = time.monotonic()
        answer = real(*arguments, **keywords)
        calls.timed, calls.seconds = calls.timed + 1, calls.seconds + time.monotonic() - start
        # A copy, since the job may change the answer in place.
        if calls.seconds > ledger.measure_seconds / 2:
            calls.last = imitate(answer, *arguments, **keywords)
        return answer

    return call if ledger.level >= ALL_CUTS else real
