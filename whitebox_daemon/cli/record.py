"""`whitebox record`: record the cost of a retrain that ran elsewhere, or import many."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.cli.common_options import add_configured_workload, option_type
from whitebox_daemon.cli.past_forecasts import PastForecasts, past_forecasts
from whitebox_daemon.cli.past_shapes import counted_shapes, watched_shapes, with_count
from whitebox_daemon.cli.real_runs import summary, unmeasured_run
from whitebox_daemon.cli.runs_file import OUTCOMES, PastRun, as_name, parse_moment, read_runs
from whitebox_daemon.cli.setting_options import add_amount
from whitebox_daemon.config import Config, load
from whitebox_daemon.history.commands import KEPT_RUNS, import_real_runs, record_real_run
from whitebox_daemon.methods import has_trials
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import RealRun, RunOutcome
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.table import Shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_configured_workload(parser)
    for resource in Resource:
        traits = resource.traits
        add_amount(add, traits.option, traits.unit, f"the run's {traits.label}", dest=resource)
    add(
        "--outcome",
        type=as_name,
        choices=OUTCOMES,
        help="the figures of a run that did not succeed count as lower bounds (default: succeeded)",
    )
    add(
        "--finished",
        type=option_type(parse_moment),
        metavar="TIME",
        help="when it ended (default: now)",
    )
    add(
        "--from",
        dest="file",
        type=Path,
        metavar="FILE.csv",
        help="import many runs, from the columns finished, time, memory and outcome, "
        "and optionally ratings, users and items",
    )


def run(arguments: argparse.Namespace) -> int:
    used = {resource: amount for resource in Resource if (amount := vars(arguments)[resource])}
    name = arguments.workload
    outcome: RunOutcome = arguments.outcome or "succeeded"
    if arguments.file:
        if used or arguments.outcome or arguments.finished:
            raise WhiteboxError("--from takes every figure from its file; drop the other options")
        print(_import(load(arguments.config), name, arguments.file))
        return 0
    if outcome == "succeeded" and not used.keys() & LIMITED:
        options = " or ".join(resource.traits.option for resource in LIMITED)
        raise WhiteboxError(f"give {options}, or an --outcome other than succeeded")
    config = load(arguments.config)
    workload, unmeasured = config.workload(name), unmeasured_run(config, name, time.time())
    if arguments.finished:
        past = PastRun(arguments.finished, outcome, used, {})
        shapes = (watched_shapes if has_trials(workload) else counted_shapes)(
            config, workload.table
        )
        shape = shapes.at(past.started_seconds) or (shapes.today and shapes.earliest)
        real = _backdated(unmeasured, past, shape, past_forecasts(config, workload))
    else:
        real = with_count(config, workload, replace(unmeasured, outcome=outcome, used=used))
    record_real_run(config.state_dir, name, real)
    print(summary(name, real))
    return 0


def _import(config: Config, name: str, file: Path) -> str:
    workload, rows = config.workload(name), read_runs(file)
    unmeasured, shapes = (
        unmeasured_run(config, name, time.time()),
        counted_shapes(config, workload.table),
    )
    forecasts = past_forecasts(config, workload)
    sizes = [shapes.with_counts(row.started_seconds, row.counts) for row in rows]
    # Left without a shape, a run would get that of the first count, which may follow more growth.
    runs = [
        _backdated(unmeasured, row, shape or shapes.earliest, forecasts)
        for row, shape in zip(rows, sizes, strict=True)
    ]
    added = import_real_runs(config.state_dir, name, runs)
    clauses = [f"recorded {name}: {added} {'run' if added == 1 else 'runs'}"]
    if skipped := len(runs) - added:
        too_old = f", or older than the {KEPT_RUNS} that are kept" * (len(runs) > KEPT_RUNS)
        clauses.append(f"skipped {skipped} as already recorded{too_old}")
    if unsized := sizes.count(None):
        clauses.append(
            f"the table's size at the time isn't known for {unsized}, "
            "which the columns ratings, users and items can give"
        )
    return "; ".join(clauses)


def _backdated(
    unmeasured: RealRun, past: PastRun, shape: Shape | None, forecasts: PastForecasts
) -> RealRun:
    """An old run goes with the table and the forecast of its day."""
    return replace(
        unmeasured,
        finished_seconds=past.finished_seconds,
        outcome=past.outcome,
        used=past.used,
        shape=shape,
        predicted=forecasts.at(past.finished_seconds, shape),
        uncounted=False,
    )
