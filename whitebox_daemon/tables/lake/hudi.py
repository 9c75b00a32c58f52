"""Hudi tables, through hudi, which merges the logs of a merge-on-read table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiFileSlice, HudiReadOptions, HudiTable

from whitebox_daemon.tables.lake.folders import HUDI, Lake
from whitebox_daemon.tables.lake.version import BATCH_ROWS, beyond_library

_ORDERING = ("hoodie.table.ordering.fields", "hoodie.table.precombine.field")
_ADDS_COLUMNS = "hoodie.populate.meta.fields"
_SAMPLE_INSTANT = "20200101000000000"
_SAMPLE_PROPERTIES = """\
hoodie.table.name=ratings
hoodie.table.type=COPY_ON_WRITE
hoodie.table.version=6
hoodie.timeline.layout.version=1
hoodie.table.keygenerator.class=org.apache.hudi.keygen.NonpartitionedKeyGenerator
"""


class Hudi:
    def __init__(self, lake: Lake) -> None:
        self._table = table = HudiTable(str(lake.folder.resolve()))
        if cause := _why_misread(table, lake):
            raise beyond_library(lake, cause)
        slices = table.get_file_slices()
        if _misses_writes(table, slices):
            cause = "it misses files that commits wrote, as it may while a compaction is pending"
            raise beyond_library(lake, cause)
        self._has_added = table.hudi_options().get(_ADDS_COLUMNS, "true").lower() == "true"
        self.schema = table.get_schema_with_meta_fields() if self._has_added else table.get_schema()
        self.own_names = [name for name in self.schema.names if not name.startswith("_hoodie_")]
        self.file_sizes = [each.total_size_bytes() for each in slices]

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        options = HudiReadOptions(projection=columns).with_batch_size(BATCH_ROWS)
        yield from self._table.read_stream(options)

    def write_sample(self, rows: pa.Table, folder: Path) -> None:
        """The library only reads, so this lays out the simplest table: one copy-on-write commit."""
        name, log = f"sample-0_0-0-0_{_SAMPLE_INSTANT}.parquet", folder / HUDI.log
        pq.write_table(rows, folder / name)
        writes, extra = {"": [{"fileId": "sample-0", "path": name}]}, {}
        # Without one, a reader takes the file's schema.
        with suppress(Exception):
            extra["schema"] = self._table.get_schema_in_avro_str()
        commit = {"partitionToWriteStats": writes, "extraMetadata": extra}
        log.mkdir()
        (log / f"{_SAMPLE_INSTANT}.commit").write_text(json.dumps(commit))
        (log / "hoodie.properties").write_text(
            f"{_SAMPLE_PROPERTIES}{_ADDS_COLUMNS}={str(self._has_added).lower()}\n"
        )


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
