"""`whitebox completion`: the script that makes a shell complete, and the answers to its calls."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from whitebox_daemon.cli import COMMANDS, command_parser, top_parser
from whitebox_daemon.values.errors import WhiteboxError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shell", choices=("bash", "zsh", "fish"), help="the shell that will load it"
    )


def run(arguments: argparse.Namespace) -> int:
    # Past `print`, which would wrap the script's lines on a terminal.
    sys.stdout.buffer.write(argcomplete.shellcode(["whitebox"], shell=arguments.shell).encode())
    return 0


def complete() -> None:
    """Answer a shell's call, and exit. Only the command that is being typed is imported."""
    words = argcomplete.split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3]
    parser = top_parser()
    if name := next((word for word in words[1:2] if word in COMMANDS), None):
        command = command_parser(name)
        if "--" in words:
            # The rest is the user's own command, for which the shell offers files.
            raise SystemExit(0)
        for action in command._actions:
            if completer := _completer(action):
                action.completer = completer  # type: ignore[attr-defined]
        parser = argparse.ArgumentParser()
        parser.add_subparsers().add_parser(name, parents=[command], add_help=False)
    argcomplete.autocomplete(parser, always_complete_options=False)


def _completer(action: argparse.Action) -> Callable[..., Iterable[str]] | None:
    """An action with `choices` is completed from those."""
    if action.metavar == "WORKLOAD":
        return _workloads
    if "--algorithm" in action.option_strings:
        return _algorithms
    if action.metavar in ("DIR", "FOLDER"):
        return DirectoriesCompleter()
    if str(action.metavar).startswith(("FILE", "TABLE")):
        return FilesCompleter()
    return None if action.choices else lambda **_: ()


def _workloads(parsed_args: argparse.Namespace, **_: object) -> Iterable[str]:
    from whitebox_daemon.config import load

    try:
        return list(load(Path(parsed_args.config).expanduser()).workloads)
    except WhiteboxError:
        return ()


def _algorithms(**_: object) -> Iterable[str]:
    from whitebox_daemon.worker import algorithms

    return [algorithm.name for algorithm in algorithms.every()]
