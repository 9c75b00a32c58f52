"""`whitebox what-if`: a workload's forecast for another table, date, parameter or quota."""

import argparse
import json
import time
from contextlib import suppress
from dataclasses import replace

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
    add_json,
    option_type,
)
from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.cli.table_change import TableChange, add_change_arguments
from whitebox_daemon.cli.workload_options import (
    add_quota_arguments,
    host_from,
    parse_params,
    quota_from,
)
from whitebox_daemon.config import Config, load
from whitebox_daemon.config.fields import fields_of
from whitebox_daemon.daemon.state.doubts import why_unchecked
from whitebox_daemon.daemon.state.rounds import with_scope, with_trials
from whitebox_daemon.daemon.state.sharing import beside_others
from whitebox_daemon.daemon.state.stored import inputs_of, stored_table
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.forecast.growth.future_shape import changes
from whitebox_daemon.forecast.verdict import doubted
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.records import WorkloadRecord
from whitebox_daemon.methods import has_trials, predict
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

_UNCOUNTED = Shape(0, 0, 0, 0.0, 0.0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configured_workload(parser)
    add_change_arguments(parser)
    add = parser.add_argument
    add("--param", action="append", default=[], metavar="K=V", help="change one parameter")
    fits = option_type(fields_of(Workload)["fits"].parse)
    add("--fits", type=fits, metavar="N", help="change how many times one retrain fits")
    add_quota_arguments(parser)
    add(
        "--trials",
        choices=("needed", "always", "never"),
        default="needed",
        help="when to run new trials (default: when the stored trials can't answer)",
    )
    add_json(parser)


def _changed_workload(workload: Workload, arguments: argparse.Namespace) -> Workload:
    params = parse_params(arguments.param, workload.params)
    if workload.algorithm:
        algorithms.check(workload.algorithm, params, workload.loader)
    elif not has_trials(workload) and (
        arguments.param or arguments.fits or arguments.trials == "always"
    ):
        raise WhiteboxError(
            f"{workload.name} is known only by its recorded runs, "
            "so --param, --fits and --trials always don't apply to it"
        )
    elif arguments.param:
        raise WhiteboxError(
            f"{workload.name} runs its own command, so --param can't change it; "
            "try the changed command with `whitebox estimate TABLE -- COMMAND...`"
        )
    quota = {**workload.quota, **quota_from(arguments)}
    fits, host = arguments.fits or workload.fits, host_from(arguments, workload.host)
    return replace(workload, params=params, fits=fits, quota=quota, host=host)


def _trials_suffice(workload: Workload, shape: Shape, evidence: Evidence | None) -> bool:
    """Trials that failed under these very parameters would only fail again."""
    if evidence is None:
        return not has_trials(workload)
    cost = predict(workload, shape, evidence)
    if cost.of(TIME) and cost.of(MEMORY):
        return True
    return evidence.params == workload.params and evidence.quota == workload.quota


def _inputs(config: Config, workload: Workload, trials: str) -> tuple[Inputs, str | None]:
    """With a new count and new trials where those are wanted, and any doubt. Nothing is stored."""
    configured = config.workload(workload.name)
    with reading(config.state_dir) as history:
        table = stored_table(history, config, workload.table)
        record = history.workload(workload.name)
        inputs = inputs_of(history, config, configured, table.status.shape or _UNCOUNTED)
    inputs, evidence = replace(inputs, workload=workload), inputs.evidence
    changed, doubt = _doubts(evidence, record) if evidence else (None, None)
    is_counted = table.status.shape and not why_unchecked(
        table.status, time.time(), config.stale_after_seconds
    )
    if trials == "never" and not is_counted:
        raise WhiteboxError(
            f"{workload.name}'s table hasn't been counted lately; "
            "run the daemon or drop --trials never"
        )

    def suffice(shape: Shape) -> bool:
        return trials == "needed" and not doubt and _trials_suffice(workload, shape, evidence)

    if is_counted and (trials == "never" or suffice(inputs.shape)):
        return inputs, doubt

    from whitebox_daemon.cli.counted_table import count_table
    from whitebox_daemon.execution.environment import withhold

    withhold(config.secret_variables)
    with count_table(config.tables[workload.table], config.guard, config.state_dir) as counted:
        runs, shapes = inputs.real_runs, inputs.shapes or counted.past_shapes
        if not suffice(counted.shape):
            if evidence and evidence.params == workload.params:
                past = changes(shapes, counted.shape, time.time())
                runs = with_trials(runs, workload, past, evidence, changed)
            unchanged = None if changed else evidence
            evidence = with_scope(workload, table.source, counted.run_trials(workload), unchanged)
        exported, subsets = counted.table.exported, counted.subsets
        return Inputs(workload, counted.shape, evidence, shapes, runs, exported, subsets), None


def _doubts(evidence: Evidence, record: WorkloadRecord | None) -> tuple[str | None, str | None]:
    """The job's file that has changed since the stored trials, and why those are in doubt."""
    changed = record.changed_file if record else None
    with suppress(PermissionError):
        changed = changed_file(evidence.job_files)
    if changed:
        return changed, f"{changed} has changed since the job's trials."
    return None, record.doubt if record else None


def run(arguments: argparse.Namespace) -> int:
    config = load(arguments.config)
    workload = _changed_workload(config.workload(arguments.workload), arguments)
    change = TableChange.asked(arguments, workload, time.time())
    inputs, doubt = _inputs(config, workload, arguments.trials)
    change = replace(change, now=time.time())
    result = doubted(change.forecast(inputs), doubt)
    of_others = change.forecast if change else None
    result = beside_others(config, workload, result, change.moment or change.now, of_others)
    if arguments.json:
        print(json.dumps(forecast_json(result) | {"assumed": change.assumed(inputs)}, indent=2))
    else:
        print(forecast_text(workload.name, result, change.assumed(inputs)))
    return 0
