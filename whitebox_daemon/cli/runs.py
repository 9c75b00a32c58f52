"""`whitebox runs`: a workload's recorded runs beside their forecasts, and forgetting one."""

import argparse
import json
import time
from collections.abc import Sequence

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
    add_json,
)
from whitebox_daemon.cli.render import expected_text, table_text
from whitebox_daemon.config import Config, load
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.forecast.correction.weighing import why_set_aside
from whitebox_daemon.forecast.growth.future_shape import changes
from whitebox_daemon.history.commands import forget_real_run
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.document import run_json
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED, Resource

_FIGURES = [heading for resource in LIMITED for heading in (resource, "predicted")]
_HEADINGS = ("id", "finished", "outcome", "ratings", *_FIGURES, "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configured_workload(parser)
    add_json(parser)
    parser.add_argument("--forget", type=int, metavar="ID", help="remove the run with this id")


def run(arguments: argparse.Namespace) -> int:
    config, name = load(arguments.config), arguments.workload
    runs, aside = _read(config, name)
    if arguments.forget is not None:
        if all(each.id != arguments.forget for each in runs):
            raise WhiteboxError(
                f"{name} has no run {arguments.forget}; `whitebox runs {name}` lists the ids"
            )
        forget_real_run(config.state_dir, arguments.forget)
        if not arguments.json:
            print(f"forgot run {arguments.forget} of {name}")
            return 0
        runs, aside = _read(config, name)
    if arguments.json:
        listed = [run_json(each) | {"set_aside": aside.get(each.id)} for each in runs]
        print(json.dumps({"runs": listed}, indent=2))
    elif runs:
        print(table_text([_HEADINGS, *(_row(each, aside.get(each.id)) for each in runs)]))
    else:
        print(f"{name} has no recorded runs; `whitebox retrain` and `whitebox record` add them.")
    return 0


def _read(config: Config, name: str) -> tuple[Sequence[RealRun], dict[int, str]]:
    """The runs and, by id, why any is set aside."""
    workload = config.workload(name)
    with reading(config.state_dir) as history:
        shape = stored.stored_table(history, config, workload.table).status.shape
        if shape is None:
            return stored.stored_runs(history, config, workload), {}
        inputs = stored.inputs_of(history, config, workload, shape)
    past = changes(inputs.shapes, shape, time.time())
    return inputs.real_runs, why_set_aside(workload, past, inputs.evidence, inputs.real_runs)


def _row(run: RealRun, aside: str | None) -> tuple[str, ...]:
    return (
        str(run.id),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.finished_seconds)),
        run.outcome.replace("_", " "),
        f"{run.shape.ratings:,}" if run.shape else "-",
        *(text for resource in LIMITED for text in _figures(run, resource)),
        f"set aside: {aside}" if aside else "",
    )


def _figures(run: RealRun, resource: Resource) -> tuple[str, str]:
    real = resource.spell(used) if (used := run.used.get(resource)) else "-"
    return real, expected_text(resource, run.predicted.get(resource))
