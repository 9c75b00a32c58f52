"""SQLite: connections and errors. `sqlite_file` keeps the reading from harming the file's owner."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from whitebox_daemon.tables.files.parts import unreadable
from whitebox_daemon.tables.scratch import temporary_root
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Spelling, literal
from whitebox_daemon.tables.sql.engine import Engine, this_hour, timed_out
from whitebox_daemon.tables.sql.sqlite_file import SqliteFile, is_unlocked
from whitebox_daemon.values.errors import WhiteboxError

# Date functions read the clock when they are given 'now', or no time at all.
_READS_CLOCK = re.compile(
    r"""['"](now|subsec\w*)['"]|\bcurrent_(date|time)|\bstrftime\s*\(\s*'[^']*'\s*\)"""
    r"|\b(date|time|datetime|julianday|unixepoch)\s*\(\s*\)",
    re.IGNORECASE,
)
# These have fixed messages about the file or the machine. Any other may quote a row.
_QUOTE_NO_VALUE = re.compile(
    r"SQLITE_(CORRUPT$|BUSY|CANTOPEN|FULL|IOERR|LOCKED|NOMEM|NOTADB|PROTOCOL|READONLY|TOOBIG)"
)


class _Spelling(Spelling):
    def quote(self, name: str) -> str:
        # A name in double quotes that matches no column would silently become a text.
        return "`" + name.replace("`", "``") + "`"

    def text(self, column: Column) -> str:
        name = self.quote(column.name)
        return (
            f"CASE TYPEOF({name}) WHEN 'blob' THEN LOWER(HEX({name})) ELSE CAST({name} AS TEXT) END"
        )


class Sqlite(Engine[Spelling]):
    """Any thread may run a query. They all see one state of the file."""

    dialect = _Spelling()
    name = "SQLite"
    _uri: str
    _idle: SimpleQueue[sqlite3.Connection]
    _connections: int
    _deadline: float

    def __init__(self, settings: TableSettings) -> None:
        super().__init__(settings)
        assert settings.local_path is not None
        self._path = settings.local_path
        self._file = SqliteFile(self._path)

    def signs_of_change(self) -> object:
        with self._explained():
            return self._file.state(), self._may_follow_clock() and this_hour()

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        with self._explained():
            return self._file.read(partial(self._run, work))

    def relation(self) -> str:
        if self.settings.table or self.settings.query:
            return super().relation()
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        names = [name for (name,) in self.rows(listed)]
        likely = names if len(names) == 1 else [name for name in names if name.lower() == "ratings"]
        if not likely:
            raise WhiteboxError(f"{self._path}: give `table` or `query`; it holds {names}")
        return self.dialect.quote(likely[0])

    def columns(self, relation: str) -> list[Column]:
        with self._executed(f"SELECT * FROM {relation} AS source LIMIT 0") as cursor:
            return [Column(name, "text") for name, *_ in cursor.description]

    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        with self._executed(sql) as cursor:
            rows = cursor.fetchall()
        yield rows

    def restart_clock(self) -> None:
        """The queries of one pass over the table share a time limit."""
        self._deadline = time.monotonic() + self.settings.timeout_seconds

    def run_side_by_side(self, queries: int) -> None:
        """Only where nobody is writing. Otherwise each connection could see another commit."""
        while is_unlocked(self._uri) and self._connections < queries:
            self._connect()

    def _may_follow_clock(self) -> bool:
        """Whether the table is a view, in a file where some view reads the clock."""
        if not (table := self.settings.table):
            return False

        def read_views(uri: str) -> list[tuple[str, str]]:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                listed = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"
                return connection.execute(listed).fetchall()

        try:
            views = self._file.glance(read_views)
        except sqlite3.Error:
            return True
        name = table.lower().replace('""', '"')
        return any(view.lower() in name for view, _ in views) and any(
            _READS_CLOCK.search(sql) for _, sql in views
        )

    @contextmanager
    def _executed(self, sql: str) -> Iterator[sqlite3.Cursor]:
        connection = self._idle.get()
        try:
            # An unfinished cursor would hold its read transaction even after the connection closed.
            with self._explained(), closing(connection.cursor()) as cursor:
                try:
                    yield cursor.execute(sql)
                except sqlite3.Error:
                    self._refuse_if_invalid(connection, sql)
                    raise
        finally:
            self._idle.put(connection)

    def _refuse_if_invalid(self, connection: sqlite3.Connection, sql: str) -> None:
        """An error in compiling a statement comes before any row is read, so it can be shown."""
        try:
            connection.execute(f"EXPLAIN {sql}").close()
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", None) != "SQLITE_INTERRUPT":
                raise WhiteboxError(f"{self._path}: {error}") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unreadable(self._path, error) from None
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", None) or type(error).__name__
            if name == "SQLITE_INTERRUPT":
                raise timed_out(self.name, self.settings) from None
            unsaid = f"the query failed on a value ({name}); mend the query"
            said = error if _QUOTE_NO_VALUE.match(name) else unsaid
            raise WhiteboxError(f"{self._path}: {said}") from None

    def _run[Result](self, work: Callable[[], Result], uri: str) -> Result:
        self._uri, self._idle, self._connections = uri, SimpleQueue(), 0
        self.restart_clock()
        try:
            self._connect()
            # Sorts and temporary tables are as large as the table, so they belong on a disk.
            self.rows("PRAGMA temp_store = FILE")
            usual = os.environ.get("SQLITE_TMPDIR") or os.environ.get("TMPDIR") or "/var/tmp"
            with suppress(WhiteboxError):
                self.rows(f"PRAGMA temp_store_directory = {literal(str(temporary_root(usual)))}")
            self.rows("BEGIN")
            return work()
        finally:
            self._disconnect()

    def _connect(self) -> None:
        with self._explained():
            connection = sqlite3.connect(
                self._uri, uri=True, autocommit=True, check_same_thread=False
            )
        connection.text_factory = partial(str, errors="backslashreplace")
        connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 100_000)
        self._idle.put(connection)
        self._connections += 1

    def _disconnect(self) -> None:
        """It waits for running queries. Any that start later find a closed connection."""
        for connection in [self._idle.get() for _ in range(self._connections)]:
            connection.close()
            self._idle.put(connection)
