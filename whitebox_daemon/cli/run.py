"""`whitebox run`: the daemon."""

import argparse
import os
import sys

from whitebox_daemon.cli import FAULT_EXIT_CODE
from whitebox_daemon.cli.common_options import (
    add_config,
)
from whitebox_daemon.cli.faults import print_fault
from whitebox_daemon.daemon.signals import catch_signals
from whitebox_daemon.values.errors import WhiteboxError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--once",
        action="store_true",
        help="make one pass over every table and exit; exit 1 if a table can't be read",
    )
    parser.add_argument("--verbose", action="store_true", help="also log every scan")


def run(arguments: argparse.Namespace) -> int:
    signals = None if arguments.once else catch_signals()

    from whitebox_daemon.config import ConfigError, load
    from whitebox_daemon.daemon.logs import start_log

    try:
        config = load(arguments.config)
    except ConfigError as error:
        print(f"whitebox: {error}", file=sys.stderr)
        return os.EX_CONFIG

    from whitebox_daemon.daemon.lifecycle import Daemon

    start_log(arguments.verbose)
    daemon = Daemon(config)
    if signals is None:
        return int(any(table.error for table in daemon.run_once().tables.values()))
    daemon.listen(config.web)
    code = 0
    try:
        daemon.run(signals)
    except WhiteboxError as error:
        print(f"whitebox: {error}", file=sys.stderr)
        code = FAULT_EXIT_CODE
    except Exception as error:
        print_fault(error)
        code = os.EX_SOFTWARE
    # Python's own exit would wait for a thread that is stuck on a dead server or a dead mount.
    sys.stderr.flush()
    os._exit(code)
