"""`whitebox record`: record the cost of a retrain that ran elsewhere."""

import argparse
import dataclasses
import time
import typing
from datetime import datetime

from whitebox_daemon.cli.config_option import add_config_argument
from whitebox_daemon.cli.options import duration, size
from whitebox_daemon.cli.real_runs import blank_run, summary
from whitebox_daemon.config import load
from whitebox_daemon.daemon.state.stored import read_inputs
from whitebox_daemon.history.commands import record_real_run
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun, RunOutcome
from whitebox_daemon.values.table import DatedShape

_CLOCK_SKEW_SECONDS = 300


def _moment(text: str) -> float:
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
    add("workload", metavar="WORKLOAD", help="the workload's name in the config")
    add_config_argument(parser)
    add("--time", type=duration, metavar="DURATION", help="its wall time, such as 12m30s")
    add("--cpu-time", type=duration, metavar="DURATION", help="of all its processes")
    add("--memory", type=size, metavar="SIZE", help="its peak resident memory, such as 6.2GiB")
    add(
        "--outcome",
        type=lambda text: text.lower().replace("-", "_"),
        choices=typing.get_args(RunOutcome),
        default="succeeded",
        help="unless it succeeded, its figures are lower bounds (default: succeeded)",
    )
    add("--finished", type=_moment, metavar="TIME", help="when it ended (default: now)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.outcome == "succeeded" and not (arguments.time or arguments.memory):
        raise WhiteboxError("give --time or --memory, or an --outcome other than succeeded")
    config, name = load(arguments.config), arguments.workload
    real = dataclasses.replace(
        blank_run(config, name, time.time()),
        outcome=arguments.outcome,
        wall_seconds=arguments.time,
        cpu_seconds=arguments.cpu_time,
        peak_bytes=arguments.memory,
    )
    if arguments.finished:
        real = _backdated(real, arguments.finished, read_inputs(config, name).shapes)
    record_real_run(config.state_dir, name, real)
    print(summary(name, real))
    return 0


def _backdated(real: RealRun, finished_seconds: float, shapes: tuple[DatedShape, ...]) -> RealRun:
    """An old run was on the table of its day, which today's forecast says nothing of."""
    started = finished_seconds - (real.wall_seconds or 0)
    earlier = [each.shape for each in shapes if each.timestamp_seconds <= started]
    shape = earlier[-1] if earlier else None
    if shape != real.shape:
        real = dataclasses.replace(real, shape=shape, predicted_seconds=None, predicted_bytes=None)
    return dataclasses.replace(real, finished_seconds=finished_seconds, uncounted=False)
