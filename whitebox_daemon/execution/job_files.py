"""Whether the code and settings that a job read in its trials are still the same.

A job file's path names a file, or is one of two patterns: `folder/numpy-*-info` for an installed
distribution at whatever version, and `folder/*.yaml` for the names in a folder of settings.

The gate comes this way, so nothing here may import anything heavy.
"""

import hashlib
import os
import re
from collections.abc import Iterable

from whitebox_daemon.values.trial import JobFile

EDITED_MEANWHILE = "edited during the trials"
"""In place of a mark, where we can't know which version the trials read."""
SMALL_LIBRARY_FILES = 100
"""A distribution with no more sources, as a team's own is, is also watched for edits in place."""

_ANY_VERSION = "-*-info"
_SOURCES = (".py", ".yaml", ".yml", ".toml", ".ini", ".cfg")
# A longer list of a distribution's files isn't worth reading to find that it is no small one.
_SMALL_RECORD_BYTES = 64 << 10
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def job_file(path: str) -> JobFile:
    """One that is absent has an empty mark and digest."""
    watched = _watched(path)
    return JobFile(path, watched.mark(), watched.digest())


def changed_file(files: Iterable[JobFile]) -> str | None:
    """The path of one that differs now. Raises PermissionError where this user can't tell."""
    refusal = None
    for file in files:
        try:
            if file.mark == EDITED_MEANWHILE:
                return file.path
            now = _watched(file.path)
            if now.mark() != file.mark and now.digest() != file.digest:
                return file.path
        except PermissionError as error:
            refusal = error
        except OSError:
            return file.path  # The job can't read it either, as with a loop of symbolic links.
    if refusal:
        raise refusal
    return None


def distribution_pattern(folder: str, name: str) -> str:
    return f"{folder}/{distribution_name(name)}{_ANY_VERSION}"


def distribution_name(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def installed_in(folder: str) -> dict[str, list[str]]:
    """For each distribution's name its `.dist-info` or `.egg-info`; rarely, more than one."""
    found: dict[str, list[str]] = {}
    for entry in _listing(folder):
        if entry.endswith((".dist-info", ".egg-info")):
            name = entry.rpartition(".")[0].partition("-")[0]
            found.setdefault(name.lower().replace(".", "_"), []).append(entry)
    return found


def recorded_files(info: str) -> dict[str, str]:
    """A distribution's files with their hashes, without those that differ between installs."""
    try:
        with open(f"{info}/RECORD", encoding="utf-8", errors="replace") as record:
            rows = [line.rsplit(",", 2) for line in record]
    except _ABSENT:
        return {}
    return {
        row[0]: row[1]
        for row in rows
        if row[1:] and not (row[0].startswith("../") or "-info/" in row[0] or ".pyc" in row[0])
    }


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except _ABSENT:
        return []


def _summary(parts: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()[:16] if parts else ""


class _File:
    def __init__(self, path: str) -> None:
        self._path = path

    def mark(self) -> str:
        try:
            status = os.stat(self._path)
        except _ABSENT:
            return ""
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def digest(self) -> str:
        if not self.mark() or not os.path.isfile(self._path):
            return ""
        try:
            with open(self._path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except _ABSENT:
            return ""


class _Names:
    def __init__(self, folder: str, ending: str) -> None:
        self._names = [each for each in _listing(folder) if each.endswith(ending)]

    def digest(self) -> str:
        return _summary(self._names)

    mark = digest


class _Distribution:
    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._infos = folder, installed_in(folder).get(name, [])

    def mark(self) -> str:
        records = [_File(f"{self._folder}/{info}/RECORD") for info in self._infos]
        return _summary([*self._infos, *(each.mark() for each in records + self._sources())])

    def digest(self) -> str:
        records = (recorded_files(f"{self._folder}/{info}") for info in self._infos)
        hashes = sorted(",".join(row) for record in records for row in record.items())
        return _summary([*self._infos, *hashes, *(each.digest() for each in self._sources())])

    def _sources(self) -> list[_File]:
        names: list[str] = []
        for info in (f"{self._folder}/{each}" for each in self._infos):
            record = f"{info}/RECORD"
            if os.path.exists(record) and os.path.getsize(record) <= _SMALL_RECORD_BYTES:
                names += (name for name in recorded_files(info) if name.endswith(_SOURCES))
        small = len(names) <= SMALL_LIBRARY_FILES
        return [_File(f"{self._folder}/{name}") for name in sorted(names)] if small else []


def _watched(path: str) -> _File | _Names | _Distribution:
    folder, name = os.path.split(path)
    if name.endswith(_ANY_VERSION):
        return _Distribution(folder, name.removesuffix(_ANY_VERSION))
    return _Names(folder, name[1:]) if name.startswith("*.") else _File(path)
