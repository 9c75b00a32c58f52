"""Rating tables, wherever they live: their shapes, now and earlier, and their samples."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from whitebox_daemon.tables.lake.folders import lake_at
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Table
from whitebox_daemon.values.errors import WhiteboxError

if TYPE_CHECKING:
    from whitebox_daemon.tables.sql.engine import Engine


def open_table(
    settings: TableSettings, cache_dir: Path | None = None, *, sampling: bool = True
) -> Table:
    """Nothing is read yet, and nothing heavy is imported until the first scan.

    `cache_dir` is a private folder in which a file table keeps what it has counted. Without it,
    and unless `sampling` is off, the scan holds on to rows so that samples need no second pass.
    """
    table = _open(settings, cache_dir, sampling)
    table.local_path = table.local_path or settings.local_path
    return table


def _open(settings: TableSettings, cache_dir: Path | None, sampling: bool) -> Table:
    if settings.kind == "files" and (lake := lake_at(settings.path)):
        _require(
            lake.format.library, lake.format.key, f"{lake.folder}, in {lake.format.name} format,"
        )
        from whitebox_daemon.tables.lake.table import LakeTable

        return LakeTable(lake, settings, keep_rows=sampling and cache_dir is None)
    if settings.kind == "files":
        from whitebox_daemon.tables.files.table import FileTable

        return FileTable(settings, cache_dir, keep_rows=sampling and cache_dir is None)
    if settings.kind == "sqlite":
        from whitebox_daemon.tables.sql.sqlite import Sqlite
        from whitebox_daemon.tables.sql.sqlite_table import SqliteTable

        return SqliteTable(Sqlite(settings))
    from whitebox_daemon.tables.sql.table import SqlTable

    return SqlTable(_engine(settings, settings.kind))


def _engine(settings: TableSettings, kind: Literal["postgres", "spark"]) -> Engine:
    match kind:
        case "postgres":
            _require("psycopg", extra="postgres")
            from whitebox_daemon.tables.sql.postgres import Postgres

            return Postgres(settings)
        case "spark":
            _require("pyspark", extra="spark")
            from whitebox_daemon.tables.sql.spark import Spark

            return Spark(settings)


def _require(library: str, extra: str, table: str = "this table") -> None:
    if not find_spec(library):
        raise WhiteboxError(f"{table} needs: pip install 'whitebox-daemon[{extra}]'")
