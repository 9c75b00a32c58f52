"""A lake table. Its library is imported on first use, so that watching one stays light."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING

from whitebox_daemon.tables.lake.folders import Lake
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Reading, Table
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.lake.source import LakeSource


class LakeTable(Table):
    def __init__(self, lake: Lake, settings: TableSettings, keep_rows: bool) -> None:
        self._lake, self.local_path = lake, lake.folder
        self._settings = settings
        self._keep_rows = keep_rows

    @cached_property
    def _rows(self) -> LakeSource:
        from whitebox_daemon.tables.lake.source import LakeSource

        return LakeSource(self._lake, self._settings, self._keep_rows)

    def change_token(self) -> str:
        return hashlib.sha256(ascii(self._lake.signs_of_change()).encode()).hexdigest()[:32]

    def reading(self) -> Reading:
        return self._rows.reading()

    def scan(self) -> Shape:
        return self._rows.scan()

    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        return self._rows.backfill(points)

    def subsets(self) -> Subsets:
        return self._rows.subsets()

    def _source(self) -> LakeSource:
        return self._rows
