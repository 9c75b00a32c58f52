"""What each plot of a workload shows. templates/plot.html draws it as inline SVG."""

from collections.abc import Iterator
from dataclasses import dataclass

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.web.axis import Axis, Unit

_QUOTA_IN_VIEW = 8
"""A quota is drawn only up to this many times the largest value, or the data would look flat."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    kind: str
    """trial or real."""
    cut_short: bool
    """The process didn't finish, so the true cost is higher."""


@dataclass(frozen=True)
class Plot:
    resource: Resource
    x_unit: Unit
    quota: float | None
    curve: tuple[tuple[float, Estimate], ...] = ()
    whiskers: tuple[tuple[float, Estimate], ...] = ()
    dots: tuple[Dot, ...] = ()
    mark: tuple[float, str] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.curve or self.whiskers or self.dots)

    def x_axis(self, start: float, end: float) -> Axis:
        values = [x for x, _ in self.curve + self.whiskers] + [dot.x for dot in self.dots]
        return Axis.covering(self.x_unit, values, start, end)

    def y_axis(self, start: float, end: float) -> Axis:
        values = [y.high for _, y in self.curve + self.whiskers] + [dot.y for dot in self.dots]
        if self.quota and self.quota < _QUOTA_IN_VIEW * max(values):
            values.append(self.quota)
        return Axis.covering(self.resource, values, start, end)


def _fitted(
    status: WorkloadStatus, forecast: Forecast, resource: Resource, quota: float | None
) -> Plot:
    curve = [(point.ratings, y) for point in forecast.size_curve if (y := point.of(resource))]
    dots = [
        Dot(trial.shape.ratings, cost, "trial", trial.outcome != "done")
        for trial in status.trials
        if (cost := trial.used.get(resource))
    ]
    mark = (forecast.shape.ratings, "table") if forecast.shape else None
    return Plot(resource, "count", quota, tuple(curve), dots=tuple(dots), mark=mark)


def _projected(forecast: Forecast, resource: Resource, quota: float | None) -> Plot:
    curve = [
        (point.timestamp_seconds, y)
        for point in forecast.projection
        if point.timestamp_seconds and (y := point.of(resource))
    ]
    breaches = {each.resource: (each.expected_seconds, "breach") for each in forecast.breaches}
    return Plot(resource, "date", quota, tuple(curve), mark=breaches.get(resource))


def _past(status: WorkloadStatus, resource: Resource, quota: float | None) -> Plot:
    whiskers, dots = [], []
    for run in status.real_runs:
        if predicted := run.predicted.get(resource):
            whiskers.append((run.finished_seconds, predicted))
        if real := run.used.get(resource):
            dots.append(Dot(run.finished_seconds, real, "real", run.outcome != "succeeded"))
    return Plot(resource, "date", quota, whiskers=tuple(whiskers), dots=tuple(dots))


def workload_plots(status: WorkloadStatus) -> Iterator[tuple[str, Plot]]:
    """Each plot that has something to show, under the name of its column."""
    for resource in LIMITED:
        quota = status.workload.quota.get(resource)
        plots = {"past": _past(status, resource, quota)}
        if status.forecast:
            plots["fitted"] = _fitted(status, status.forecast, resource, quota)
            plots["projected"] = _projected(status.forecast, resource, quota)
        yield from ((column, plot) for column, plot in plots.items() if not plot.is_empty)
