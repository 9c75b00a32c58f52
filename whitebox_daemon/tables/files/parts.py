"""The files that make up a table. Standard library only: the gate and the idle daemon use this."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from whitebox_daemon.tables.files.search import Search
from whitebox_daemon.tables.lake.folders import lake_at, refuse_files_of_lakes
from whitebox_daemon.values.errors import WhiteboxError


@dataclass(frozen=True)
class Part:
    path: Path
    size: int
    modified_ns: int
    version: str
    """Differs after any write, even one that restores the modification time."""


def list_parts(path: Path) -> list[Part]:
    """A lake table's own path gives its files, current or not. Any other way to them is refused."""
    try:
        parts = [_part(file, status) for file, status in Search(path).files()]
        if not lake_at(path):
            refuse_files_of_lakes(part.path for part in parts)
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not parts:
        raise WhiteboxError(f"{path}: there is no such file, or it holds no parts; check the path")
    return parts


def look_at(path: Path) -> Part:
    return _part(path, path.stat())


def _part(path: Path, status: os.stat_result) -> Part:
    if not stat.S_ISREG(status.st_mode):
        raise WhiteboxError(f"{path} is not a regular file; save the ratings to one first")
    version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Part(path, status.st_size, status.st_mtime_ns, version)


def unreadable(path: Path, error: OSError) -> WhiteboxError:
    return WhiteboxError(f"{path}: can't be read: {error.strerror or error}")
