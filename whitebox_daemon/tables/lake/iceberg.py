"""Iceberg tables, through pyiceberg, which applies position deletes and deletion vectors.

A catalog says which metadata file is current. With only the folder, it is the newest.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFile, PyArrowFileIO, _read_all_delete_files
from pyiceberg.table import DataScan
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil

from whitebox_daemon.tables.lake.folders import ICEBERG, Lake
from whitebox_daemon.tables.lake.version import ONE_FILE_BYTES, beyond_library
from whitebox_daemon.values.errors import WhiteboxError

_GZIP = b"\x1f\x8b"
_LOCAL = re.compile(r"^file:(//)?")


class _InFolder(PyArrowFileIO):
    """The log has the paths that the writer saw, before the table was copied or mounted here."""

    def __init__(self, lake: Lake, written_at: str) -> None:
        super().__init__()
        self._lake, self._written_at = lake, _LOCAL.sub("", written_at).rstrip("/") + "/"

    def new_input(self, location: str) -> PyArrowFile:
        path = _LOCAL.sub("", location)
        if path.startswith(self._written_at):
            path = str(self._lake.folder.resolve() / path.removeprefix(self._written_at))
        if not path.startswith("/"):
            raise beyond_library(self._lake, "some of its files aren't on this machine")
        return super().new_input(path)


class Iceberg:
    def __init__(self, lake: Lake) -> None:
        current = _current(lake)
        self._name, self._metadata = current.name, _read(current)
        self._hint = re.sub(r"^v(\d+)\.metadata\.json$", r"\1", current.name)
        self._files = _InFolder(lake, self._metadata.location)
        # The plan has the newest files first.
        self._tasks = list(DataScan(self._metadata, self._files).plan_files())[::-1]
        self.schema = self._metadata.schema().as_arrow()
        self.own_names = self.schema.names
        self.file_sizes = [task.file.file_size_in_bytes for task in self._tasks]

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        schema = self._metadata.schema().select(*columns)
        scan = ArrowScan(self._metadata, self._files, schema, AlwaysTrue())
        for task in self._tasks:
            # The public readers load whole files, and all of them at once.
            deletes = _read_all_delete_files(self._files, [task])
            yield from scan._record_batches_from_scan_tasks_and_deletes([task], deletes)

    def write_sample(self, rows: pa.Table, folder: Path) -> None:
        from pyiceberg.catalog.memory import InMemoryCatalog

        place = str(folder.resolve())
        properties = {"write.data.path": place, "write.target-file-size-bytes": str(ONE_FILE_BYTES)}
        with InMemoryCatalog("samples", warehouse=place) as catalog:
            catalog.create_namespace("samples")
            table = catalog.create_table(
                "samples.ratings", self._metadata.schema(), place, properties=properties
            )
            if len(rows):
                # Writing numbers the columns afresh.
                table.append(rows.cast(table.schema().as_arrow()))
        # In the table's place, a sample is asked for by the name that the job's catalog has.
        written = Path(table.metadata_location).read_bytes()
        for file in folder.glob(f"{ICEBERG.log}/*.json"):
            file.unlink()
        packed = gzip.compress(written) if ".gz" in self._name else written
        (folder / ICEBERG.log / self._name).write_bytes(packed)
        (folder / ICEBERG.log / "version-hint.text").write_text(self._hint)


def _current(lake: Lake) -> Path:
    files = lake.commits()
    numbers = {file: int(re.findall(r"\d+", file.name)[0]) for file in files}
    latest = max(files, key=lambda file: (file.stat().st_mtime_ns, numbers[file]))
    if len({*numbers.values()}) < len(files) or numbers[latest] < max(numbers.values()):
        # A table that was dropped and made anew leaves its files behind, with higher numbers.
        origins = {file: _origin(file) for file in files}
        _, table_id = max(origins.values())
        files = [file for file in files if origins[file][1] == table_id]
    highest = max(numbers[file] for file in files)
    newest = [file for file in files if numbers[file] == highest]
    if lake.named_commit:
        newest = [file for file in newest if file.name == lake.named_commit]
    if not newest:
        raise WhiteboxError(
            f"{lake.named_commit} is an old version of the Iceberg table {lake.folder}; "
            "give that folder itself as the table"
        )
    if len(newest) > 1:
        raise WhiteboxError(
            f"{lake.folder}: two writers made version {highest}, and only the catalog knows which "
            "counts; wait for the next commit, or give the current metadata file as the table"
        )
    return newest[0]


def _origin(file: Path) -> tuple[int, object]:
    metadata = _read(file)
    return metadata.last_updated_ms, metadata.table_uuid


def _read(file: Path) -> TableMetadata:
    stored = file.read_bytes()
    text = gzip.decompress(stored) if stored.startswith(_GZIP) else stored
    return TableMetadataUtil.parse_raw(text.decode())
