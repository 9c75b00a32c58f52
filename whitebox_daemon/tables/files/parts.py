"""The files that make up a table. Standard library only: the gate and the idle daemon use this."""

import glob
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

# What writers leave beside the parts: markers, checksums, notes and files not yet complete.
NOT_A_PART = re.compile(
    r"[._~]|(readme|licen[cs]e|manifest|thumbs\.db|desktop\.ini)"
    r"|.*(\.(crc|md5|sha\d*|md|tmp|temp|part|partial|inprogress|bak|swp|lock)|~|_copying_)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Part:
    path: Path
    size: int
    modified_ns: int
    version: str
    """Differs after any write, even one that restores the modification time."""


def list_parts(path: Path) -> list[Part]:
    try:
        parts = [look_at(file) for file in _files(path)]
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not parts:
        raise WhiteboxError(f"{path}: there is no such file, or it holds no parts; check the path")
    return parts


def look_at(path: Path) -> Part:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise WhiteboxError(f"{path} is not a regular file; save the ratings to one first")
    version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Part(path, status.st_size, status.st_mtime_ns, version)


def stored_bytes(settings: TableSettings) -> int | None:
    """The size of a file table's parts, and None for a database."""
    if settings.kind != "files" or settings.path is None:
        return None
    return sum(part.size for part in list_parts(settings.path))


def unreadable(path: Path, error: OSError) -> WhiteboxError:
    return WhiteboxError(f"{path}: can't be read: {error.strerror or error}")


def _files(path: Path) -> list[Path]:
    # A name that exists is never a pattern: `a[1].csv` is not `a1.csv`.
    if path.exists():
        return _under(path)
    found = map(Path, sorted(glob.glob(str(path), recursive=True), key=_natural))  # noqa: PTH207
    wanted = (match for match in found if not NOT_A_PART.match(match.name))
    return list(dict.fromkeys(file for match in wanted for file in _under(match)))


def _under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists():
        raise WhiteboxError(
            f"{path} is a Delta table, whose folder also holds deleted rows; "
            "read it by its name, with `spark` and `table`"
        )
    names = sorted(os.listdir(path), key=_natural)  # noqa: PTH208
    return [file for name in names if not NOT_A_PART.match(name) for file in _under(path / name)]


def _natural(name: str) -> str:
    """Sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
