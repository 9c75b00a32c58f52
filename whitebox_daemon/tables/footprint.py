"""Where a table lies on this machine, so that nothing is written into it."""

from contextlib import suppress
from os.path import samestat
from pathlib import Path

from whitebox_daemon.tables.files.search import Search
from whitebox_daemon.tables.lake.folders import lake_at
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.sqlite_file import COMPANIONS, companion
from whitebox_daemon.values.errors import WhiteboxError


def is_in_table(settings: TableSettings, file: Path) -> bool:
    """Whether the file is one of the table's, by any name, or would be once it is written."""
    if (table := settings.local_path) is None:
        return False
    if settings.kind == "sqlite":
        return any(is_same_file(file, companion(table, ending)) for ending in ("", *COMPANIONS))
    if _is_in_lake(table, file):
        return True
    search = Search(table)
    with suppress(OSError, WhiteboxError):
        status = file.stat()
        if any(samestat(part, status) for _, part in search.files()):
            return True
    return search.would_take(file)


def folder_is_in_table(settings: TableSettings, folder: Path) -> bool:
    """Whether what is kept in the folder, which need not exist, would be counted as ratings."""
    table = settings.local_path
    if table is None or settings.kind == "sqlite":
        return False
    return _is_in_lake(table, folder) or Search(table).would_take_from(folder)


def _is_in_lake(table: Path, path: Path) -> bool:
    """All of its folder is the table's: the log too, and whatever its clean-up would delete."""
    lake = lake_at(table)
    return lake is not None and path.resolve().is_relative_to(lake.folder.resolve())


def is_same_file(one: Path, other: Path) -> bool:
    """Through any links. Neither need exist."""
    with suppress(OSError):
        return one.samefile(other)
    return one.resolve() == other.resolve()
