"""Whether the code and settings that a job read in its trials are still the same.

The gate comes this way, so nothing here may import anything heavy.
"""

import hashlib
import os
from collections.abc import Iterable

from whitebox_daemon.values.trial import JobFile


def job_file(path: str) -> JobFile:
    return JobFile(path, _mark(path), _digest(path))


def changed_file(files: Iterable[JobFile]) -> str | None:
    """The path of one that differs now. Raises PermissionError where this user can't tell."""
    differing = (f for f in files if _mark(f.path) != f.mark and _digest(f.path) != f.digest)
    return next((each.path for each in differing), None)


def _mark(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116
    except FileNotFoundError, NotADirectoryError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(path: str) -> str:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return ""
