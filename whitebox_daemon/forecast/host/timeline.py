"""The host's coming day and its peak, for the page and the metrics."""

from bisect import bisect_left, bisect_right

from whitebox_daemon.forecast.host.calendar import DAY, Calendar, Retrain, stretches
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.host import Load, PlannedRun, Timeline


def timeline_of(calendar: Calendar) -> Timeline:
    day = calendar.now, calendar.now + DAY
    todays = list(stretches(calendar.retrains, [day]))
    crowded = [each for each in todays if calendar.is_crowded(each.company)]

    def planned(retrain: Retrain, start: float) -> PlannedRun:
        end = start + retrain.longest_seconds
        first = bisect_right(crowded, start, key=lambda each: each.end)
        during = crowded[first : bisect_left(crowded, end, key=lambda each: each.start)]
        companies = dict.fromkeys(each.company for each in during)
        clashes = dict.fromkeys(name for each in companies for name in each.beside(retrain.name))
        return PlannedRun(
            retrain.name, start, start + retrain.wall_seconds, end, retrain.memory, tuple(clashes)
        )

    runs = [planned(each, start) for each in calendar.retrains for start in each.starts(day)]
    return Timeline(
        *day,
        calendar.memory_bytes,
        tuple(sorted(runs, key=lambda run: run.start_seconds)),
        tuple(Load(start, end, company.memory) for start, end, company in todays),
        *_peak(calendar),
    )


def _peak(calendar: Calendar) -> tuple[Estimate | None, float | None]:
    """A workload with no schedule may run at any time, so it counts by itself."""
    peaks: list[tuple[Estimate, float | None]] = [
        *((company.memory, start) for start, _, company in calendar.stretches),
        *((each.memory, None) for each in calendar.retrains if not each.schedule),
    ]
    return max(peaks, key=lambda peak: peak[0].high) if peaks else (None, None)
