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

    @property
    def key(self) -> str:
        """The name of its extra, and Spark's name for it."""
        return self.name.lower()


DELTA = Format("Delta", "_delta_log", "[0-9]*")
HUDI = Format("Hudi", ".hoodie", "hoodie.properties*")
ICEBERG = Format("Iceberg", "metadata", "[0-9v]*.metadata.json*")
FORMATS = (DELTA, HUDI, ICEBERG)
"""A table may publish copies of its log in the other formats, and those lag. The first is read."""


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


def refuse_files_of_lakes(files: Iterable[Path]) -> None:
    """Only a lake table's log can say which rows of its files count."""
    folders = set()
    for file in files:
        if not _NOT_OF_A_LAKE.search(file.name):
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
        "rows; read it by its name, with `spark` and `table`"
    )
