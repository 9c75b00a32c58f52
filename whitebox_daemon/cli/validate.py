"""`whitebox validate`: check a config, its tables and its interpreters, and train nothing."""

import argparse
import sys

from whitebox_daemon.cli import FAULT_EXIT_CODE
from whitebox_daemon.cli.common_options import (
    add_config,
)
from whitebox_daemon.cli.table_options import columns_text
from whitebox_daemon.tables.table import Reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    from whitebox_daemon.config import load

    config = load(arguments.config)

    from whitebox_daemon.daemon.validation import problems

    sound = True
    for problem in problems(config, _show):
        sound = False
        print(f"whitebox: {problem}", file=sys.stderr)
    if not sound:
        return FAULT_EXIT_CODE
    print(
        f"{config.path} is valid (tables: {len(config.tables)}, "
        f"workloads: {len(config.workloads)}, notifiers: {len(config.notifiers)})"
    )
    return 0


def _show(table: str, reading: Reading) -> None:
    print(f"tables.{table}: read as {reading.form}; columns: {columns_text(reading)}")
