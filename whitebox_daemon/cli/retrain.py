"""`whitebox retrain`: run the real retrain, and record what it cost."""

import argparse
import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator

from whitebox_daemon.cli.common_options import (
    add_configured_workload,
)
from whitebox_daemon.cli.past_shapes import with_count
from whitebox_daemon.cli.real_runs import summary, unmeasured_run
from whitebox_daemon.config import load
from whitebox_daemon.execution.obstacles import announce_retrain
from whitebox_daemon.execution.real_retrain import run_measured
from whitebox_daemon.history.commands import record_real_run
from whitebox_daemon.history.database import make_state_dir
from whitebox_daemon.values.errors import WhiteboxError, fault_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(takes_command=True)
    parser.usage = "%(prog)s WORKLOAD [--config FILE] -- COMMAND..."
    add_configured_workload(parser)


def run(arguments: argparse.Namespace) -> int:
    name, command = arguments.workload, arguments.command
    if not command:
        raise WhiteboxError("end with the retrain itself, as in: -- python train.py")
    unmeasured = None
    with contextlib.ExitStack() as held:
        with _never_failing():
            config = load(arguments.config)
            make_state_dir(config.state_dir)
            held.enter_context(announce_retrain(config.state_dir))
            unmeasured = unmeasured_run(config, name, time.time())
        try:
            ended = run_measured(command)
        except OSError as error:
            raise WhiteboxError(f"can't start {command[0]}: {error.strerror}") from None
    if unmeasured:
        with _never_failing():
            real = dataclasses.replace(
                unmeasured,
                finished_seconds=time.time(),
                outcome=ended.outcome,
                used=ended.used,
            )
            real = with_count(config, config.workload(name), real)
            record_real_run(config.state_dir, name, real)
            _tell(summary(name, real))
    return ended.mirror()


@contextlib.contextmanager
def _never_failing() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Not even a fault of ours may cost the user a retrain.
        _tell(f"this retrain is not recorded: {fault_text(error)}")


def _tell(text: str) -> None:
    # Unbuffered, since a failed flush at exit would change the exit code.
    with contextlib.suppress(OSError):
        os.write(2, os.fsencode(f"whitebox: {text}\n"))
