"""The `--config` option of every command that has stored state."""

import argparse
import os
from pathlib import Path

DEFAULT_PATH = "/etc/whitebox/config.yaml"


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default=os.environ.get("WHITEBOX_CONFIG") or DEFAULT_PATH,
        metavar="FILE",
        help=f"the config file (default: $WHITEBOX_CONFIG, or {DEFAULT_PATH})",
    )
