"""Forecasts against real runs, job by job and in summary."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from benchmarks.jobs.registry import Job
from benchmarks.printing import table

HEADER = ["Job", "Table", "Real run", "Memory (bounds over real)", "Time (the same)", "Cost"]
ALLOWED_SECONDS, ALLOWED_SHARE = 6, 0.25
"""The target for a first estimate's cost is their sum."""


@dataclass(frozen=True)
class Ratios:
    """An estimate over the real cost. A missing one is infinitely wrong, and never holds."""

    expected: float = math.inf
    low: float = math.inf
    high: float = math.inf

    @property
    def error(self) -> float:
        return abs(self.expected - 1)

    @property
    def holds(self) -> bool:
        return self.low <= 1 <= self.high

    def __str__(self) -> str:
        if math.isinf(self.expected):
            return "unknown"
        return f"{self.expected - 1:+.1%} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True)
class Result:
    job: Job
    real: Mapping[str, float]
    forecast: Mapping[str, Any]
    cost_seconds: float

    def _ratios(self, field: str, real: float) -> Ratios:
        estimate = self.forecast.get(field) or {}
        return Ratios(**{bound: value / real for bound, value in estimate.items()})

    @property
    def memory(self) -> Ratios:
        return self._ratios("memory_bytes", self.real["memory_bytes"])

    @property
    def time(self) -> Ratios:
        return self._ratios("time_seconds", self.real["wall_seconds"])

    @property
    def share(self) -> float:
        return self.cost_seconds / self.real["wall_seconds"]

    @property
    def is_cheap(self) -> bool:
        return self.cost_seconds <= ALLOWED_SECONDS + ALLOWED_SHARE * self.real["wall_seconds"]

    @property
    def is_known(self) -> bool:
        return math.isfinite(self.memory.expected + self.time.expected)


def real_cells(job: Job, real: Mapping[str, float]) -> list[str]:
    name = f"{job.name} (held out)" if job.held_out else job.name
    return [name, job.table, f"{real['wall_seconds']:.0f} s, {real['memory_bytes'] >> 20:,} MiB"]


def cells(result: Result) -> list[str]:
    cost = f"{result.cost_seconds:.1f} s, {result.share:.0%}"
    return [*real_cells(result.job, result.real), str(result.memory), str(result.time), cost]


def _count(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def _errors(ratios: Sequence[Ratios]) -> str:
    errors = [each.error for each in ratios]
    return f"{median(errors):.1%} ({max(errors):.1%})"


def _high(ratios: Sequence[Ratios]) -> str:
    return f"{median(each.high for each in ratios):.2f}"


def _cost(results: Sequence[Result]) -> str:
    seconds = median(each.cost_seconds for each in results)
    return f"{seconds:.1f} s, {median(each.share for each in results):.0%}"


def _epochs(results: Sequence[Result]) -> str:
    rows = [(r.memory.error, r.time.error, r.share) for r in results if r.job.mostly_epochs]
    return ", ".join(f"{median(column):.1%}" for column in zip(*rows, strict=True)) or "no such job"


MEASURES: list[tuple[str, str, Callable[[Sequence[Result]], str]]] = [
    ("Jobs with a forecast", "all", lambda rs: _count([r.is_known for r in rs])),
    ("Memory error, median (worst)", "3% (15%)", lambda rs: _errors([r.memory for r in rs])),
    ("Real peak above `high`", "never", lambda rs: _count([r.memory.high < 1 for r in rs])),
    ("Memory `high` over real, median", "1.12", lambda rs: _high([r.memory for r in rs])),
    ("Time error, median (worst)", "15%", lambda rs: _errors([r.time for r in rs])),
    ("Time intervals that hold", "80%", lambda rs: _count([r.time.holds for r in rs])),
    ("Time `high` over real, median", "1.5", lambda rs: _high([r.time for r in rs])),
    ("Cost of the whole command, median", "6 s + 25%", _cost),
    ("Costs within 6 s + 25%", "half", lambda rs: _count([r.is_cheap for r in rs])),
    ("Mostly epochs: median memory error, time error, cost", "2%, 6%, 20%", _epochs),
]


def summary(results: Sequence[Result]) -> str:
    groups = {
        "Used in tuning": [each for each in results if not each.job.held_out],
        "Held out": [each for each in results if each.job.held_out],
    }
    groups = {name: group for name, group in groups.items() if group}
    rows = [[name, target, *map(figure, groups.values())] for name, target, figure in MEASURES]
    return table(["Measure", "Target", *groups], rows)


def growth_summary(results: Sequence[Result]) -> str:
    row = ["Memory error after 10% growth, with no trial: median (worst)", "5%"]
    return table(["Measure", "Target", "Measured"], [[*row, _errors([r.memory for r in results])]])
