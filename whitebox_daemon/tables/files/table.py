"""A table in files. The reading is imported on first use, so that watching one stays light."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Reading, Table
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.files.source import FileSource


class FileTable(Table):
    def __init__(self, settings: TableSettings, cache_dir: Path | None, keep_rows: bool) -> None:
        assert settings.path is not None
        self._path = settings.path
        self._settings = settings
        self._cache_dir = cache_dir
        self._keep_rows = keep_rows

    @cached_property
    def _files(self) -> FileSource:
        from whitebox_daemon.tables.files.source import FileSource

        return FileSource(self._path, self._settings, self._cache_dir, self._keep_rows)

    def change_token(self) -> str:
        return hashlib.sha256(ascii(list_parts(self._path)).encode()).hexdigest()[:32]

    def reading(self) -> Reading:
        return self._files.reading()

    def scan(self) -> Shape:
        return self._files.scan()

    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        return self._files.backfill(points)

    def subsets(self) -> Subsets:
        return self._files.subsets()

    def _source(self) -> FileSource:
        return self._files
