"""`whitebox estimate`: one forecast, with no config and no stored state."""

import argparse
import json
from pathlib import Path

from whitebox_daemon.cli import output_files
from whitebox_daemon.cli.common_options import (
    add_json,
)
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.cli.table_options import add_table_arguments, table_settings
from whitebox_daemon.cli.workload_options import (
    add_quota_arguments,
    add_workload_arguments,
    workload_from,
)
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Script, Workload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(takes_command=True)
    parser.epilog = (
        "For your own script, end with -- COMMAND... It may find TABLE by itself, "
        "or take its path as {ratings}."
    )
    add_table_arguments(parser)
    parser.add_argument("--algorithm", metavar="A", help="a built-in one, such as surprise.SVD")
    add_quota_arguments(parser)
    add_json(parser)
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write an HTML report with plots"
    )
    add_workload_arguments(parser)
    add = parser.add_argument_group("your own script").add_argument
    add(
        "--output-folder",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="another folder that the script writes to",
    )
    add("--no-sandbox", action="store_true", help="let trials change files and reach the network")


def _workload(arguments: argparse.Namespace) -> Workload:
    if bool(arguments.algorithm) == bool(arguments.command):
        raise WhiteboxError("give either --algorithm A or, for your own script, -- COMMAND...")
    if arguments.algorithm:
        return workload_from(arguments, arguments.algorithm)
    folders = tuple(folder.absolute() for folder in arguments.output_folder)
    script = Script(tuple(arguments.command), not arguments.no_sandbox, folders)
    return workload_from(arguments, None, script)


def _write_report(path: Path, workload: Workload, evidence: Evidence, result: Forecast) -> None:
    from whitebox_daemon.values.status import Snapshot, TableStatus, WorkloadStatus
    from whitebox_daemon.web.report import render_report

    status = WorkloadStatus(workload, result, trials=evidence.trials)
    snapshot = Snapshot({workload.table: TableStatus(result.shape)}, {workload.name: status})
    output_files.write_report(path, render_report(snapshot))


def run(arguments: argparse.Namespace) -> int:
    workload, settings = _workload(arguments), table_settings(arguments)
    if arguments.report:
        output_files.check_report(arguments.report, settings, workload)
    with count_table(settings) as counted:
        evidence = counted.run_trials(workload)
        result = counted.forecast(workload, evidence, growth=bool(arguments.report))
    if arguments.json:
        print(json.dumps(forecast_json(result), indent=2))
    else:
        print(forecast_text(workload.name, result))
    if arguments.report:
        _write_report(arguments.report, workload, evidence, result)
    return 0
