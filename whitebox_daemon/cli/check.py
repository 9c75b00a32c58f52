"""`whitebox check`: the gate before a retrain."""

import argparse
import sys

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
    option_type,
)
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.units import parse_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configured_workload(parser)
    parser.add_argument(
        "--over-exit-code",
        type=option_type(_exit_code),
        default=1,
        metavar="N",
        help="exit with this to stop the retrain (default 1; Airflow skips on 99)",
    )
    parser.add_argument(
        "--stop-on",
        action="append",
        default=[],
        choices=("at_risk", "unknown"),
        help="stop the retrain on this verdict too; may be given twice",
    )
    parser.add_argument(
        "--wait",
        type=option_type(_wait_seconds),
        default="60s",
        metavar="DURATION",
        help="answer `unknown` if counting a changed table takes longer (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    from whitebox_daemon.config import load
    from whitebox_daemon.daemon.gate.check import gate_forecast

    forecast = gate_forecast(load(arguments.config), arguments.workload, arguments.wait)
    stop = forecast.verdict in ("over", *arguments.stop_on)
    lines = [f"{arguments.workload}: {forecast.verdict}: {forecast.reason}"]
    # A retrain that goes ahead is told only of the remedy that costs it nothing.
    remedies = (each for each in forecast.remedies if stop or each.kind == "start")
    lines += [f"  remedy: {remedy.text}" for remedy in remedies]
    # cron mails any output, and only trouble deserves that: `>/dev/null` leaves just the trouble.
    all_well = forecast.verdict in ("fits", "no_quota")
    print("\n".join(lines), file=sys.stdout if all_well else sys.stderr, flush=True)
    return int(arguments.over_exit_code) if stop else 0


def _wait_seconds(text: str) -> float:
    """A socket takes a timeout of zero to mean that it must never block."""
    return max(parse_duration(text), 0.001)


def _exit_code(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 254):
        raise WhiteboxError("must be from 1 to 254")
    return int(text)
