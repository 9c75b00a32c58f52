"""SQLite, read without holding up the file's owner.

With a write-ahead log in use, readers block nobody. Otherwise any read lock blocks writers, so the
file is read without one, and the answer is thrown away if the file changed meanwhile.
"""

import math
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from whitebox_daemon.tables.files.parts import look_at, unreadable
from whitebox_daemon.tables.scratch import scratch_folder
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, literal
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, timed_out
from whitebox_daemon.values.errors import WhiteboxError

_WAIT_FOR_LULL_SECONDS = 3.0
_BRIEF_LOCK_SECONDS = 0.1


class _Dialect(Dialect):
    """Types belong to values here, not to columns, and 7, 7.0 and '7' are one id."""

    ordered_join = "CROSS JOIN"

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

    def __init__(self, settings: TableSettings) -> None:
        super().__init__(settings)
        self._path = settings.path or Path((settings.url or "").partition(":///")[2])

    def signs_of_change(self) -> object:
        try:
            return self._state()
        except OSError as error:
            raise unreadable(self._path, error) from None

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        try:
            before = self._state()
            if self._beside("wal").exists():
                return self._run(work, self._path, "mode=ro")
            if not self._is_committing():
                try:
                    result = self._run(work, self._path, "immutable=1")
                    if self._is_as(before):
                        return result
                except WhiteboxError:
                    if self._is_as(before):
                        raise
            with scratch_folder() as folder:
                return self._run(work, self._copied(folder / "copy"), "immutable=1", True)
        except OSError as error:
            raise unreadable(self._path, error) from None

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
        cursor = self._executed(sql)
        return iter(lambda: self._guarded(cursor.fetchmany, BATCH_ROWS), [])

    def _executed(self, sql: str) -> sqlite3.Cursor:
        deadline = time.monotonic() + self.settings.timeout_seconds
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        return self._guarded(self._connection.execute, sql)

    def _guarded[Result](self, call: Callable[..., Result], *arguments: object) -> Result:
        try:
            return call(*arguments)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", None) == "SQLITE_INTERRUPT":
                raise timed_out(self.name, self.settings) from None
            raise WhiteboxError(f"{self._path}: {error}") from None

    def _open(self, path: Path, mode: str) -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?{mode}"
        return self._guarded(lambda: sqlite3.connect(uri, uri=True))

    def _run[Result](
        self, work: Callable[[], Result], path: Path, mode: str, is_copy: bool = False
    ) -> Result:
        with closing(self._open(path, mode)) as self._connection:
            if is_copy:
                # So that not even kill -9 leaves the copy behind.
                path.unlink()
            self._connection.text_factory = partial(str, errors="backslashreplace")
            self._executed("PRAGMA threads = 2")
            # Older builds lack the last two.
            self._connection.create_function("full_match", 2, _full_match, deterministic=True)
            self._connection.create_function("ceil", 1, _or_null(math.ceil), deterministic=True)
            octets = _or_null(lambda text: len(text.encode()))
            self._connection.create_function("octet_length", 1, octets, deterministic=True)
            return work()

    def _copied(self, copy: Path) -> Path:
        """A copy needs a far shorter lull between writes than a query does."""
        give_up, copy_seconds = time.monotonic() + _WAIT_FOR_LULL_SECONDS, math.inf
        while time.monotonic() < give_up and not self._beside("wal").exists():
            before, is_committing, started = self._state(), self._is_committing(), time.monotonic()
            if not is_committing or copy_seconds == math.inf:
                shutil.copyfile(self._path, copy)
                copy_seconds = min(copy_seconds, time.monotonic() - started)
                if not is_committing and self._is_as(before):
                    return copy
            time.sleep(0.001)
        if copy_seconds > _BRIEF_LOCK_SECONDS and not self._beside("wal").exists():
            raise WhiteboxError(
                f"{self._path} is written so often that reading it would block its writer; "
                "run PRAGMA journal_mode=WAL on it once"
            )
        copy.unlink(missing_ok=True)
        with (
            closing(self._open(self._path, "mode=ro")) as own,
            closing(sqlite3.connect(copy)) as to,
        ):
            to.execute("PRAGMA synchronous=OFF")
            self._guarded(self._back_up, own, to)
        return copy

    @staticmethod
    def _back_up(own: sqlite3.Connection, to: sqlite3.Connection) -> None:
        # `backup` would wait for ever for the lock; a read gives up.
        own.execute("BEGIN")
        own.execute("SELECT COUNT(*) FROM sqlite_master").fetchall()
        own.backup(to)

    def _beside(self, ending: str) -> Path:
        return Path(f"{self._path.resolve()}-{ending}")

    def _state(self) -> object:
        """The header holds a counter of commits."""
        state: list[object] = [look_at(self._path).version, _first_bytes(self._path, 100)]
        with suppress(FileNotFoundError):
            if (log := self._beside("wal").stat()).st_size:
                state += [log.st_size, log.st_mtime_ns]
        return state

    def _is_committing(self) -> bool:
        with suppress(FileNotFoundError):
            return any(_first_bytes(self._beside("journal"), 8))
        return False

    def _is_as(self, before: object) -> bool:
        return not self._is_committing() and self._state() == before


def _first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


@lru_cache(maxsize=1024)
def _full_match(pattern: str, text: str | None) -> bool | None:
    return None if text is None else bool(re.fullmatch(pattern, text, re.ASCII))


def _or_null(function: Callable[[Any], int]) -> Callable[[Any], int | None]:
    return lambda value: None if value is None else function(value)
