"""When a workload next retrains, by the rules of Debian's cron."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Schedule

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LATEST_START_SECONDS = 3600
"""A retrain that starts up to this late is still the scheduled one."""
_LATEST_START_SHARE = 0.05
"""The same, as a share of the time between retrains. The smaller of the two holds."""


def local_time(schedule: Schedule | None, timestamp_seconds: float) -> datetime:
    name = schedule.time_zone if schedule else None
    try:
        zone = ZoneInfo(name) if name else get_localzone()
    except KeyError, ValueError, OSError:
        raise WhiteboxError(f"{name!r} is not a time zone; write it like Europe/Berlin") from None
    return datetime.fromtimestamp(timestamp_seconds, zone)


def _cron(schedule: Schedule) -> str:
    return _NICKNAMES.get(schedule.cron.strip().lower(), schedule.cron)


def next_run(schedule: Schedule, after: float) -> float:
    """The first run later than `after`. Raises WhiteboxError on a bad expression or zone."""
    cron = _cron(schedule)
    try:
        # In the hour that repeats when clocks go back, cronsim offers its first pass again.
        runs = (run.timestamp() for run in CronSim(cron, local_time(schedule, after)))
        return next(run for run in runs if run > after)
    except (CronSimError, StopIteration) as error:
        fault = str(error).lower() or "it never fires"
        raise WhiteboxError(
            f'{schedule.cron!r} is not a cron schedule ({fault}); write it like "30 2 * * *"'
        ) from None


def coming_run(schedule: Schedule, now: float, last_finished: float) -> float:
    """The run that a verdict is for.

    The gate is asked just after a run's time has come. That run therefore stays the coming one for
    a little while, or it would be refused for the size that the table has at the run after it.
    """
    upcoming = next_run(schedule, now)
    interval = next_run(schedule, upcoming) - upcoming
    grace = min(_LATEST_START_SECONDS, _LATEST_START_SHARE * interval)
    return next_run(schedule, max(now - grace, min(last_finished, now)))


@lru_cache(maxsize=256)
def clock_times(schedule: Schedule) -> tuple[list[int], list[int]]:
    """The hours of the day and the minutes of the hour at which it runs."""
    parsed = CronSim(_cron(schedule), datetime.min)
    return sorted(parsed.hours), sorted(parsed.minutes)


def repeats_weekly(schedule: Schedule) -> bool:
    """It names no day of the month and no month."""
    return _cron(schedule).split()[-3:-1] == ["*", "*"]


def runs_between(schedule: Schedule, after: float, end: float) -> Iterator[float]:
    """cronsim steps through every minute, so it is asked only for each day's first run."""
    hours, minutes = clock_times(schedule)
    while (first := next_run(schedule, after)) < end:
        moment = local_time(schedule, first)
        midnight = moment.replace(hour=0, minute=0, second=0, fold=0)
        if midnight.utcoffset() == (midnight + timedelta(days=1)).utcoffset():
            base = midnight.timestamp()
            day = (base + 3600 * hour + 60 * minute for hour in hours for minute in minutes)
            yield from (run for run in day if after < run < end)
            after = base + 86400 - 1
        else:
            # The clocks change on this day.
            yield (after := first)


def at_clock_times(schedule: Schedule, hours: set[int], minutes: set[int]) -> Schedule:
    """On the same days."""

    def spelt(values: set[int], most: int) -> str:
        return "*" if len(values) == most else ",".join(map(str, sorted(values)))

    days = _cron(schedule).split()[-3:]
    return replace(schedule, cron=" ".join([spelt(minutes, 60), spelt(hours, 24), *days]))
