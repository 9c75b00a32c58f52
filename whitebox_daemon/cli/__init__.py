"""The `whitebox` command. Each subcommand is a module with `add_arguments` and `run`.

The rest of the package is imported inside functions, so that the gate exits 255 if it is damaged.
"""

import argparse
import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

GATE = "check"
GATE_FAULT_EXIT_CODE = 255
"""systemd's ExecCondition= skips the retrain in silence on any code from 1 to 254."""
FAULT_EXIT_CODE = 2
CRASH_EXIT_CODE = 1
"""As Python itself gives for an exception."""

COMMANDS = {
    "demo": "run the daemon on a generated table that grows until an alert fires",
    "run": "run the daemon",
    "validate": "check a config, its tables and its interpreters",
    "status": "show every workload's latest forecast",
    "profile": "count a table's users, items and ratings",
    "estimate": "forecast one retrain, with no config and no stored state",
    "compare": "rank algorithms on one table by predicted error, time, memory and price",
    "what-if": "forecast a workload for another date, size, parameter or quota",
    "check": "gate a retrain: exit 0 if it may start",
    "retrain": "run the real retrain and record what it cost",
    "record": "record the cost of a retrain that ran elsewhere",
    "runs": "list a workload's recorded runs, or forget one",
    "refit": "run a workload's trials again",
    "neighbors": "compare exact and approximate neighbour graphs",
    "completion": "print the script that makes a shell complete these commands",
}


def _import_command(
    name: str,
) -> tuple[Callable[[argparse.ArgumentParser], None], Callable[[argparse.Namespace], int]]:
    """Only this command's module is imported, which keeps `--help`, `status` and `check` quick."""
    match name:
        case "demo":
            from whitebox_daemon.cli.demo import add_arguments, run
        case "run":
            from whitebox_daemon.cli.run import add_arguments, run
        case "validate":
            from whitebox_daemon.cli.validate import add_arguments, run
        case "status":
            from whitebox_daemon.cli.status import add_arguments, run
        case "profile":
            from whitebox_daemon.cli.profile import add_arguments, run
        case "estimate":
            from whitebox_daemon.cli.estimate import add_arguments, run
        case "compare":
            from whitebox_daemon.cli.compare import add_arguments, run
        case "what-if":
            from whitebox_daemon.cli.what_if import add_arguments, run
        case "check":
            from whitebox_daemon.cli.check import add_arguments, run
        case "retrain":
            from whitebox_daemon.cli.retrain import add_arguments, run
        case "record":
            from whitebox_daemon.cli.record import add_arguments, run
        case "runs":
            from whitebox_daemon.cli.runs import add_arguments, run
        case "refit":
            from whitebox_daemon.cli.refit import add_arguments, run
        case "neighbors":
            from whitebox_daemon.cli.neighbors import add_arguments, run
        case "completion":
            from whitebox_daemon.cli.completion import add_arguments, run
    return add_arguments, run


def top_parser() -> argparse.ArgumentParser:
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
    if not words and "_ARGCOMPLETE" in os.environ:
        from whitebox_daemon.cli.completion import complete

        complete()
    parser = top_parser()
    if not parser.parse_args(words).version:
        parser.print_help(sys.stderr)
        return 2
    from importlib.metadata import version

    print("whitebox", version("whitebox-daemon"))
    return 0


def command_parser(name: str) -> argparse.ArgumentParser:
    """A command that sets `takes_command` gets the words after `--` untouched, as `command`."""
    add_arguments, run = _import_command(name)
    fault_code = GATE_FAULT_EXIT_CODE if name == GATE else FAULT_EXIT_CODE

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            self.exit(fault_code, f"{self.prog}: {message} (see {self.prog} --help)\n")

    parser = Parser(prog=f"whitebox {name}", description=COMMANDS[name], allow_abbrev=False)
    add_arguments(parser)
    parser.set_defaults(run=run, fault_code=fault_code)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    if argv is None:
        _tune_own_process(words)
    if next((word for word in words if word in COMMANDS), None) == GATE:
        return _run_gate(words)
    try:
        return _run(words)
    except Exception as error:
        from whitebox_daemon.cli.faults import print_fault

        print_fault(error)
        return CRASH_EXIT_CODE


def _tune_own_process(words: Sequence[str]) -> None:
    # Collecting the imported modules at exit would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    # Arrow's own allocator holds up to 100 MiB more. Other commands would pass this on to jobs.
    if words[:1] == ["profile"]:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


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
            with contextlib.suppress(BaseException):
                print("whitebox: check failed", file=sys.stderr)
                from whitebox_daemon.cli.faults import print_fault

                print_fault(error)
    _drop_unwritable_output()
    return code


def _run(words: Sequence[str]) -> int:
    from whitebox_daemon.cli.terminal import wrapping

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not words or words[0] not in COMMANDS:
        return _no_command(words)
    with wrapping("stderr"), contextlib.nullcontext() if "--json" in words else wrapping("stdout"):
        return _run_command(words)


def _run_command(words: Sequence[str]) -> int:
    from whitebox_daemon.values.errors import WhiteboxError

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
