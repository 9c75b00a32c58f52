"""Rating tables, wherever they live: their shapes, their past and their samples."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Table
from whitebox_daemon.values.errors import WhiteboxError

_LIBRARIES = {"postgres": "psycopg", "spark": "pyspark"}


def open_table(
    settings: TableSettings, cache_dir: Path | None = None, *, sampling: bool = True
) -> Table:
    """Nothing is read yet, and nothing heavy is imported until the first scan.

    `cache_dir` is a private folder in which a file table keeps what it has counted. Without it,
    and unless `sampling` is off, the scan holds on to rows so that samples need no second pass.
    """
    table = _open(settings, cache_dir, sampling)
    table.local_path = settings.local_path
    return table


def _open(settings: TableSettings, cache_dir: Path | None, sampling: bool) -> Table:
    if settings.kind == "files":
        from whitebox_daemon.tables.files.table import FileTable

        return FileTable(settings, cache_dir, keep_rows=sampling and cache_dir is None)
    from whitebox_daemon.tables.sql.table import SqlTable

    library = _LIBRARIES.get(settings.kind)
    if library and not find_spec(library):
        raise WhiteboxError(f"this table needs: pip install 'whitebox-daemon[{settings.kind}]'")
    module = import_module(f"{__name__}.sql.{settings.kind}")
    return SqlTable(getattr(module, settings.kind.title())(settings))
