"""Parquet. Samples keep the columns' types."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from whitebox_daemon.tables.arrays import to_arrow
from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.files.format import Batch, Extra, Job, named_labels
from whitebox_daemon.tables.rows import Rows, check_rows
from whitebox_daemon.tables.sampling.sampler import CLEAN_COLUMNS
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_BATCH_ROWS = 1 << 16
_GROUP_ROWS = 1 << 20


@dataclass(frozen=True)
class Parquet:
    path: Path
    chosen: Chosen
    text = None
    form = "Parquet"
    skip_lines = 0

    @property
    def row_form(self) -> object:
        return self.chosen.names

    @property
    def storage(self) -> Storage:
        return Storage("parquet", len(self.chosen.names), named_labels(self.chosen))

    @classmethod
    def recognize(cls, path: Path, wanted: Columns) -> Self:
        with _opened(path) as file:
            names = file.schema_arrow.names
            first = next(file.iter_batches(100, use_threads=False), None)
        rows = list(zip(*map(_examples, first.columns), strict=True)) if first else []
        return cls(path, choose_columns(names, rows, wanted))

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        positions = self.chosen.positions(timestamps=extra == "timestamp")
        names = {role: self.chosen.names[at] for role, at in positions.items()}
        wanted = None if extra == "native" else list(dict.fromkeys(names.values()))
        with _opened(self.path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
                columns = {role: batch[name] for role, name in names.items()}
                if extra == "native":
                    columns["native"] = batch.to_struct_array()
                yield partial(self._check, columns)

    def _check(self, columns: dict[str, pa.Array]) -> Batch:
        try:
            return Batch(check_rows(columns), len(columns["user"]))
        except pa.ArrowNotImplementedError:
            raise WhiteboxError(
                f"{self.path}: ids and ratings must be plain values; pick others with `columns`"
            ) from None

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        with _opened(self.path) as file:
            schema, metadata = file.schema_arrow, file.metadata
        codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
        tables = (pa.Table.from_struct_array(rows.extras["native"]) for rows in batches)
        _write(tables, schema, path, codec.replace("UNCOMPRESSED", "NONE"))

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path:
        path = folder / "ratings.parquet"
        with _opened(self.path) as file:
            own = file.schema_arrow.types
        positions = self.chosen.positions()
        types = [
            _clean_type(own[positions[r]]) if r in positions else pa.int8() for r in CLEAN_COLUMNS
        ]

        def table(rows: Rows) -> pa.Table:
            coded = zip((rows.user, rows.item, rows.rating), types, strict=True)
            columns = [c.values.cast(kind).take(to_arrow(c.codes)) for c, kind in coded]
            return pa.Table.from_arrays(columns, CLEAN_COLUMNS)

        _write(
            map(table, batches), pa.schema(zip(CLEAN_COLUMNS, types, strict=True)), path, "SNAPPY"
        )
        return path


def _clean_type(own: pa.DataType) -> pa.DataType:
    """The column's own type, where its values can be had back from their text."""
    own = own.value_type if pa.types.is_dictionary(own) else own
    if pa.types.is_decimal(own):
        return pa.float64() if own.scale else own
    if pa.types.is_boolean(own):
        return pa.int8()
    return own if pa.types.is_integer(own) or pa.types.is_floating(own) else pa.string()


def _write(tables: Iterable[pa.Table], schema: pa.Schema, path: Path, codec: str) -> None:
    """Row groups are as large as a writer makes them by default, since they affect loading."""
    with pq.ParquetWriter(path, schema, compression=codec) as writer:
        pending: list[pa.Table] = []
        for table in tables:
            pending.append(table.cast(schema))
            if sum(map(len, pending)) >= _GROUP_ROWS:
                writer.write_table(pa.concat_tables(pending))
                pending = []
        if pending:
            writer.write_table(pa.concat_tables(pending))


def _examples(column: pa.Array) -> list[str]:
    try:
        return [value or "" for value in column.cast(pa.string()).to_pylist()]
    except pa.ArrowException:
        return [""] * len(column)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as stream:
            yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
    except pa.ArrowException:
        raise WhiteboxError(f"{path} is cut short or damaged; write it again") from None
