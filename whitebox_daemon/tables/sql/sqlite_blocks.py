"""An SQLite table's rows, in blocks that are checked and counted as a file's are.

SQLite groups rows only by sorting them, and Python is slow to fetch them one by one. So each query
takes a range of rowids, and gives each column as one text with the values joined.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.cells import Texts, padded
from whitebox_daemon.tables.files.batches import thread_count
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.rows import check_rows
from whitebox_daemon.tables.sql.database_table import Relation
from whitebox_daemon.tables.sql.dialect import literal
from whitebox_daemon.tables.sql.sqlite import Sqlite
from whitebox_daemon.values.errors import WhiteboxError

_BLOCK_ROWS = 1 << 16
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_SEPARATORS = "\x1f\x1e\x1d\x1c\x01\x02\x03\x04\x05\x06\x07\x08"
"""A block is joined with the first that none of its values holds."""


class Blocks:
    """Valid within one `connected`."""

    def __init__(self, engine: Sqlite, relation: Relation, extra: Extra) -> None:
        self._engine, self._relation, self._extra = engine, relation, extra
        self._names = [engine.dialect.quote(column.name) for column in relation.columns]
        self._are_plain = True
        rowid = self._own_rowid()
        self.is_copy = rowid is None
        """A view or a query has no rowids, so its answer is first stored in a temporary table."""
        self._table, self._rowid = relation.sql, rowid or "rowid"
        if self.is_copy:
            self._copy()
        else:
            engine.run_side_by_side(thread_count())

    def counting_jobs(self) -> Iterator[Job]:
        """Their rows may lack their ratings."""
        return (partial(self._ids, rows) for rows in self._ranges())

    def jobs(self) -> Iterator[Job]:
        return (partial(self._whole, rows, self._extra) for rows in self._ranges())

    def _own_rowid(self) -> str | None:
        engine, relation = self._engine, self._relation
        tables = engine.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        if relation.sql.lower() not in (engine.dialect.quote(name).lower() for (name,) in tables):
            return None
        taken = {column.name.lower() for column in relation.columns}
        for rowid in (name for name in _ROWID_NAMES if name not in taken):
            with suppress(WhiteboxError):
                engine.rows(f"SELECT {rowid} FROM {relation.sql} LIMIT 0")
                return rowid
        return None

    def _copy(self) -> None:
        wanted = self._relation.chosen.positions(timestamps=self._extra == "timestamp").values()
        # The plus sign keeps each value's type.
        columns = ", ".join(
            f"+{name} AS c{at}"
            for at, name in enumerate(self._names)
            if self._extra == "native" or at in wanted
        )
        self._engine.restart_clock()
        self._engine.rows(
            f"CREATE TEMP TABLE whitebox_rows AS SELECT {columns} FROM {self._table} AS source"
        )
        self._table = "temp.whitebox_rows"
        self._names = [f"c{at}" for at in range(len(self._names))]

    def _ranges(self) -> Iterator[str]:
        """What follows FROM, for each block."""
        engine, rowid, table = self._engine, self._rowid, f"{self._table} NOT INDEXED"
        engine.restart_clock()
        found = engine.rows(f"SELECT {rowid} FROM {table} ORDER BY 1 LIMIT 1")
        while found:
            rest = f"{table} WHERE {rowid} >= {found[0][0]}"
            found = engine.rows(
                f"SELECT {rowid} FROM {rest} ORDER BY 1 LIMIT 1 OFFSET {_BLOCK_ROWS}"
            )
            yield f"{rest} AND {rowid} < {found[0][0]}" if found else rest

    def _ids(self, rows: str) -> Batch:
        """Most tables need no value converted, and then SQLite takes half the time."""
        if self._are_plain and (ids := self._plain_ids(rows)):
            return Batch(check_rows(ids), len(ids["user"]))
        self._are_plain = False
        return self._whole(rows, None)

    def _plain_ids(self, rows: str) -> dict[str, Texts] | None:
        """If each rating is stored as a number, and each id as it is spelt, without a comma."""
        chosen = self._relation.chosen
        ids = [self._names[chosen.user], self._names[chosen.item]]
        # Numbers sort before texts, and texts before blobs. The plus sign stops any conversion.
        tests = [f"+{name} < x''" for name in ids]
        if chosen.rating is not None:
            tests.append(f"+{self._names[chosen.rating]} BETWEEN -1e99 AND 1e99")
        joins = ", ".join(f"GROUP_CONCAT({name})" for name in ids)
        [(odd, count, *joined)] = self._engine.rows(
            f"SELECT COUNT(*) FILTER (WHERE ({' AND '.join(tests)}) IS NOT TRUE), COUNT(*), "
            f"{joins} FROM {rows}"
        )
        if odd or any(map(_may_hold_whole_reals, joined)):
            return None
        columns = _split(joined, ",", count)
        return dict(zip(("user", "item"), columns, strict=True)) if columns else None

    def _whole(self, rows: str, extra: Extra) -> Batch:
        positions = self._relation.chosen.positions(timestamps=extra == "timestamp")
        values = [
            (_id if role in ("user", "item") else _text)(self._names[at])
            for role, at in positions.items()
        ]
        if extra == "native":
            values += map(_text, self._names)
        found = self._joined(values, rows)
        columns: dict[str, Texts | pa.Array] = dict(zip(positions, found, strict=False))
        if native := [texts.strings() for texts in found[len(positions) :]]:
            columns["native"] = pa.StructArray.from_arrays(native, map(str, range(len(native))))
        return Batch(check_rows(columns), len(found[0]))

    def _joined(self, values: Sequence[str], rows: str) -> list[Texts]:
        for separator in _SEPARATORS:
            joins = ", ".join(f"GROUP_CONCAT({value}, {literal(separator)})" for value in values)
            [(count, *joined)] = self._engine.rows(f"SELECT COUNT(*), {joins} FROM {rows}")
            if columns := _split(joined, separator, count):
                return columns
        raise WhiteboxError(
            f"{self._engine.settings.local_path}: a column of text holds binary data; "
            "give a `query` that leaves it out"
        )


def _text(name: str) -> str:
    """A blob is spelt in hexadecimal, and NULL as nothing."""
    return f"CASE WHEN +{name} < x'' THEN {name} ELSE LOWER(HEX({name})) END"


def _id(name: str) -> str:
    """Types belong to values here, not to columns, and 7, 7.0 and '7' are one id."""
    whole = f"CAST({name} AS INTEGER)"
    return f"CASE WHEN +{name} = +{whole} THEN {whole} ELSE {_text(name)} END"


def _may_hold_whole_reals(joined: str | None) -> bool:
    return joined is not None and "." in joined and (".0," in f"{joined}," or "e+" in joined)


def _split(columns: Sequence[str | None], separator: str, count: int) -> list[Texts] | None:
    """None if a value holds the separator."""
    found = []
    for joined in columns:
        data = padded(f"{joined or ''}{separator}".encode())
        ends = np.flatnonzero(data == ord(separator))
        if len(ends) != count:
            return None
        starts = np.append(0, ends[:-1] + 1)
        found.append(Texts(data, starts, ends - starts))
    return found
