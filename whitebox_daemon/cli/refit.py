"""`whitebox refit`: have a workload's trials run again, whether or not the daemon runs."""

import argparse

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
)
from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.config import load
from whitebox_daemon.daemon.state.private import NotOurs
from whitebox_daemon.history.commands import request_refit
from whitebox_daemon.history.reader import reading
from whitebox_daemon.methods import has_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configured_workload(parser)


def run(arguments: argparse.Namespace) -> int:
    config = load(arguments.config)
    workload = config.workload(arguments.workload)
    if not has_trials(workload):
        print(f"{workload.name} has no trials; its forecast follows each run that is recorded.")
        return 0
    request_refit(config.state_dir, workload.name)

    from whitebox_daemon.daemon.lifecycle import Daemon
    from whitebox_daemon.daemon.logs import start_log

    try:
        daemon = Daemon(config, take_over=False)
    except NotOurs:
        print("The daemon will run the trials again; `whitebox status` shows the result.")
        return 0
    start_log()
    forecast = daemon.run_once(workload.table).workloads[workload.name].forecast
    assert forecast
    print(forecast_text(workload.name, forecast))
    with reading(config.state_dir) as history:
        if workload.name in history.refits():
            print("The trials can't run just now. The daemon's next pass will run them.")
    return 0
