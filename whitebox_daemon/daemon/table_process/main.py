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
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from whitebox_daemon.daemon.table_process.work import TableWork
from whitebox_daemon.values.errors import WhiteboxError

CLEANUP_SECONDS = 1.5
"""How long the main thread has to stop its trials once the daemon has let go of this process."""


def _answer(
    work: TableWork, method: Callable[..., object], arguments: tuple[object, ...]
) -> object:
    try:
        return method(work, *arguments)
    except WhiteboxError as error:
        return WhiteboxError(str(error))
    except OSError as error:
        # A part's path may hold an id, as in user=ann/part-0.csv.
        return WhiteboxError(f"{method.__name__} failed: {error.strerror or type(error).__name__}")
    except Exception as error:
        # A library's own message may quote a row or a password, so only the traceback is logged.
        traceback.print_tb(error.__traceback__)
        kind = type(error).__name__
        return WhiteboxError(f"{method.__name__} failed with {kind}; see the traceback in the log")


def _clean_up_and_exit(scratch: Path) -> NoReturn:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _exit_when_stdin_closes(scratch: Path) -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(CLEANUP_SECONDS)
    _clean_up_and_exit(scratch)


def _raise_exit(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit


def main(descriptor: int, scratch: Path) -> NoReturn:
    os.set_inheritable(descriptor, False)
    try:
        signal.signal(signal.SIGTERM, _raise_exit)
        threading.Thread(target=_exit_when_stdin_closes, args=(scratch,), daemon=True).start()
        # When memory runs out, the retrain must be the last process that the kernel kills.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("900")
        with Connection(descriptor) as daemon, ExitStack() as resources:
            work = TableWork(scratch, resources)
            while True:
                daemon.send(_answer(work, *daemon.recv()))
    finally:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        finally:
            _clean_up_and_exit(scratch)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
