"""The process that scans and samples one table and runs its trials.

Arrow, pandas and a JVM never give their memory back, and can't all be interrupted. Here they end
with the work. Standard input closes when the daemon is done with this process or dies, even by
kill -9; trials are then killed and samples removed.
"""

import os
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.trials import environment, guard
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import DatedShape, Sampler, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

UNWIND_SECONDS = 1.5


class Work:
    """Its public methods are the requests that the daemon can make."""

    def __init__(self, scratch: Path, resources: ExitStack) -> None:
        self._scratch = scratch
        self._resources = resources
        self._sampler: Sampler | None = None
        self._samples = resources.enter_context(ExitStack())

    def open(self, settings: TableSettings, cache_dir: Path, secret_variables: list[str]) -> bool:
        environment.withhold(secret_variables)
        self._table = self._resources.enter_context(open_table(settings, cache_dir))
        self._resources.push(self._samples)
        return self._table.exported

    def change_token(self) -> str:
        return self._table.change_token()

    def scan(self) -> Shape:
        self._samples.close()
        self._sampler = None
        self._shape = self._table.scan()
        return self._shape

    def backfill(self) -> tuple[DatedShape, ...]:
        return self._table.backfill()

    def gather(
        self, workload: Workload, settings: guard.GuardSettings, state_dir: Path, seconds: float
    ) -> Evidence | str:
        """A round of trials on the table as last scanned, or what it had to give way to."""
        from whitebox_daemon.forecasting.cost import predict
        from whitebox_daemon.trials.gather import gather_evidence
        from whitebox_daemon.trials.runner import Interrupted

        deadline = time.monotonic() + seconds

        def interrupted() -> str | None:
            if time.monotonic() > deadline:
                return "the daily budget for trials is spent"
            return guard.obstacle(settings, state_dir, time.time())

        if self._sampler is None:
            self._sampler = self._samples.enter_context(self._table.sampler(self._scratch))
        try:
            return gather_evidence(
                workload,
                self._shape,
                self._sampler,
                self._scratch,
                predict=predict,
                interrupted=interrupted,
            )
        except Interrupted as reason:
            return str(reason)


def _answer(work: Work, name: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return getattr(work, name)(*arguments)
    except WhiteboxError as error:
        return WhiteboxError(str(error))
    except OSError as error:
        return WhiteboxError(f"{error.filename or name}: {error.strerror or type(error).__name__}")
    except Exception as error:
        # A library's own message may quote a row or a password, so only its place is logged.
        traceback.print_tb(error.__traceback__)
        return WhiteboxError(f"{name} failed with {type(error).__name__}; the log says where")


def _leave(scratch: Path) -> NoReturn:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _follow_daemon(scratch: Path) -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(UNWIND_SECONDS)
    _leave(scratch)


def _unwind(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit


def main(line: int, scratch: Path) -> NoReturn:
    os.set_inheritable(line, False)
    try:
        signal.signal(signal.SIGTERM, _unwind)
        threading.Thread(target=_follow_daemon, args=(scratch,), daemon=True).start()
        # When memory runs out, the retrain must be the last to go.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("900")
        with Connection(line) as daemon, ExitStack() as resources:
            work = Work(scratch, resources)
            while True:
                daemon.send(_answer(work, *daemon.recv()))
    finally:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        finally:
            _leave(scratch)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
