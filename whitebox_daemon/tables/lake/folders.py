"""Which folders are lake tables. Standard library only: the gate and the idle daemon use this."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError

# No lake table keeps its rows in such files, so one that was saved in its folder is its own table.
_NOT_OF_A_LAKE = re.compile(
    r"\.([ct]sv|txt|dat|data|jsonl|ndjson|mtx|npz|xlsx?|zip)(\.(gz|bz2|xz))?$", re.IGNORECASE
)


@dataclass(frozen=True)
class Format:
    name: str
    log: str
    """The folder in the table that holds its log."""
    marker: str
    """A glob for files in that folder. Only a table of this format has any."""
    commits: str
    """The pattern of the names that a finished commit leaves there."""
    library: str

    @property
    def key(self) -> str:
        """The name of its extra, and Spark's name for it."""
        return self.name.lower()


DELTA = Format("Delta", "_delta_log", "[0-9]*", r"\d+\..*(json|parquet)", "deltalake")
HUDI = Format("Hudi", ".hoodie", "hoodie.properties*", r"[\d_]+\.\w*commit", "hudi")
ICEBERG = Format(
    "Iceberg",
    "metadata",
    "[0-9v]*.metadata.json*",
    r"v?(\d+).*\.metadata\.json(\.gz)?",
    "pyiceberg",
)
FORMATS = (DELTA, HUDI, ICEBERG)
"""A table may publish copies of its log in the other formats, and those lag. The first is read."""


@dataclass(frozen=True)
class Lake:
    folder: Path
    format: Format
    named_commit: str | None = None
    """Iceberg's tools take a table by its current metadata file, so a user may give that."""

    def commits(self) -> list[Path]:
        """In the order of their numbers. Raises OSError."""
        log, pattern = self.folder / self.format.log, re.compile(self.format.commits)
        # Hudi 1.0 moved its commits to a folder of their own.
        folder = log / "timeline" if (log / "timeline").is_dir() else log
        names = filter(pattern.fullmatch, os.listdir(folder))  # noqa: PTH208
        return [
            folder / name
            for name in sorted(names, key=lambda name: (len(name.partition(".")[0]), name))
        ]

    def signs_of_change(self) -> object:
        """A commit is never edited, but a table may be made anew with the same names."""
        try:
            commits = self.commits()
            last = [(each.st_size, each.st_ctime_ns) for each in map(Path.stat, commits[-1:])]
        except OSError as error:
            log = self.folder / self.format.log
            raise WhiteboxError(f"{log}: can't be read: {error.strerror}") from None
        return self.folder.resolve(), [each.name for each in commits], last


def lake_at(path: Path | None) -> Lake | None:
    """The table that this path names as a whole."""
    if path is None:
        return None
    if path.parent.name == ICEBERG.log and re.fullmatch(ICEBERG.commits, path.name):
        return Lake(path.parent.parent, ICEBERG, path.name) if path.is_file() else None
    return Lake(path, found) if (found := format_of(path)) else None


def format_of(folder: Path) -> Format | None:
    for each in FORMATS:
        with suppress(OSError):
            log = folder / each.log
            # A log that this user may not list is a log all the same, unless its name is common.
            if log.is_dir() and (
                any(log.glob(each.marker)) or (each != ICEBERG and not os.access(log, os.R_OK))
            ):
                return each
    return None


def may_be_of_a_lake(file_name: str) -> bool:
    return not _NOT_OF_A_LAKE.search(file_name)


def refuse_files_of_lakes(files: Iterable[Path]) -> None:
    """Only a lake table's log can say which rows of its files count."""
    folders = set()
    for file in files:
        if may_be_of_a_lake(file.name):
            folders.add(file.parent)
            if file.is_symlink():
                folders.add(file.resolve().parent)
    real = {folder.resolve() for folder in folders}
    for folder in sorted(real.union(*(each.parents for each in real)), reverse=True):
        if found := format_of(folder):
            raise read_as_files(str(folder), found)


def read_as_files(folder: str, found: Format) -> WhiteboxError:
    return WhiteboxError(
        f"these files belong to the {found.name} table {folder}, and may hold replaced or deleted "
        "rows; give that folder itself as the table"
    )
