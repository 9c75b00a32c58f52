"""A connection to PostgreSQL that leaves nothing behind.

A pooler such as PgBouncer hands the server's session to another client after each transaction.
So each statement runs in its own read-only transaction, with local settings, which is rolled back.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import batched
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, timed_out
from whitebox_daemon.values.errors import WhiteboxError

NAME = "PostgreSQL"

# A server that vanishes without a word is noticed within a minute.
_CONNECTION_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_LOCAL_SETTINGS = {
    "client_encoding": "utf8",
    "standard_conforming_strings": "on",
    # A reader that waits for a lock makes everyone behind it wait too.
    "lock_timeout": "5s",
    # The server ends our transaction if this process is suspended in the middle of it.
    "idle_in_transaction_session_timeout": "1min",
    "synchronize_seqscans": "off",
    "jit": "off",
    # The planner takes our checks for highly selective, and would join in quadratic time.
    "enable_nestloop": "off",
}
# Has the server stop our query if we are killed. Before version 14, and on Windows, it can't.
_WATCH_CLIENT = "SET LOCAL client_connection_check_interval = '1s'"
_ADVISORY_LOCKS = """SELECT classid, objid, objsubid, mode FROM pg_catalog.pg_locks
    WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid() ORDER BY 1, 2, 3, 4"""
# The server's functions whose errors name rights, objects or its own state, and never a value.
_QUOTE_NO_VALUE = {
    "aclcheck_error",
    "aclcheck_error_col",
    "check_enable_rls",
    "exec_parse_message",
    "ExecOpenScanRelation",
    "PreventCommandIfReadOnly",
    "ProcessInterrupts",
}


class Connection:
    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings
        address = f"postgresql://{(settings.url or '').partition('://')[2]}"
        try:
            options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(address)
            if settings.password:
                options["password"] = settings.password.reveal()
            # A prepared statement would stay in the server's session.
            self._server = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except psycopg.Error as error:
            raise WhiteboxError(f"{NAME}: {_first_line(error)}") from None
        # PgBouncer would pass a name given at connection on to clients that give none.
        named = {} if "application_name" in options else {"application_name": "whitebox"}
        self._local_settings = _LOCAL_SETTINGS | named

    @property
    def server_version(self) -> int:
        return self._server.info.server_version

    def close(self) -> None:
        self._server.close()

    def columns(self, sql: str) -> list[psycopg.Column]:
        with self._transaction():
            # Binary results need the extended protocol, which refuses a second statement.
            return self._server.execute(sql.encode(), binary=True).description or []

    def batches(self, sql: str) -> Generator[Sequence[Sequence[Any]]]:
        """Only one batch of the answer is in memory at a time."""
        size = BATCH_ROWS if psycopg.capabilities.has_stream_chunked() else 1
        with self._transaction():
            rows = self._server.cursor().stream(sql.encode(), binary=True, size=size)
            with closing(cast(Generator[Sequence[Any]], rows)):
                yield from batched(rows, BATCH_ROWS, strict=False)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        milliseconds = min(math.ceil(self._settings.timeout_seconds * 1000), 2**31 - 1)
        local = (f"SET LOCAL {name} = '{value}'" for name, value in self._local_settings.items())
        try:
            self._server.execute(f"BEGIN READ ONLY; {'; '.join(local)}".encode())
            self._attempted(_WATCH_CLIENT)
            locks = self._attempted(_ADVISORY_LOCKS)
            self._server.execute(
                f"SAVEPOINT reading; SET LOCAL statement_timeout = {milliseconds}".encode()
            )
            try:
                yield
            finally:
                self._roll_back(locks)
        except psycopg.errors.QueryCanceled:
            raise timed_out(NAME, self._settings) from None
        except psycopg.Error as error:
            raise WhiteboxError(f"{NAME}: {_without_values(error)}") from None

    def _roll_back(self, locks_before: object) -> None:
        """Advisory locks that the user's query took would outlive a rollback."""
        with suppress(psycopg.Error):
            self._server.execute("ROLLBACK TO reading")
            if locks_before is None or self._attempted(_ADVISORY_LOCKS) != locks_before:
                self._server.execute("SELECT pg_catalog.pg_advisory_unlock_all()")
            self._server.execute("ROLLBACK")
        if self._server.info.transaction_status != TransactionStatus.IDLE:
            # A pooler discards a session that is dropped in the middle of a transaction.
            self.close()

    def _attempted(self, sql: str) -> list[Any] | None:
        """The answer, or None where this server or role doesn't allow the statement."""
        try:
            cursor = self._server.execute(f"SAVEPOINT attempt; {sql}".encode())
        except psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError:
            self._server.execute("ROLLBACK TO attempt")
            return None
        cursor.nextset()
        return cursor.fetchall() if cursor.description else []


def _without_values(error: psycopg.Error) -> str:
    """An error of any class can quote a row, so only messages that are known not to are shown."""
    facts = error.diag
    if "statement pooling" in str(error) and not facts.source_function:
        return (
            "the pooler is in statement mode, which allows no read-only transaction; "
            "use a pool in transaction or session mode, or connect to the server itself"
        )
    is_in_query_text = facts.statement_position and not facts.context
    is_in_connection = isinstance(error, psycopg.OperationalError) and not facts.source_function
    if is_in_query_text or is_in_connection or facts.source_function in _QUOTE_NO_VALUE:
        return _first_line(error)
    if isinstance(error, psycopg.DataError):
        return f"the query failed on a value ({type(error).__name__}); mend the query"
    return (
        f"the query failed ({type(error).__name__}); "
        "the server's log has the message, which is not shown here as it may quote a row"
    )


def _first_line(error: psycopg.Error) -> str:
    return " ".join((error.diag.message_primary or str(error)).partition("\n")[0].split())
