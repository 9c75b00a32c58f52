"""The arguments that many commands share. This imports little, since every command loads it."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError

DEFAULT_CONFIG = "/etc/whitebox/config.yaml"


def option_type[Value](parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """An argparse type that shows the message of `parse` after the option's name."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except WhiteboxError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default=os.environ.get("WHITEBOX_CONFIG") or DEFAULT_CONFIG,
        metavar="FILE",
        help=f"the config file (default: $WHITEBOX_CONFIG, or {DEFAULT_CONFIG})",
    )


def add_configured_workload(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", metavar="WORKLOAD", help="the workload's name in the config")
    add_config(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")
