"""Another time of day for each retrain that overlaps."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from whitebox_daemon.forecast.host.calendar import DAY, WEEK, Calendar, Retrain, Span, stretches
from whitebox_daemon.forecast.schedule import at_clock_times, clock_times, next_run
from whitebox_daemon.values.workload import Schedule

_ROUND_MINUTES = 5
"""People start jobs on such round minutes."""
_RUNS_AHEAD = 12
"""A new time must suit this many runs, since a monthly one meets other weekdays each time."""
_MOST_CHECKED = 24
"""Free times that are tried in full. An hour's worth may fail where the clocks change."""


def start_times(calendar: Calendar) -> dict[str, Schedule]:
    """Each ends its workload's overlaps if it alone is taken up.

    Where the day has room they also keep clear of one another, so that any of them may be.
    """
    moved: list[Retrain] = []
    for retrain in calendar.retrains:
        if retrain.name in calendar.overlaps and (found := _moved(calendar, retrain, moved)):
            moved.append(found)
    return {each.name: each.schedule for each in moved if each.schedule}


def _moved(calendar: Calendar, retrain: Retrain, offered: Sequence[Retrain]) -> Retrain | None:
    room = calendar.memory_bytes - retrain.memory.high
    if room < 0 or replace(calendar, retrains=(retrain,)).overlaps:
        return None
    others = tuple(each for each in calendar.retrains if each is not retrain)
    spans = [*calendar.spans, *_own_spans(retrain, calendar.now)]
    roomy = [_with_margin(each) for each in (*others, *offered)]
    # Best is a time with the host to itself, since retrains that share it slow each other down.
    for own, beside, most_bytes in (
        (_with_margin(retrain), roomy, 0.0),
        (_with_margin(retrain), roomy, room),
        (retrain, others, room),
    ):
        for schedule in islice(_free_times(own, beside, most_bytes, spans), _MOST_CHECKED):
            moved = replace(retrain, schedule=schedule)
            if retrain.name not in replace(calendar, retrains=(*others, moved)).overlaps:
                return moved
    return None


def _with_margin(retrain: Retrain) -> Retrain:
    """One run in twenty passes the upper bound of its time, so the margin is doubled."""
    return replace(retrain, longest_seconds=2 * retrain.longest_seconds - retrain.wall_seconds)


def _own_spans(retrain: Retrain, moment: float) -> Iterator[Span]:
    assert retrain.schedule
    for _ in range(_RUNS_AHEAD):
        moment = next_run(retrain.schedule, moment)
        yield moment, moment + min(retrain.longest_seconds, WEEK)


def _free_times(
    retrain: Retrain, others: Sequence[Retrain], most_bytes: float, spans: Sequence[Span]
) -> Iterator[Schedule]:
    """The schedules under which `others` use at most this much beside it, least delayed first."""
    assert retrain.schedule
    around = stretches(others, [(start - DAY, end + DAY) for start, end in spans])
    taken = [each for each in around if each.company.memory.high > most_bytes]
    ends = [each.end for each in taken]
    starts = sorted({start for span in spans for start in retrain.starts(span)})

    def collides(start: float) -> bool:
        index = bisect_right(ends, start)
        return index < len(taken) and taken[index].start < start + retrain.longest_seconds

    hours, minutes = clock_times(retrain.schedule)
    first = 60 * hours[0] + minutes[0]
    step = _ROUND_MINUTES if len(minutes) == 1 else 1
    period = 60 if len(hours) == 24 else 24 * 60
    for later in range(first - first % step + step, first + period, step):
        # Past midnight it stays on its own day, and so comes earlier.
        shift = later % (24 * 60) - first
        if not any(collides(start + 60 * shift) for start in starts):
            yield at_clock_times(
                retrain.schedule,
                {(hour + later // 60 - hours[0]) % 24 for hour in hours},
                {(minute + shift) % 60 for minute in minutes},
            )
