"""PostgreSQL. Each statement is its own read-only transaction, and locks no row."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from whitebox_daemon.tables.sql.dialect import Column, Dialect, Kind, literal
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, this_hour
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
# A server that vanishes without a word is noticed within a minute.
_CONNECTION_DEFAULTS = {
    "application_name": "whitebox",
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_OPAQUE_NODES = ("Foreign Scan", "Function Scan", "Custom Scan")


class _Dialect(Dialect):
    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ {literal(f'^(?:{pattern})$')})"

    def hex(self, binary: str) -> str:
        return f"ENCODE({binary}, 'hex')"

    def epoch(self, time: str) -> str:
        return f"DATE_PART('epoch', CAST({time} AS TIMESTAMPTZ))"


class Postgres(Engine):
    dialect = _Dialect()
    name = "PostgreSQL"
    _connection: psycopg.Connection[Any]

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        settings = self.settings
        with self._explained():
            address = f"postgresql://{(settings.url or '').partition('://')[2]}"
            options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(address)
            if settings.password:
                options["password"] = settings.password.reveal()
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        with self._connection:
            milliseconds = min(math.ceil(settings.timeout_seconds * 1000), 2**31 - 1)
            # A reader that waits for a lock makes everyone behind it wait too. The planner
            # takes our checks for highly selective, and would join in quadratic time.
            self._executed(
                f"""SET default_transaction_read_only = on; SET standard_conforming_strings = on;
                SET statement_timeout = {milliseconds};
                SET lock_timeout = '5s'; SET synchronize_seqscans = off; SET jit = off;
                SET enable_nestloop = off""",
                single=False,
            )
            return work()

    def columns(self, relation: str) -> list[Column]:
        cursor = self._executed(f"SELECT * FROM {relation} AS source LIMIT 0")
        found = cursor.description or []
        return [
            Column(column.name, _KIND_BY_TYPE.get(column.type_code, "text")) for column in found
        ]

    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        cursor = self._executed(sql)
        return iter(lambda: cursor.fetchmany(BATCH_ROWS), [])

    def signs_of_change(self) -> object:
        return self.connected(self._signs)

    def _signs(self) -> object:
        """The plan names every table behind a query, a view or a partitioned table."""
        [(plan,)] = self.rows(
            f"EXPLAIN (FORMAT JSON, VERBOSE) SELECT * FROM {self.relation()} AS source"
        )
        nodes = list(_nodes(plan[0]["Plan"]))
        names = {
            ".".join(map(self.dialect.quote, (node["Schema"], node["Relation Name"])))
            for node in nodes
            if "Relation Name" in node and node["Node Type"] not in _OPAQUE_NODES
        }
        signs: list[object] = [self._signs_of_table(name) for name in sorted(names)]
        [(is_counting, snapshot)] = self.rows(
            """SELECT NOT pg_is_in_recovery() AND current_setting('track_counts') = 'on',
            CAST(txid_current_snapshot() AS TEXT)"""
        )
        is_opaque = any(node["Node Type"] in _OPAQUE_NODES for node in nodes)
        if is_opaque or not is_counting:
            signs.append(snapshot)
        if is_opaque or len(nodes) > 1 or "Filter" in nodes[0]:
            signs.append(this_hour())
        return signs

    def _signs_of_table(self, name: str) -> object:
        table = f"CAST({literal(name)} AS regclass)"
        [(pages, may_read, *counters)] = self.rows(
            f"""SELECT pg_relation_size({table}) / CAST(current_setting('block_size') AS INTEGER),
              has_table_privilege({table}, 'SELECT'), pg_relation_filenode({table}),
              pg_stat_get_tuples_inserted({table}), pg_stat_get_tuples_updated({table}),
              pg_stat_get_tuples_deleted({table})"""
        )
        if may_read and self._connection.info.server_version >= 140000:
            # The counters lag by some seconds; the last page shows an append at once.
            last_page = f"SELECT COUNT(*) FROM ONLY {name} WHERE ctid >= '({max(pages - 1, 0)},0)'"
            counters += self.rows(last_page)
        return pages, counters

    def _executed(self, sql: str, single: bool = True) -> psycopg.Cursor[Any]:
        with self._explained():
            # Binary results need the extended protocol, which refuses a second statement.
            return self._connection.execute(sql.encode(), binary=single)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.QueryCanceled):
                raise self.timed_out() from None
            said = " ".join((error.diag.message_primary or str(error)).partition("\n")[0].split())
            if isinstance(error, psycopg.DataError):
                said = f"the query failed on a value ({type(error).__name__}); mend the query"
            raise WhiteboxError(f"{self.name}: {said}") from None


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("Plans", ()):
        yield from _nodes(child)
