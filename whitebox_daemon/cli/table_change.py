"""The options of `what-if` that change the table, and the forecast on the changed table."""

import argparse
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from whitebox_daemon.cli.common_options import option_type
from whitebox_daemon.forecast.forecast import assess, corrected_model, make_forecast
from whitebox_daemon.forecast.growth.future_shape import ShapeRange, changes, fit_growth
from whitebox_daemon.forecast.growth.scaling import grown_by, scaled
from whitebox_daemon.forecast.resizing import resized
from whitebox_daemon.forecast.schedule import coming_run, local_time
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.units import format_duration, parse_duration
from whitebox_daemon.values.workload import Workload

_MOST_GROWTH = 1e6
_COUNTS = ("users", "items", "ratings")
_COUNT = re.compile(
    r"([+-]?)(\d{1,3}(?:[,_]\d{3}){1,3}|\d{1,12}(?:\.\d{1,6})?)([km%]?)", re.I | re.A
)
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6}


class _Count(NamedTuple):
    number: float
    is_change: bool
    is_percent: bool

    def applied_to(self, count: int) -> int:
        number = self.number * count / 100 if self.is_percent else self.number
        return round(number) + count * self.is_change


def _parse_count(text: str) -> _Count:
    match = _COUNT.fullmatch(text.strip())
    if not match or ("." in match[2] and not match[3]):
        raise WhiteboxError(f"{text!r} is not a count; write it like 80000, +50k, -2.5M or +10%")
    sign, digits, unit = match.groups()
    number = float(sign + digits.replace(",", "")) * _MULTIPLES.get(unit.lower(), 1)
    return _Count(number, bool(sign), unit == "%")


def _parse_growth(text: str) -> float:
    with suppress(ValueError):
        if 1 / _MOST_GROWTH <= (factor := float(text.removesuffix("x"))) <= _MOST_GROWTH:
            return factor
    raise WhiteboxError(f"{text!r} is not between a millionth and a million")


def _parse_date(text: str, workload: Workload, now: float) -> float:
    today = local_time(workload.schedule, now)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            return now + parse_duration(text.removeprefix("+"))
        except WhiteboxError:
            raise WhiteboxError(
                f"--date {text!r} is neither a date like 2030-06-01 nor a duration like 90d"
            ) from None
    if moment.date() < today.date():
        raise WhiteboxError(f"--date {text} is in the past; use --growth for a smaller table")
    return moment.replace(tzinfo=moment.tzinfo or today.tzinfo).timestamp()


def add_change_arguments(parser: argparse.ArgumentParser) -> None:
    for name in _COUNTS:
        text = f"the table with N {name}, or with +N more or -N fewer"
        parser.add_argument(f"--{name}", type=option_type(_parse_count), metavar="N", help=text)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--date", metavar="WHEN", help="the table as it will be on 2030-06-01, or in 90d")
    add("--growth", type=option_type(_parse_growth), metavar="X", help="X times the ratings")


def _shape_on(moment: float, history: list[DatedShape], now: float) -> ShapeRange:
    growth = fit_growth(history, now)
    if growth and moment - now <= growth.reach_seconds:
        return growth.at(moment)
    known = (
        f"only reaches {format_duration(growth.reach_seconds)} ahead"
        if growth
        else "needs a timestamp column, or three changes over a day, to show growth"
    )
    raise WhiteboxError(f"--date: the table's history {known}; give a size with --growth instead")


class _Target(NamedTuple):
    shown: Shape
    shapes: ShapeRange
    """At the retrain."""
    moment: float | None
    assumed: str | None = None


@dataclass(frozen=True)
class TableChange:
    """The counts change the table as it is today, or as the date or the factor leaves it."""

    now: float
    counts: dict[str, _Count]
    moment: float | None
    factor: float | None

    @classmethod
    def asked(cls, arguments: argparse.Namespace, workload: Workload, now: float) -> TableChange:
        counts = {name: count for name in _COUNTS if (count := getattr(arguments, name))}
        moment = None if arguments.date is None else _parse_date(arguments.date, workload, now)
        return cls(now, counts, moment, arguments.growth)

    def __bool__(self) -> bool:
        return bool(self.counts or self.moment or self.factor)

    def _unchanged(self, inputs: Inputs, history: list[DatedShape]) -> _Target:
        if self.factor:
            [shapes] = scaled(history, [self.factor])
            return _Target(shapes.expected, shapes, None)
        if self.moment:
            shapes = _shape_on(self.moment, history, self.now)
            return _Target(shapes.expected, shapes, self.moment)
        shapes, run = ShapeRange.exactly(inputs.shape), None
        if schedule := inputs.workload.schedule:
            finished = max((each.finished_seconds for each in inputs.real_runs), default=0.0)
            run, growth = coming_run(schedule, self.now, finished), fit_growth(history, self.now)
            shapes = growth.at(run) if growth else shapes
        return _Target(inputs.shape, shapes, run)

    def _target(self, inputs: Inputs) -> _Target:
        history = changes(inputs.shapes, inputs.shape, self.now)
        before = self._unchanged(inputs, history)
        if not self.counts:
            return before
        wanted = {n: count.applied_to(getattr(before.shown, n)) for n, count in self.counts.items()}
        after, assumed = resized(before.shown, wanted, history, inputs.subsets)
        pairs = zip(after, before.shapes, strict=True)
        shapes = ShapeRange(*(grown_by(each, before.shown, grown) for each, grown in pairs))
        return _Target(after.expected, shapes, before.moment, assumed)

    def assumed(self, inputs: Inputs) -> str | None:
        return self._target(inputs).assumed if self.counts else None

    def forecast(self, inputs: Inputs) -> Forecast:
        if self.counts and not inputs.shape.ratings:
            raise WhiteboxError(
                "the table has no ratings yet, so nothing tells what more would cost"
            )
        if not (self and inputs.shape.ratings):
            return make_forecast(inputs, self.now)
        target, model = self._target(inputs), corrected_model(inputs, self.now)
        result = assess(model, target.shapes, self.now, inputs.exported, inputs.subsets)
        return replace(result, shape=target.shown, next_run_seconds=target.moment)
