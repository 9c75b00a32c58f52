"""`whitebox record`: record the cost of a retrain that ran elsewhere."""

import argparse
import dataclasses
import time
import typing
from datetime import datetime

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
)
from whitebox_daemon.cli.real_runs import summary, unmeasured_run
from whitebox_daemon.cli.setting_options import add_amount
from whitebox_daemon.config import load
from whitebox_daemon.history.commands import record_real_run
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun, RunOutcome
from whitebox_daemon.values.resources import LIMITED, TIME, Resource
from whitebox_daemon.values.table import DatedShape

_CLOCK_SKEW_SECONDS = 300


def _parse_finished(text: str) -> float:
    try:
        seconds = datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time; write it like 2026-03-01T02:40 or 2026-03-01T02:40Z"
        ) from None
    if seconds > time.time() + _CLOCK_SKEW_SECONDS:
        raise argparse.ArgumentTypeError(f"{text} is in the future; is its time zone missing?")
    return seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_configured_workload(parser)
    for resource in Resource:
        traits = resource.traits
        add_amount(add, traits.option, traits.unit, f"the run's {traits.label}", dest=resource)
    add(
        "--outcome",
        type=lambda text: text.lower().replace("-", "_"),
        choices=typing.get_args(RunOutcome),
        default="succeeded",
        help="the figures of a run that did not succeed count as lower bounds (default: succeeded)",
    )
    add("--finished", type=_parse_finished, metavar="TIME", help="when it ended (default: now)")


def run(arguments: argparse.Namespace) -> int:
    used = {resource: amount for resource in Resource if (amount := vars(arguments)[resource])}
    if arguments.outcome == "succeeded" and not used.keys() & LIMITED:
        options = " or ".join(resource.traits.option for resource in LIMITED)
        raise WhiteboxError(f"give {options}, or an --outcome other than succeeded")
    config, name = load(arguments.config), arguments.workload
    unmeasured = unmeasured_run(config, name, time.time())
    real = dataclasses.replace(unmeasured, outcome=arguments.outcome, used=used)
    if arguments.finished:
        with reading(config.state_dir) as history:
            shapes = history.shapes(str(real.scope.table))
        real = _backdated(real, arguments.finished, shapes)
    record_real_run(config.state_dir, name, real)
    print(summary(name, real))
    return 0


def _backdated(real: RealRun, finished_seconds: float, shapes: tuple[DatedShape, ...]) -> RealRun:
    """An old run was on the table of its day, which today's forecast says nothing of."""
    started = finished_seconds - (real.used.get(TIME) or 0)
    earlier = [each.shape for each in shapes if each.timestamp_seconds <= started]
    shape = earlier[-1] if earlier else None
    if shape != real.shape:
        real = dataclasses.replace(real, shape=shape, predicted={})
    return dataclasses.replace(real, finished_seconds=finished_seconds, uncounted=False)
