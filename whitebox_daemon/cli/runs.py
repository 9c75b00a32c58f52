"""`whitebox runs`: a workload's recorded runs beside their forecasts, and forgetting one."""

import argparse
import json
import time
from collections.abc import Callable

from whitebox_daemon.cli.config_option import add_config_argument
from whitebox_daemon.config import load
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.forecast.correction.weighing import why_set_aside
from whitebox_daemon.forecast.growth.future_shape import changes
from whitebox_daemon.history.commands import forget_real_run
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.document import run_json
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.units import format_duration, format_size

_HEADINGS = ("id", "finished", "outcome", "ratings", "time", "predicted", "memory", "predicted", "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", metavar="WORKLOAD")
    add_config_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--forget", type=int, metavar="ID", help="remove the run with this id")


def run(arguments: argparse.Namespace) -> int:
    config, name = load(arguments.config), arguments.workload
    inputs = stored.read_inputs(config, name)
    if arguments.forget is not None:
        if all(each.id != arguments.forget for each in inputs.real_runs):
            raise WhiteboxError(
                f"{name} has no run {arguments.forget}; `whitebox runs {name}` lists the ids"
            )
        forget_real_run(config.state_dir, arguments.forget)
        if not arguments.json:
            print(f"forgot run {arguments.forget} of {name}")
            return 0
        inputs = stored.read_inputs(config, name)
    runs, aside = inputs.real_runs, {}
    if inputs.shape:
        history = changes(inputs.shapes, inputs.shape, time.time())
        evidence = stored.evidence_for(inputs.workload, inputs.round)
        aside = why_set_aside(inputs.workload, history, evidence, runs)
    if arguments.json:
        listed = [run_json(each) | {"set_aside": aside.get(each.id)} for each in runs]
        print(json.dumps({"runs": listed}, indent=2))
    elif runs:
        rows = [_HEADINGS, *(_row(each, aside.get(each.id)) for each in runs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(
            *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows),
            sep="\n",
        )
    else:
        print(f"{name} has no recorded runs; `whitebox retrain` and `whitebox record` add them.")
    return 0


def _row(run: RealRun, aside: str | None) -> tuple[str, ...]:
    return (
        str(run.id),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.finished_seconds)),
        run.outcome.replace("_", " "),
        f"{run.shape.ratings:,}" if run.shape else "-",
        *_pair(run.wall_seconds, run.predicted_seconds, format_duration),
        *_pair(run.peak_bytes, run.predicted_bytes, format_size),
        f"set aside: {aside}" if aside else "",
    )


def _pair(
    real: float | None, predicted: Estimate | None, spell: Callable[[float], str]
) -> tuple[str, str]:
    return spell(real) if real else "-", spell(predicted.expected) if predicted else "-"
