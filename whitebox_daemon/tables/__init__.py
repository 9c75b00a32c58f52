"""Rating tables, wherever they live: their shapes, their past and their samples."""

from pathlib import Path

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Table


def open_table(
    settings: TableSettings, cache_dir: Path | None = None, *, sampling: bool = True
) -> Table:
    """Nothing is read yet, and nothing heavy is imported until the first scan.

    `cache_dir` is a private folder in which a file table keeps what it has counted. Without it,
    and unless `sampling` is off, the scan holds on to rows so that samples need no second pass.
    """
    from whitebox_daemon.tables.files.table import FileTable

    return FileTable(settings, cache_dir, keep_rows=sampling and cache_dir is None)
