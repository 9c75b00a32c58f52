"""Reading an SQLite file without writing to it or beside it, and without holding up its owner.

With a write-ahead log in use, readers block nobody. Otherwise any read lock blocks writers, so the
file is read without one, and the answer is thrown away if the file changed meanwhile. It is then
read again from a private copy.
"""

import fcntl
import math
import os
import shutil
import sqlite3
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from whitebox_daemon.tables.files.parts import look_at
from whitebox_daemon.tables.scratch import scratch_folder
from whitebox_daemon.values.errors import WhiteboxError

JOURNAL, LOG, LOG_INDEX = COMPANIONS = ("-journal", "-wal", "-shm")

_WAIT_FOR_LULL_SECONDS = 3.0
_BRIEF_LOCK_SECONDS = 0.1
_RETRY_SECONDS = 0.001
# From SQLite's file format: the bytes that a reader locks, and the sizes of the headers. Each
# header holds a counter of commits, or a number that is drawn anew when the file is reused.
_SHARED_START, _SHARED_LENGTH = 2**30 + 2, 510
_HEADER_BYTES = {"": 100, JOURNAL: 28, LOG: 32, LOG_INDEX: 48}
_USES_LOG_AT, _USES_LOG = 18, b"\x02"
_UNLOCKED = "?immutable=1"

# Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's too. So
# threads take turns at each file.
_turns: dict[Path, threading.RLock] = {}

type Reader[Result] = Callable[[str], Result]
"""A reader takes a URI to connect to, and closes its connection before it returns."""


def companion(path: Path, ending: str) -> Path:
    return Path(f"{path.resolve()}{ending}")


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._turn = _turns.setdefault(path.resolve(), threading.RLock())

    def state(self) -> list[object]:
        """Differs after any commit."""
        with self._turn:
            state: list[object] = [look_at(self._path).version, self._header("")]
            if self._header(LOG):
                state += [self._stamp(LOG), self._header(LOG_INDEX)]
            return state

    def glance[Result](self, reader: Reader[Result]) -> Result:
        """Read without waiting, at the risk of seeing a commit half done."""
        with self._turn, self._live() as live:
            return reader(live or _unlocked(self._path))

    def read[Result](self, reader: Reader[Result]) -> Result:
        """`reader` may be called twice; its last call sees the file as it was after a commit."""
        with self._turn:
            with self._live() as live:
                if live:
                    return reader(live)
            before = self._whole_state()
            if not self._needed_companions():
                try:
                    result = reader(_unlocked(self._path))
                    if self._whole_state() == before:
                        return result
                except WhiteboxError:
                    if self._whole_state() == before:
                        raise
            with scratch_folder() as folder:
                return self._read_changing(reader, folder / "copy")

    @contextmanager
    def _live(self) -> Iterator[str | None]:
        """A URI for reading through the owner's write-ahead log, if one is in use.

        SQLite creates a missing log, under our user, which the owner then can't write to. The
        lock keeps the owner from removing its log between our look and SQLite's.
        """
        if self._uses_log():
            with self._read_lock() as is_locked:
                if is_locked and self._uses_log():
                    yield f"{_uri(self._path)}?mode=ro&readonly_shm=1"
                    return
        yield None

    def _uses_log(self) -> bool:
        return self._header("").startswith(_USES_LOG, _USES_LOG_AT) and all(
            companion(self._path, ending).exists() for ending in (LOG, LOG_INDEX)
        )

    def _read_changing[Result](self, reader: Reader[Result], copy: Path) -> Result:
        """A copy needs a far shorter lull between writes than a query does."""
        lock_from = time.monotonic() + _WAIT_FOR_LULL_SECONDS
        give_up, copy_seconds = lock_from + _WAIT_FOR_LULL_SECONDS, math.inf
        while True:
            with self._live() as live:
                if live:
                    return reader(live)
            started = time.monotonic()
            if started < lock_from:
                before = self._whole_state()
                self._copy_to(copy)
                copy_seconds = min(copy_seconds, time.monotonic() - started)
                if self._whole_state() == before:
                    return reader(_recovered(copy))
            elif copy_seconds > _BRIEF_LOCK_SECONDS or started > give_up:
                raise WhiteboxError(
                    f"{self._path} is written so often that reading it would block its writer; "
                    "run PRAGMA journal_mode=WAL on it once"
                )
            elif self._copied_under_lock(copy):
                return reader(_recovered(copy))
            time.sleep(_RETRY_SECONDS)

    def _copied_under_lock(self, copy: Path) -> bool:
        with self._read_lock() as is_locked:
            if is_locked:
                self._copy_to(copy)
            # The lock doesn't stop a writer that uses a log.
            return is_locked and not self._uses_log()

    def _copy_to(self, copy: Path) -> None:
        """The file first: a journal is written before the pages that it can restore."""
        for ending in ("", *COMPANIONS):
            companion(copy, ending).unlink(missing_ok=True)
        # Filling the disk could stop the database's writer.
        if 2 * self._path.stat().st_size > shutil.disk_usage(copy.parent).free:
            raise WhiteboxError(
                f"{self._path} is being written, and a copy would take over half of the free space "
                f"in {copy.parent.parent}; run PRAGMA journal_mode=WAL on it once, or set TMPDIR"
            )
        shutil.copyfile(self._path, copy)
        for ending in self._needed_companions():
            with suppress(FileNotFoundError):
                shutil.copyfile(companion(self._path, ending), companion(copy, ending))

    @contextmanager
    def _read_lock(self) -> Iterator[bool]:
        """The lock of an SQLite reader, if it is free. Only closing this descriptor drops it."""
        lock = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, _SHARED_START, _SHARED_LENGTH, 0)
        with self._path.open("rb") as file:
            try:
                fcntl.fcntl(file, fcntl.F_OFD_SETLK, lock)
            except BlockingIOError:
                is_locked = False
            else:
                is_locked = True
            yield is_locked

    def _needed_companions(self) -> list[str]:
        """The journal or log that the file needs: in mid-commit, or after a writer's crash."""
        return [ending for ending in (JOURNAL, LOG) if any(self._header(ending)[:8])]

    def _whole_state(self) -> list[object]:
        return [self.state(), *map(self._stamp, self._needed_companions())]

    def _stamp(self, ending: str) -> object:
        """Without the ctime, which an SQLite reader changes when it runs as root."""
        with suppress(FileNotFoundError):
            status = companion(self._path, ending).stat()
            return status.st_size, status.st_mtime_ns, self._header(ending)
        return None

    def _header(self, ending: str) -> bytes:
        with suppress(FileNotFoundError), companion(self._path, ending).open("rb") as file:
            return file.read(_HEADER_BYTES[ending])
        return b""


def _uri(path: Path) -> str:
    # Path.as_uri would import urllib.request and ssl, which slows the gate.
    return f"file://{quote(os.fsencode(path.absolute()))}"


def _unlocked(path: Path) -> str:
    return f"{_uri(path)}{_UNLOCKED}"


def is_unlocked(uri: str) -> bool:
    """Whether a reader of this URI may open several connections, and see one state in all."""
    return uri.endswith(_UNLOCKED)


def _recovered(copy: Path) -> str:
    """Opening our copy for writing undoes an unfinished commit, and takes in the log."""
    with closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("PRAGMA journal_mode = DELETE")
    return _unlocked(copy)
