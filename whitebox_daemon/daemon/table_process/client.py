"""Starts a table's child process at the first request, and sends it requests for `TableWork`."""

import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.table_process.work import TableWork
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.units import format_duration

EXIT_SECONDS = 2.0
"""How long the child has to exit before it is killed. More than its own CLEANUP_SECONDS."""


class Stopped(Exception):
    """The daemon is stopping or reloading, so the pass ends where it is."""


class TableProcess:
    def __init__(
        self,
        config: Config,
        table: str,
        stopping: threading.Event,
        folders: Callable[[], tuple[Path | None, Path | None]] = lambda: (None, None),
    ) -> None:
        """`folders` creates and returns the folders for samples and for cached counts."""
        self._folders = folders
        self._config = config
        self._table = table
        self._stopping = stopping
        self._resources = ExitStack()
        self._connection: Connection | None = None
        self.scanned = False
        self.exported = False

    def ask[*Arguments, Answer](
        self,
        method: Callable[[TableWork, *Arguments], Answer],
        *arguments: *Arguments,
        seconds: float | None = None,
    ) -> Answer:
        """Call a method in the child. The default timeout is `scan_timeout`."""
        try:
            connection = self._connection or self._start()
            connection.send((method, arguments))
            answer = self._wait(connection, seconds or self._config.scan_timeout_seconds)
        except EOFError, ConnectionError:
            self.close()
            raise WhiteboxError(
                "the process that reads the table was killed, perhaps because memory ran out"
            ) from None
        except OSError as error:
            self.close()
            raise WhiteboxError(f"can't start a process to read the table: {error}") from None
        if isinstance(answer, WhiteboxError):
            raise answer
        return cast(Answer, answer)

    def scan(self) -> Shape:
        shape = self.ask(TableWork.scan)
        self.scanned = True
        return shape

    def close(self) -> None:
        self._connection, self.scanned = None, False
        self._resources.close()

    def _start(self) -> Connection:
        config = self._config
        parent, cache = self._folders()
        scratch = tempfile.mkdtemp(dir=parent)
        self._resources.callback(shutil.rmtree, scratch, ignore_errors=True)
        ours, theirs = Pipe()
        self._resources.enter_context(ours)
        with theirs:
            # In its own session, it survives a signal to our process group and can clean up.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.main", str(theirs.fileno()), scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._resources.callback(_stop, process)
        self._connection = ours
        self.exported = self.ask(
            TableWork.open, config.tables[self._table], cache, config.secret_variables
        )
        return ours

    def _wait(self, connection: Connection, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not self._stopping.is_set():
            if connection.poll(0.1):
                return connection.recv()
            if time.monotonic() > deadline:
                self.close()
                raise WhiteboxError(
                    f"reading the table took over {format_duration(seconds)}; raise scan_timeout"
                )
        raise Stopped


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.communicate(timeout=EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        # One that is stuck in a dead network mount can't even be killed.
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS)
