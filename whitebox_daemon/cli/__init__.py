"""The `whitebox` command. Each subcommand is a module with `add_arguments` and `run`.

Only the module that was asked for is imported, which keeps `--help`, `status` and `check` quick.
"""

import argparse
import contextlib
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

GATE = "check"
GATE_FAULT_EXIT_CODE = 255
"""systemd's ExecCondition= skips the retrain in silence on any code from 1 to 254."""
FAULT_EXIT_CODE = 2

COMMANDS = {
    "demo": "run the daemon on a generated table that grows until an alert fires",
    "run": "run the daemon",
    "validate": "check a config, its tables and its interpreters",
    "status": "show every workload's latest forecast",
    "profile": "count a table's users, items and ratings",
    "estimate": "forecast one retrain, with no config and no stored state",
    "compare": "rank algorithms on one table by predicted error, time, memory and price",
    "what-if": "forecast a workload for another date, size, parameter or quota",
    "check": "the gate before a retrain: exit 0 to go ahead",
    "retrain": "run the real retrain and record what it cost",
    "record": "record the cost of a retrain that ran elsewhere",
    "runs": "list a workload's recorded runs, or forget one",
    "refit": "run a workload's trials again",
    "neighbors": "advise on exact against approximate neighbour graphs",
}


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="whitebox",
        description="Forecast a recommender's next retrain before it breaks a quota.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _no_command(words: Sequence[str]) -> int:
    parser = _top_parser()
    if not parser.parse_args(words).version:
        parser.print_help(sys.stderr)
        return 2
    from importlib.metadata import version

    print("whitebox", version("whitebox-daemon"))
    return 0


def command_parser(name: str) -> argparse.ArgumentParser:
    """A module may set TAKES_COMMAND, to get the words after `--` untouched as `command`."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    fault_code = GATE_FAULT_EXIT_CODE if name == GATE else FAULT_EXIT_CODE

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            self.exit(fault_code, f"{self.prog}: {message} (see {self.prog} --help)\n")

    parser = Parser(prog=f"whitebox {name}", description=COMMANDS[name], allow_abbrev=False)
    module.add_arguments(parser)
    parser.set_defaults(
        run=module.run, fault_code=fault_code, takes_command=hasattr(module, "TAKES_COMMAND")
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    if next((word for word in words if word in COMMANDS), None) == GATE:
        return _run_gate(words)
    return _run(words)


def _run_gate(words: Sequence[str]) -> int:
    """Only a verdict may stop the retrain, and Python's own code for an exception is `over`'s."""
    try:
        code = _run(words)
    except BaseException as error:
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            # argparse has printed the help, or what is wrong with the usage.
            code = GATE_FAULT_EXIT_CODE if error.code else 0
        else:
            code = GATE_FAULT_EXIT_CODE
            with contextlib.suppress(OSError):
                print(f"whitebox: check failed: {error!r}", file=sys.stderr)
    _drop_unwritable_output()
    return code


def _run(words: Sequence[str]) -> int:
    from whitebox_daemon.values.errors import WhiteboxError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not words or words[0] not in COMMANDS:
        return _no_command(words)
    parser = command_parser(words[0])
    end = words.index("--") if "--" in words and parser.get_default("takes_command") else len(words)
    arguments = parser.parse_args(words[1:end], argparse.Namespace(command=words[end + 1 :]))
    try:
        code = int(arguments.run(arguments))
        if sys.stdout:
            sys.stdout.flush()
        return code
    except BrokenPipeError:
        _drop_unwritable_output()
        return max(128 + signal.SIGPIPE, int(arguments.fault_code))
    except WhiteboxError as error:
        print(f"whitebox: {error}", file=sys.stderr)
        return int(arguments.fault_code)
    except KeyboardInterrupt:
        return max(128 + signal.SIGINT, int(arguments.fault_code))


def _drop_unwritable_output() -> None:
    """Python would fail on it again as it exits, and then change the exit code to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
