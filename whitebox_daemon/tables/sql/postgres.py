"""PostgreSQL. It is only read, and no row is locked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

import psycopg

from whitebox_daemon.tables.sql.dialect import Column, Dialect, Kind, literal
from whitebox_daemon.tables.sql.engine import Engine, this_hour
from whitebox_daemon.tables.sql.postgres_connection import NAME, Connection
from whitebox_daemon.tables.sql.postgres_plan import Plan
from whitebox_daemon.values.errors import WhiteboxError

_KINDS: dict[Kind, tuple[str, ...]] = {
    "integer": ("int2", "int4", "int8"),
    "real": ("float4", "float8", "numeric"),
    "boolean": ("bool",),
    "uuid": ("uuid",),
    "binary": ("bytea",),
    "time": ("date", "timestamp", "timestamptz"),
}
_KIND_BY_TYPE = {
    psycopg.postgres.types[n].oid: kind for kind, names in _KINDS.items() for n in names
}
# Earlier versions read a whole table to find the rows of its last page.
_READS_PAGE_RANGES = 140000


class _Dialect(Dialect):
    computed_once = "OFFSET 0"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ {literal(f'^(?:{pattern})$')})"

    def hex(self, binary: str) -> str:
        return f"ENCODE({binary}, 'hex')"

    def epoch(self, time: str) -> str:
        return f"DATE_PART('epoch', CAST({time} AS TIMESTAMPTZ))"


class Postgres(Engine):
    dialect = _Dialect()
    name = NAME
    _connection: Connection
    _open: ExitStack

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        with closing(Connection(self.settings)) as self._connection, ExitStack() as self._open:
            return work()

    def columns(self, relation: str) -> list[Column]:
        found = self._connection.columns(f"SELECT * FROM {relation} AS source LIMIT 0")
        return [
            Column(column.name, _KIND_BY_TYPE.get(column.type_code, "text")) for column in found
        ]

    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        return self._open.enter_context(closing(self._connection.batches(sql)))

    def signs_of_change(self) -> object:
        return self.connected(self._signs)

    def stored_bytes(self) -> int | None:
        def measured() -> int | None:
            plan = Plan(self, self.relation())
            return None if plan.hides_sources() else plan.stored_bytes()

        with suppress(WhiteboxError):
            return self.connected(measured)
        return None

    def _signs(self) -> object:
        """From the catalogue where it can tell and this role may ask, and else from the rows."""
        relation = self.relation()
        with suppress(WhiteboxError):
            plan = Plan(self, relation)
            if not plan.hides_sources():
                writes = plan.writes(self._connection.server_version >= _READS_PAGE_RANGES)
                clock = None if plan.is_whole_table else this_hour()
                return plan.text, writes, self._uncounted_commits(), clock
        return self.signs_in_rows(relation, "hashtext(CAST(ROW(source.*) AS TEXT))")

    def _uncounted_commits(self) -> object:
        """Where the server counts no writes, as on a standby, any commit may be to our tables."""
        return self.rows(
            """SELECT CAST(txid_current_snapshot() AS TEXT)
            WHERE pg_is_in_recovery() OR current_setting('track_counts') <> 'on'"""
        )
