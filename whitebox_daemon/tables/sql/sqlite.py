"""SQLite: its SQL and its errors. `sqlite_file` keeps the reading from harming the file's owner."""

import math
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from whitebox_daemon.tables.files.parts import unreadable
from whitebox_daemon.tables.scratch import temporary_root
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, literal
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, this_hour, timed_out
from whitebox_daemon.tables.sql.sqlite_file import SqliteFile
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


class _Dialect(Dialect):
    """Types belong to values here, not to columns, and 7, 7.0 and '7' are one id."""

    ordered_join = "CROSS JOIN"
    computed_once = "LIMIT -1 OFFSET 0"

    def quote(self, name: str) -> str:
        # A name in double quotes that matches no column would silently become a text.
        return "`" + name.replace("`", "``") + "`"

    def matches(self, text: str, pattern: str) -> str:
        return f"full_match({literal(pattern)}, {text})"

    def hex(self, binary: str) -> str:
        return f"LOWER(HEX({binary}))"

    def epoch(self, time: str) -> str:
        return f"CAST(STRFTIME('%s', {time}) AS REAL)"

    def text(self, column: Column) -> str:
        name = self.quote(column.name)
        return (
            f"CASE TYPEOF({name}) WHEN 'blob' THEN {self.hex(name)} ELSE CAST({name} AS TEXT) END"
        )

    def id(self, column: Column) -> str:
        name = self.quote(column.name)
        text = super().id(column)
        # Whole numbers stay or become integers, which sort faster than texts.
        number, spelt = f"CAST({name} AS INTEGER)", f"CAST({text} AS INTEGER)"
        return self._if_number(
            column,
            f"CASE WHEN {name} = {number} THEN {number} ELSE CAST({name} AS TEXT) END",
            f"CASE WHEN CAST({spelt} AS TEXT) = {text} THEN {spelt} ELSE {text} END",
        )

    def is_id(self, column: Column) -> str:
        return self._if_number(column, "1", super().is_id(column))

    def is_rating(self, column: Column) -> str:
        is_finite = f"ABS({self.quote(column.name)} + 0.0) < 1e38"
        return self._if_number(column, is_finite, super().is_rating(column))

    def time(self, column: Column) -> str:
        return self._if_number(column, f"{self.quote(column.name)} + 0.0", super().time(column))

    def _if_number(self, column: Column, then: str, otherwise: str) -> str:
        # Every number sorts before every text; the plus sign stops a conversion to text.
        return f"CASE WHEN +{self.quote(column.name)} < '' THEN {then} ELSE {otherwise} END"


class Sqlite(Engine):
    dialect = _Dialect()
    name = "SQLite"
    _connection: sqlite3.Connection
    _cursors: ExitStack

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

    def by_id(self, name: str, sql: str) -> str:
        # There is no hash join, and the planner may not think an index worth building.
        self._executed(f"CREATE TEMP TABLE whitebox_{name} AS {sql}")
        self._executed(f"CREATE UNIQUE INDEX temp.whitebox_{name}_id ON whitebox_{name} (id)")
        return f"temp.whitebox_{name}"

    def columns(self, relation: str) -> list[Column]:
        cursor = self._executed(f"SELECT * FROM {relation} AS source LIMIT 0")
        return [Column(name, "text") for name, *_ in cursor.description]

    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        # An unfinished cursor would hold its read transaction even after the connection closed.
        cursor = self._cursors.enter_context(closing(self._executed(sql)))
        with self._explained():
            yield from iter(lambda: cursor.fetchmany(BATCH_ROWS), [])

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

    def _executed(self, sql: str) -> sqlite3.Cursor:
        deadline = time.monotonic() + self.settings.timeout_seconds
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        with self._explained():
            try:
                return self._connection.execute(sql)
            except sqlite3.Error:
                self._refuse_if_invalid(sql)
                raise

    def _refuse_if_invalid(self, sql: str) -> None:
        """An error in compiling a statement comes before any row is read, so it can be shown."""
        try:
            self._connection.execute(f"EXPLAIN {sql}").close()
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
        with (
            self._explained(),
            closing(sqlite3.connect(uri, uri=True)) as self._connection,
            ExitStack() as self._cursors,
        ):
            self._connection.text_factory = partial(str, errors="backslashreplace")
            self._executed("PRAGMA threads = 2")
            # Sorts and temporary tables are as large as the table, so they belong on a disk.
            self._executed("PRAGMA temp_store = FILE")
            usual = os.environ.get("SQLITE_TMPDIR") or os.environ.get("TMPDIR") or "/var/tmp"
            with suppress(WhiteboxError):
                self._executed(
                    f"PRAGMA temp_store_directory = {literal(str(temporary_root(usual)))}"
                )
            # Older builds lack the last two.
            self._connection.create_function("full_match", 2, _full_match, deterministic=True)
            self._connection.create_function("ceil", 1, _or_null(math.ceil), deterministic=True)
            octets = _or_null(lambda text: len(text.encode()))
            self._connection.create_function("octet_length", 1, octets, deterministic=True)
            return work()


@lru_cache(maxsize=1024)
def _full_match(pattern: str, text: str | None) -> bool | None:
    return None if text is None else bool(re.fullmatch(pattern, text, re.ASCII))


def _or_null(function: Callable[[Any], int]) -> Callable[[Any], int | None]:
    return lambda value: None if value is None else function(value)
