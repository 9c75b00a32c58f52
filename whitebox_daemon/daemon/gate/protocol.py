"""What the gate must know of the table and the job's files, and how it asks the daemon for it.

The question is one line of JSON on a Unix socket in the state folder, and so is the answer.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from whitebox_daemon.history.records import decode, encode
from whitebox_daemon.values.table import Shape

SOCKET_NAME = "gate.sock"


@dataclass(frozen=True)
class Question:
    workload: str
    source: str
    """The daemon answers only if its config gives the workload the same table."""


@dataclass(frozen=True)
class Sighting:
    shape: Shape | None = None
    """Of a file or SQLite table, as it is now."""
    stored_bytes: int | None = None
    """Of a live database, which is not counted for the gate."""
    table_error: str | None = None
    changed_file: str | None = None


@contextmanager
def socket_path(state_dir: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, which a state folder's alone can pass."""
    folder = os.open(state_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def ask_daemon(state_dir: Path, question: Question, seconds: float) -> Sighting | None:
    """None where no daemon can answer. Raises TimeoutError if one takes too long."""
    try:
        with socket.socket(socket.AF_UNIX) as line, socket_path(state_dir) as path:
            line.settimeout(seconds)
            line.connect(path)
            line.sendall(f"{encode(question)}\n".encode())
            with line.makefile() as answers:
                answer = answers.readline()
    except TimeoutError:
        raise
    except OSError:
        return None
    return decode(Sighting, answer) if answer.endswith("\n") else None
