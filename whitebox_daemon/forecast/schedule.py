"""When a workload next retrains, by the rules of Debian's cron."""

from datetime import datetime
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


def next_run(schedule: Schedule, after: float) -> float:
    """The first run later than `after`. Raises WhiteboxError on a bad expression or zone."""
    cron = _NICKNAMES.get(schedule.cron.strip().lower(), schedule.cron)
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
