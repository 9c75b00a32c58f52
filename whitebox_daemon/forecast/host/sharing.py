"""What sharing the host does to forecasts that were each made alone.

The daemon and every command apply this to the stored forecasts, so they give the same answer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from whitebox_daemon.forecast.host.calendar import Calendar, Retrain
from whitebox_daemon.forecast.host.start_times import start_times
from whitebox_daemon.forecast.host.timeline import timeline_of
from whitebox_daemon.forecast.schedule import clock_times, local_time
from whitebox_daemon.forecast.verdict import overlapped
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Overlap, Timeline
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import MEMORY, TIME, Resource
from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.values.workload import Schedule, Workload

_MINUTE = 60
"""cron's unit. A retrain whose time is unknown still meets those that start with it."""
_MOST_NAMED = 5
"""More names than this would bury the rest of a sentence."""


def retrain_of(workload: Workload, forecast: Forecast | None) -> Retrain | None:
    """None unless it retrains on the shared host, and something is known of its memory."""
    if not (forecast and forecast.host and forecast.host.is_shared):
        return None
    if (memory := _known(forecast.cost, MEMORY)) is None:
        return None
    time = _known(forecast.cost, TIME) or Estimate(_MINUTE, _MINUTE, _MINUTE)
    longest = time.high if forecast.cost.of(TIME) else max(time.high, workload.quota.get(TIME, 0))
    return Retrain(workload.name, workload.schedule, memory, time.expected, longest)


def _known(cost: Cost, resource: Resource) -> Estimate | None:
    """The estimate, or the known lower bound where that is more."""
    least = cost.at_least(resource)
    each = cost.of(resource) or Estimate(0, 0, 0)
    lifted = Estimate(max(each.expected, least), max(each.low, least), max(each.high, least))
    return lifted if lifted.high else None


class SharedHost:
    def __init__(self, calendar: Calendar) -> None:
        self._calendar = calendar

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self._calendar)

    @cached_property
    def _start_times(self) -> dict[str, Schedule]:
        return start_times(self._calendar)

    def judged(self, workload: Workload, forecast: Forecast) -> Forecast:
        overlap = self._calendar.overlaps.get(workload.name)
        if overlap is None:
            return forecast
        sentence = _sentence(workload, overlap, self._calendar.memory_bytes)
        forecast = overlapped(forecast, overlap, sentence)
        if schedule := self._start_times.get(workload.name):
            return replace(forecast, remedies=(*forecast.remedies, _remedy(schedule)))
        return forecast


def shared_host(retrains: Iterable[Retrain | None], memory_bytes: int, now: float) -> SharedHost:
    return _of_calendar(Calendar(tuple(filter(None, retrains)), memory_bytes, now - now % _MINUTE))


# Every pass and scrape within a minute asks for the same one.
_of_calendar = lru_cache(maxsize=2)(SharedHost)


def with_shared_host(snapshot: Snapshot, memory_bytes: int, now: float) -> Snapshot:
    statuses = snapshot.workloads
    retrains = (retrain_of(each.workload, each.forecast) for each in statuses.values())
    host = shared_host(retrains, memory_bytes, now)
    workloads = {
        name: replace(each, forecast=each.forecast and host.judged(each.workload, each.forecast))
        for name, each in statuses.items()
    }
    return replace(snapshot, workloads=workloads, timeline=host.timeline)


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _sentence(workload: Workload, overlap: Overlap, memory_bytes: int) -> str:
    names = ["its own previous run" if each == workload.name else each for each in overlap.others]
    moment = local_time(workload.schedule, overlap.start_seconds)
    return (
        f"It overlaps with {_listed(names)}, next on {moment:%Y-%m-%d at %H:%M %Z}: together they "
        f"may need up to {MEMORY.spell(overlap.memory.high)} of memory, and the host has "
        f"{MEMORY.spell(memory_bytes)}."
    )


def _remedy(schedule: Schedule) -> Remedy:
    hours, minutes = clock_times(schedule)
    if len(hours) == 24:
        when = f"{_listed([f':{minute:02}' for minute in minutes])} past each hour"
    else:
        times = [f"{hour:02}:{minute:02}" for hour in hours for minute in minutes]
        when = " ".join(filter(None, [_listed(times), schedule.time_zone]))
    text = f'Start it at {when} (schedule "{schedule.cron}"), when the host has room for it.'
    return Remedy("start", text, schedule=schedule.cron)
