"""Another time of day for each retrain that overlaps."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from whitebox_daemon.forecast.host.calendar import DAY, WEEK, Calendar, Retrain, Span, stretches
from whitebox_daemon.forecast.schedule import at_clock_times, clock_times, next_run, repeats_weekly
from whitebox_daemon.values.workload import Schedule

_ROUND_MINUTES = 5
"""People start jobs on such round minutes."""
_RUNS_AHEAD = 12
"""A monthly retrain falls on other weekdays each time, so a new time must suit this many runs."""

_Use = dict[int, int]
"""Bytes at the start of each minute since the epoch. Runs start only then, so no peak is missed."""


def start_times(calendar: Calendar) -> dict[str, Schedule]:
    """Each ends its workload's overlaps if it alone is taken up.

    Where the day has room they also keep clear of one another, so that any of them may be.
    """
    movable = [
        each
        for each in calendar.retrains
        if each.name in calendar.overlaps and each.memory.high <= calendar.memory_bytes
    ]
    spans = [*calendar.spans, *(span for each in movable for span in _later_runs(each, calendar))]
    # A new time of day is up to a day from the old one.
    spans = [(start - DAY, end + DAY) for start, end in spans]

    @cache
    def use_of(retrain: Retrain) -> _Use:
        return {
            minute: math.ceil(company.memory.high)
            for start, end, company in stretches([retrain], spans)
            for minute in range(math.ceil(start / 60), math.ceil(end / 60))
        }

    @cache
    def all_use(with_margins: bool) -> Counter[int]:
        total = Counter[int]()
        for each in calendar.retrains:
            total.update(use_of(_with_margin(each) if with_margins else each))
        return total

    def search(retrain: Retrain, with_margins: bool, alone: bool) -> Schedule | None:
        own = _with_margin(retrain) if with_margins else retrain
        total, before = all_use(with_margins), use_of(own)

        def has_room(use: _Use, shift: int) -> bool:
            for minute, size in use.items():
                others = total.get(minute + shift, 0) - before.get(minute + shift, 0)
                if (alone and others) or others + size > calendar.memory_bytes:
                    return False
            return True

        assert retrain.schedule
        # A plain shift is quick to try, but only the schedule knows of midnight and summer time.
        for schedule in _later_schedules(retrain.schedule, lambda shift: has_room(before, shift)):
            if has_room(use_of(replace(own, schedule=schedule)), 0):
                return schedule
        return None

    offers = {}
    for each in movable:
        # Best is to have the host to itself, since retrains that share it slow each other down.
        if schedule := (
            search(each, with_margins=True, alone=True)
            or search(each, with_margins=True, alone=False)
            or search(each, with_margins=False, alone=False)
        ):
            offers[each.name] = schedule
            moved = _with_margin(replace(each, schedule=schedule))
            all_use(True).update(use_of(moved))
    return offers


def _with_margin(retrain: Retrain) -> Retrain:
    """One run in twenty passes the upper bound of its time, so the margin is doubled."""
    return replace(retrain, longest_seconds=2 * retrain.longest_seconds - retrain.wall_seconds)


def _later_runs(retrain: Retrain, calendar: Calendar) -> Iterator[Span]:
    if retrain.schedule and not repeats_weekly(retrain.schedule):
        moment = calendar.now
        for _ in range(_RUNS_AHEAD):
            moment = next_run(retrain.schedule, moment)
            yield moment, moment + min(retrain.longest_seconds, WEEK)


def _later_schedules(schedule: Schedule, suits: Callable[[int], bool]) -> Iterator[Schedule]:
    """Those whose shift in minutes `suits`, least delayed first."""
    hours, minutes = clock_times(schedule)
    first = 60 * hours[0] + minutes[0]
    step = _ROUND_MINUTES if len(minutes) == 1 else 1
    period = 60 if len(hours) == 24 else 24 * 60
    for later in range(first - first % step + step, first + period, step):
        # Past midnight it stays on its own day, and so comes earlier.
        if suits(shift := later % (24 * 60) - first):
            yield at_clock_times(
                schedule,
                {(hour + later // 60 - hours[0]) % 24 for hour in hours},
                {(minute + shift) % 60 for minute in minutes},
            )
