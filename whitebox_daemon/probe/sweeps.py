"""Cuts a long pass over users, rows or batches that keeps nothing, such as an evaluation."""

from __future__ import annotations

import time
from collections.abc import Generator
from itertools import islice
from typing import Any

from .gauges import Stopwatch, resident_bytes
from .growth import Growth
from .ledger import ALL_CUTS, Ledger

FEWEST_PASSES = 50
"""A shorter loop is likely to be over settings or files, each with a cost of its own."""
_FEWEST_TIMED = 8
_DOUBT = 0.15
"""By this share the skipped passes may differ from those that were run."""


def sweep(
    ledger: Ledger, place: tuple[str, int], passes: Any, seconds: float
) -> Generator[Any, None, bool]:
    """Returns whether it cut any. Passes are timed in growing runs, which costs them nothing."""
    count, source, watch = len(passes), iter(passes), Stopwatch()
    done, growth, resident = 0, None, resident_bytes()
    while done < count:
        run, start = min(max(done // 2, 1), count - done), time.monotonic()
        yield from islice(source, run)
        done += run
        if watch.seconds < seconds / 3:
            continue
        each_seconds, real_seconds = ledger.seconds_since(start) / run, time.monotonic() - start
        left = count - done
        kept = growth.kept_by(done, left) if growth else None
        if growth is None:
            growth = Growth(done)
        is_due = watch.seconds >= seconds * 0.7 and done >= _FEWEST_TIMED
        if kept is None or not is_due or left * real_seconds / run < seconds:
            continue
        if isinstance(passes, (range, list, tuple)) or type(passes).__name__ == "ndarray":
            # The first users are often the busiest, so the rest is timed on an even spread.
            timed = min(max(int(seconds / 2 * run / real_seconds), _FEWEST_TIMED), left)
            spread = [passes[count - 1 - step * left // timed] for step in reversed(range(timed))]
            start = time.monotonic()
            yield from spread
            each_seconds, left = ledger.seconds_since(start) / timed, left - timed
        ledger.charge(
            watch.start,
            left * each_seconds,
            place,
            ALL_CUTS,
            busy=watch.busy,
            doubt=_DOUBT,
            unseen_bytes=kept,
            resident_before=resident,
        )
        return True
    yield from source
    return False
