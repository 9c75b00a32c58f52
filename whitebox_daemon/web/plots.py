"""What each plot of a workload shows. templates/plot.html draws it as inline SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.web.axis import Axis, Unit
from whitebox_daemon.web.limits import Limit, limit_of, y_axis


class Dot(NamedTuple):
    x: float
    y: float
    kind: str
    """trial or real."""
    cut_short: bool
    """The process didn't finish, so the true cost is higher."""


class Mark(NamedTuple):
    x: float
    label: str


@dataclass(frozen=True)
class Plot:
    resource: Resource
    limit: Limit | None
    curve: Sequence[tuple[float, Estimate]] = ()
    whiskers: Sequence[tuple[float, Estimate]] = ()
    dots: Sequence[Dot] = ()
    crosses: Sequence[Mark] = ()
    """Runs that didn't finish and left no figure."""
    mark: Mark | None = None
    mark_range: tuple[float, float] | None = None

    @property
    def xs(self) -> list[float]:
        points: list[Dot | Mark] = [*self.dots, *self.crosses]
        return [x for x, _ in (*self.curve, *self.whiskers)] + [point.x for point in points]

    def y_axis(self, start: float, end: float) -> Axis:
        values = [y.high for _, y in (*self.curve, *self.whiskers)] + [dot.y for dot in self.dots]
        return y_axis(self.resource, values, self.limit, start, end)


@dataclass(frozen=True)
class Stack:
    """A plot for each resource, on one x axis so that they line up."""

    x_unit: Unit
    plots: Sequence[Plot]

    @classmethod
    def of(cls, x_unit: Unit, plots: Iterable[Plot]) -> Stack:
        return cls(x_unit, [plot for plot in plots if plot.xs])

    def x_axis(self, start: float, end: float) -> Axis:
        return Axis.covering(self.x_unit, (x for plot in self.plots for x in plot.xs), start, end)


def _fitted(status: WorkloadStatus, forecast: Forecast, resource: Resource) -> Plot:
    curve = [(point.ratings, y) for point in forecast.size_curve if (y := point.of(resource))]
    dots = [
        Dot(trial.shape.ratings, cost, "trial", trial.outcome != "done")
        for trial in status.trials
        if (cost := trial.used_alone(resource))
    ]
    mark = Mark(forecast.shape.ratings, "table") if forecast.shape else None
    return Plot(resource, limit_of(status, resource), curve, dots=dots, mark=mark)


def _projected(status: WorkloadStatus, forecast: Forecast, resource: Resource) -> Plot:
    curve = [
        (point.timestamp_seconds, y)
        for point in forecast.projection
        if point.timestamp_seconds and (y := point.of(resource))
    ]
    plot = Plot(resource, limit_of(status, resource), curve)
    for breach in forecast.breaches:
        if breach.resource is resource:
            dates = breach.earliest_seconds, breach.latest_seconds or math.inf
            return replace(plot, mark=Mark(breach.expected_seconds, "breach"), mark_range=dates)
    return plot


def _past(status: WorkloadStatus, resource: Resource) -> Plot:
    whiskers, dots, crosses = [], [], []
    for run in status.real_runs:
        if predicted := run.predicted.get(resource):
            whiskers.append((run.finished_seconds, predicted))
        if real := run.used.get(resource):
            dots.append(Dot(run.finished_seconds, real, "real", run.outcome != "succeeded"))
        elif run.outcome != "succeeded":
            crosses.append(Mark(run.finished_seconds, run.outcome))
    return Plot(resource, limit_of(status, resource), (), whiskers, dots, crosses)


def workload_plots(status: WorkloadStatus) -> dict[str, Stack]:
    """The stacks that have something to show, by name."""
    stacks = {}
    if forecast := status.forecast:
        stacks["fitted"] = Stack.of("count", (_fitted(status, forecast, r) for r in LIMITED))
        stacks["projected"] = Stack.of("date", (_projected(status, forecast, r) for r in LIMITED))
    stacks["past"] = Stack.of("date", (_past(status, r) for r in LIMITED))
    return {name: stack for name, stack in stacks.items() if stack.plots}
