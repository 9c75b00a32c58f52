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

UNWIND_SECONDS = 1.5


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
        # A library's own message may quote a row or a password, so only its place is logged.
        traceback.print_tb(error.__traceback__)
        kind = type(error).__name__
        return WhiteboxError(f"{method.__name__} failed with {kind}; the log says where")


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
            work = TableWork(scratch, resources)
            while True:
                daemon.send(_answer(work, *daemon.recv()))
    finally:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        finally:
            _leave(scratch)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
