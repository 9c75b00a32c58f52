"""Hudi tables, through hudi, which merges the logs of a merge-on-read table."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiFileSlice, HudiReadOptions, HudiTable

from whitebox_daemon.tables.lake.folders import Lake
from whitebox_daemon.tables.lake.version import BATCH_ROWS, beyond_library

_ORDERING = ("hoodie.table.ordering.fields", "hoodie.table.precombine.field")


class Hudi:
    def __init__(self, lake: Lake) -> None:
        self._table = table = HudiTable(str(lake.folder.resolve()))
        if cause := _why_misread(table, lake):
            raise beyond_library(lake, cause)
        slices = table.get_file_slices()
        if _misses_writes(table, slices):
            cause = "it misses files that commits wrote, as it may while a compaction is pending"
            raise beyond_library(lake, cause)
        own = (field for field in table.get_schema() if not field.name.startswith("_hoodie_"))
        self.schema = pa.schema(own)
        self.file_sizes = [each.total_size_bytes() for each in slices]

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        options = HudiReadOptions(projection=columns).with_batch_size(BATCH_ROWS)
        yield from self._table.read_stream(options)

    def write_sample(self, rows: pa.Table, folder: Path) -> None:
        """Without a log, since the library only reads."""
        pq.write_table(rows, folder / "ratings.parquet")


def _why_misread(table: HudiTable, lake: Lake) -> str | None:
    """For such tables the library gives other rows than Spark does, and no error."""
    options = table.hudi_options()
    if options.get("hoodie.bootstrap.base.path"):
        return "it was bootstrapped from files outside it"
    if table.is_mor and any("." in options.get(key, "") for key in _ORDERING):
        return "its updates are ordered by a nested field"
    for change in (lake.folder / lake.format.log / ".schema").glob("[0-9]*.schemacommit"):
        schemas = json.loads(change.read_bytes() or "{}").get("schemas", ())
        fields = {(field["id"], field["name"]) for each in schemas for field in each["fields"]}
        if len(dict(fields)) < len(fields):
            return "a column has been renamed"
    return None


def _misses_writes(table: HudiTable, slices: list[HudiFileSlice]) -> bool:
    """The slices must hold the newest file of each file group that hasn't been replaced."""
    timeline = table.get_timeline()
    commits = timeline.get_completed_commits() + timeline.get_completed_deltacommits()
    commits += timeline.get_completed_replacecommits()
    last_written: dict[str, str] = {}
    for commit in sorted(commits, key=lambda each: each.timestamp):
        told = json.loads(timeline.get_instant_metadata_in_json(commit) or "{}")
        writes = _listed(told.get("partitionToWriteStats"))
        last_written |= {w["fileId"]: Path(w["path"]).name for w in writes if w.get("path")}
        for group in _listed(told.get("partitionToReplaceFileIds")):
            last_written.pop(group, None)
    files = {name for each in slices for name in (each.base_file_name, *each.log_file_names)}
    return not files.issuperset(last_written.values())


def _listed(by_partition: dict[str, list[Any]] | None) -> list[Any]:
    return [each for some in (by_partition or {}).values() for each in some]
