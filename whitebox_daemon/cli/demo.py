"""`whitebox demo`: the daemon on a generated table that grows until an alert fires."""

import argparse
import tempfile
from pathlib import Path

from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.daemon.signals import catch_signals
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import MEMORY
from whitebox_daemon.values.units import format_size

INTERRUPTED_EXIT_CODE = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stay", action="store_true", help="go on serving after the alert, until Ctrl-C"
    )


def run(arguments: argparse.Namespace) -> int:
    signals = catch_signals()

    from whitebox_daemon.daemon.demo import CONFIG, WORKLOAD, Demo
    from whitebox_daemon.daemon.logs import start_log

    start_log()
    with tempfile.TemporaryDirectory(prefix="whitebox-demo-") as folder:
        demo = Demo(Path(folder), signals)
        print(f"A generated rating table grows, watched with {demo.config.path}:\n\n{CONFIG}")
        print(f"Status page: {demo.daemon.url}   Metrics: {demo.daemon.url}metrics\n", flush=True)
        demo.run(_show, arguments.stay)
    if demo.last is None or demo.last.verdict != "over":
        return INTERRUPTED_EXIT_CODE
    print(f"\n{forecast_text(WORKLOAD, demo.last)}\n")
    print("The alert fired before any retrain had to fail. Now try a table of your own:")
    print("  whitebox estimate ratings.csv --algorithm surprise.SVD --max-memory 8GiB")
    return 0


def _show(forecast: Forecast) -> None:
    shape, cost = forecast.shape, forecast.cost
    assert shape
    estimate = cost.of(MEMORY)
    memory = format_size(estimate.expected if estimate else cost.at_least(MEMORY))
    counts = f"{shape.ratings:>9,} ratings {shape.users:>7,} users"
    print(f"{counts}   a retrain needs {memory:>9}   {forecast.verdict}", flush=True)
