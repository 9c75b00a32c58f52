"""Opening the history, and saying what is wrong when that fails.

The gate and the retrain wrapper run as other users of the daemon's group. SQLite's write-ahead log
would have them create files that the daemon can't write, so the database keeps one rollback
journal, which is emptied rather than deleted and has the database's own mode.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from whitebox_daemon.values.errors import WhiteboxError

FILE_NAME = "history.sqlite3"
VERSION = 2
LOCK_WAIT_SECONDS = 3.0

_ADVICE = {
    sqlite3.SQLITE_BUSY: "close the program that holds it",
    sqlite3.SQLITE_FULL: "free some space",
    sqlite3.SQLITE_IOERR: "check the disk and its free space",
    sqlite3.SQLITE_READONLY: "this user needs write access to it and to its folder",
    sqlite3.SQLITE_CANTOPEN: "this user needs access to it and to its folder",
}
_DAMAGED = "it is left as it is; restore a copy, or move it away to start a new history"


class HistoryError(WhiteboxError):
    """The database can't be read or written."""


@contextmanager
def explained(state_dir: Path) -> Iterator[None]:
    path = state_dir / FILE_NAME
    try:
        yield
    except sqlite3.Error as error:
        advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _DAMAGED)
        raise HistoryError(f"{path}: {error}; {advice}") from None
    except OSError as error:
        raise HistoryError(f"{error.filename or path}: {error.strerror}; check state_dir") from None
    except ValueError as error:
        raise HistoryError(f"{path} holds a damaged record ({error}); {_DAMAGED}") from None


def make_state_dir(state_dir: Path) -> None:
    """New files in it get its group, whichever user makes them."""
    with explained(state_dir), suppress(FileExistsError):
        state_dir.mkdir(parents=True)
        # systemd's RestrictSUIDSGID= forbids this, and then the unit's umask decides.
        with suppress(PermissionError):
            state_dir.chmod(0o2770)


def create(state_dir: Path) -> None:
    make_state_dir(state_dir)
    with suppress(FileExistsError):
        file = os.open(state_dir / FILE_NAME, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o660)
        os.fchmod(file, 0o660)
        os.close(file)


def connect(state_dir: Path) -> sqlite3.Connection:
    """Writable where the user may write, so that even a reader can undo a commit cut short."""
    # Path.as_uri would import all of urllib.request, which the gate has no time for.
    address = f"file://{quote(os.fsencode((state_dir / FILE_NAME).absolute()))}?mode=rw"
    connection = sqlite3.connect(
        address, timeout=LOCK_WAIT_SECONDS, uri=True, isolation_level=None, check_same_thread=False
    )
    try:
        version(connection, state_dir)
        connection.execute("PRAGMA journal_mode = TRUNCATE")
    except BaseException:
        connection.close()
        raise
    return connection


def version(connection: sqlite3.Connection, state_dir: Path) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > VERSION:
        raise HistoryError(
            f"{state_dir / FILE_NAME} was written by a newer Whitebox (format {found}, where this "
            f"one reads {VERSION}); it is left as it is, so upgrade, or choose another state_dir"
        )
    return found
