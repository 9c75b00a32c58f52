"""Back-test breach dates on tables whose growth is known.

usage: python -m benchmarks.breach_dates [--tuning-only]

On each date, a quota is set to the cost that the table really had some days later. Costs come from
formulas with no bounds of their own, so the range has only the growth's bounds to hold it.
MovieLens 100K is included if its u.data is in $WHITEBOX_EXTRA_DATA.
"""

import argparse
import math
import statistics
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import printing
from benchmarks.breach_dates.tables import DAY, Table, held_out, tuning
from whitebox_daemon.forecast.growth.ahead import look_ahead
from whitebox_daemon.forecast.growth.future_shape import Growth, changes, fit_growth
from whitebox_daemon.history.store import KEPT_SHAPES
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.resources import MEMORY
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

LEAST_HELD, MOST_ERROR = 0.9, 0.2
DATES_A_TABLE = 20
LEAST_HISTORY_DAYS = 21
BACK_FILLED_SHAPES = 48

Law = Callable[[Shape], float]


def _allocated(name: str, **params: object) -> Law:
    return partial(algorithms.find(name).allocated_bytes, params)


LAWS: dict[str, Law] = {
    "SVD's memory": _allocated("surprise.SVD"),
    "user k-NN's memory": _allocated("surprise.KNNBasic"),
    "item k-NN's memory": _allocated("surprise.KNNBasic", sim_options={"user_based": False}),
    "SVD's updates": lambda shape: shape.ratings,
    "user k-NN's comparisons": lambda shape: shape.item_degree_squares,
}


@dataclass(frozen=True)
class Formula:
    """Stands in for the model that trials give."""

    law: Law
    workload: Workload
    shape: Shape

    def cost(self, shape: Shape) -> Cost:
        return Cost("", {MEMORY: Estimate(*[self.law(shape)] * 3)})


class Score(NamedTuple):
    """Distances are shares of the true one. A forecast without a date is infinitely wrong."""

    table: str
    date: tuple[float, float]
    history: str
    law: str
    days_ahead: int
    expected: float = math.inf
    earliest: float = math.inf
    latest: float = math.inf


def histories(table: Table, now: float) -> dict[str, list[DatedShape]]:
    """What a daemon knows after counting daily, and on its first day from the timestamps."""
    first = table.times[0]
    last = table.times[table.times.searchsorted(now, "right") - 1]
    moments = {
        "watched": np.arange(now, first, -DAY)[:KEPT_SHAPES],
        "first day": np.linspace(first, last, BACK_FILLED_SHAPES + 1)[1:],
    }
    return {
        name: [DatedShape(when, table.shape_at(when)) for when in times.tolist()]
        for name, times in moments.items()
    }


def true_breach(table: Table, law: Law, now: float, then: float) -> tuple[float, float] | None:
    """A quota just under the cost at `then`, and the time at which the table passed it."""
    limit = law(table.shape_at(then)) - 0.5
    start, end = table.times.searchsorted([now, then], "right")
    when = bisect_left(table.times, limit, start, end - 1, key=lambda t: law(table.shape_at(t)))
    return (limit, float(table.times[when])) if law(table.shape_at(now)) < limit else None


def forecast(law: Law, shape: Shape, growth: Growth | None, limit: float) -> Sequence[float]:
    workload = Workload("back-test", "table", quota={MEMORY: limit})
    ahead = look_ahead(Formula(law, workload, shape), growth, None)
    for breach in ahead.breaches:
        return breach.expected_seconds, breach.earliest_seconds, breach.latest_seconds or math.inf
    return math.inf, ahead.outlook.possible_seconds.get(MEMORY, math.inf), math.inf


def scores(table: Table) -> Iterator[Score]:
    first, last = max(table.times[0] + LEAST_HISTORY_DAYS * DAY, table.since), table.times[-1]
    for now in np.linspace(first, last - table.days_ahead[0] * DAY, DATES_A_TABLE).tolist():
        shape, watched = table.shape_at(now), now - table.times[0]
        growths = {
            name: fit_growth(changes(shapes, shape, now), now)
            for name, shapes in histories(table, now).items()
        }
        for days in (d for d in table.days_ahead if d * DAY <= min(last - now, 2 * watched)):
            for name, law in LAWS.items():
                if truth := true_breach(table, law, now, now + days * DAY):
                    limit, when = truth
                    for history, growth in growths.items():
                        dates = forecast(law, shape, growth, limit)
                        shares = ((date - now) / (when - now) for date in dates)
                        yield Score(table.name, (now, shape.ratings), history, name, days, *shares)


def held(group: Sequence[Score]) -> float:
    return statistics.mean(score.earliest <= 1 <= score.latest for score in group)


def error(group: Sequence[Score]) -> float:
    return statistics.median(abs(score.expected - 1) for score in group)


def _row(name: str, group: Sequence[Score]) -> list[object]:
    earliest = statistics.median(score.earliest for score in group)
    latest = statistics.median(score.latest for score in group)
    shares = (
        error(group),
        held(group),
        statistics.mean(score.earliest > 1 for score in group),
        statistics.mean(score.latest == math.inf for score in group),
    )
    dates = len({score.date for score in group})
    return [
        name,
        dates,
        len(group),
        *map("{:.0%}".format, shares),
        f"{earliest:.2f} to {latest:.2f}",
    ]


def report(title: str, tables: Iterable[Table]) -> bool:
    """Print the figures, and return whether both targets are met."""
    every = [score for table in tables for score in scores(table)]
    groups: dict[str, list[Score]] = defaultdict(list)
    for key in (
        lambda score: score.table,
        lambda score: "all generated" if score.table.startswith("generated") else "all real",
        lambda score: score.history,
        lambda score: score.law,
        lambda score: f"{score.days_ahead} days ahead",
    ):
        for score in every:
            groups[key(score)].append(score)
    header = ["", "Dates", "Forecasts", "Median error", "Range held", "Came sooner", "No late end"]
    rows = [_row(name, group) for name, group in (groups | {"all": every}).items()]
    met = held(every) >= LEAST_HELD and error(every) <= MOST_ERROR
    targets = f"Held {LEAST_HELD:.0%} of the time, with a median error of at most {MOST_ERROR:.0%}"
    text = printing.table([*header, "Median range, true distance = 1"], rows)
    printing.print_sections({title: f"{text}\n\n{targets}: {'met' if met else 'MISSED'}"})
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tuning-only", action="store_true", help="keep the rest held out")
    tuning_only = parser.parse_args().tuning_only
    met = [report("Tuned on", tuning()), tuning_only or report("Held out", held_out())]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
