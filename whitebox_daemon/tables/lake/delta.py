"""Delta tables, through deltalake, which applies deletion vectors and column mapping."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from whitebox_daemon.tables.lake.folders import Lake
from whitebox_daemon.tables.lake.version import BATCH_ROWS, ONE_FILE_BYTES

# Several partitions would shuffle the rows, and a sample keeps their order.
_SESSION = {
    "datafusion.execution.batch_size": str(BATCH_ROWS),
    "datafusion.execution.target_partitions": "1",
}


class Delta:
    def __init__(self, lake: Lake) -> None:
        self._table = DeltaTable(lake.folder.resolve())
        self.schema = pa.schema(self._table.schema().to_arrow())
        self.own_names = self.schema.names
        self.file_sizes = pa.table(self._table.get_add_actions())["size_bytes"].to_pylist()

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        scan = self._table.scan(columns, session_config=_SESSION)
        yield from pa.RecordBatchReader.from_stream(scan)

    def write_sample(self, rows: pa.Table, folder: Path) -> None:
        write_deltalake(folder, rows, target_file_size=ONE_FILE_BYTES)
