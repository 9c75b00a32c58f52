"""A copy of an SQLite file whose ratings are only a sample's. Its other tables stay whole."""

import csv
import itertools
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.execution.table_access import GIVE_IT_A_SAMPLE
from whitebox_daemon.tables.sql.dialect import Column
from whitebox_daemon.tables.sql.sqlite import Sqlite
from whitebox_daemon.tables.sql.sqlite_file import SqliteFile
from whitebox_daemon.values.errors import WhiteboxError

_MAGIC = b"SQLite format 3\0"
_MOST_OF_DISK = 1 / 6
"""Three copies may then take half of its free space."""
_quote = Sqlite.dialect.quote


def is_database(table: Path) -> bool:
    try:
        return table.is_file() and SqliteFile(table).glance(lambda uri: _has_magic(table))
    except OSError:
        return False


def _has_magic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


class _Key(NamedTuple):
    """How a sample's rows are found among the rows that are stored."""

    table: str
    columns: tuple[str, ...]
    positions: tuple[int, ...]
    """Of the same columns in the sample."""

    @property
    def stored(self) -> str:
        texts = (Sqlite.dialect.text(Column(name, "text")) for name in self.columns)
        return ", ".join(f"IFNULL({text}, '')" for text in texts)

    @property
    def sampled(self) -> str:
        return f"SELECT {', '.join(f'c{at}' for at in self.positions)} FROM temp.sample"


class SqliteSamples:
    def __init__(self, database: Path, folder: Path) -> None:
        self._database = database
        self._whole, self._emptied = folder / "whole.db", folder / "emptied.db"
        self._key: _Key | None = None

    def write(self, sample: Path | None, path: Path) -> None:
        """`sample` is CSV with a header. Without one, every row is kept."""
        try:
            if not self._whole.exists():
                self._require_room()
                SqliteFile(self._database).read(self._back_up)
            if sample:
                self._write_rows(sample, path)
            else:
                self._whole.copy(path)
        except (sqlite3.Error, csv.Error) as error:
            raise WhiteboxError(
                f"can't make a sample of {self._database} ({error}); {GIVE_IT_A_SAMPLE}"
            ) from None

    def _require_room(self) -> None:
        """The disk may be the database's own."""
        folder = self._whole.parent
        if self._database.stat().st_size > _MOST_OF_DISK * shutil.disk_usage(folder).free:
            raise WhiteboxError(
                f"copies of {self._database} would fill the disk of {folder}; "
                f"make room there, or {GIVE_IT_A_SAMPLE}"
            )

    def _back_up(self, uri: str) -> None:
        with closing(sqlite3.connect(uri, uri=True)) as real, _opened(self._whole) as copy:
            real.backup(copy)

    def _write_rows(self, sample: Path, path: Path) -> None:
        key = self._key = self._key or self._find_key(sample)
        table = _quote(key.table)
        if not self._emptied.exists():
            self._whole.copy(self._emptied)
            with _opened(self._emptied) as emptied:
                emptied.execute(f"DELETE FROM {table}")
                emptied.execute("VACUUM")
        self._emptied.copy(path)
        with _opened(path) as copy:
            _load(copy, sample)
            copy.execute("ATTACH ? AS whole", [str(self._whole)])
            names = ", ".join(map(_quote, _columns(copy, key.table)))
            copy.execute(
                f"INSERT INTO main.{table} ({names}) SELECT {names} FROM whole.{table} "
                f"NOT INDEXED WHERE ({key.stored}) IN ({key.sampled})"
            )

    def _find_key(self, sample: Path) -> _Key:
        with _opened(self._whole) as whole:
            for key in _possible_keys(whole, _load(whole, sample)):
                stored = f"SELECT {key.stored} FROM main.{_quote(key.table)}"
                if not whole.execute(f"{key.sampled} EXCEPT {stored} LIMIT 1").fetchone():
                    return key
        raise WhiteboxError(
            f"no one table of {self._database} holds the ratings, so a sample can't take their "
            f"place; {GIVE_IT_A_SAMPLE}"
        )


def _opened(path: Path) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(path, autocommit=True)
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)
    connection.execute("PRAGMA synchronous = OFF")
    return closing(connection)


def _load(connection: sqlite3.Connection, sample: Path) -> list[str]:
    """Into `temp.sample`. Gives its header."""
    with sample.open(newline="", encoding="utf-8") as file:
        header = next(rows := csv.reader(file))
        names = ", ".join(f"c{at}" for at in range(len(header)))
        connection.execute(f"CREATE TEMP TABLE sample ({names})")
        connection.execute("BEGIN")
        marks = ", ".join("?" * len(header))
        connection.executemany(f"INSERT INTO temp.sample VALUES ({marks})", rows)
        connection.execute("COMMIT")
    return header


def _columns(connection: sqlite3.Connection, table: str) -> list[str]:
    listed = connection.execute("SELECT name FROM pragma_table_info(?, 'main')", [table])
    return [name for (name,) in listed]


def _possible_keys(connection: sqlite3.Connection, header: list[str]) -> Iterator[_Key]:
    """Likeliest first: the longest table, by the columns that it shares with the sample."""

    def length(table: str) -> int:
        return int(connection.execute(f"SELECT COUNT(*) FROM main.{_quote(table)}").fetchone()[0])

    listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE TABLE%'"
    tables = sorted((name for (name,) in connection.execute(listed)), key=length, reverse=True)
    columns = {table: _columns(connection, table) for table in tables}
    for table in tables:
        if set(header) <= set(columns[table]):
            yield _Key(table, tuple(header), tuple(range(len(header))))
    # A query or a view may rename and compute columns. It usually starts with the two ids.
    for table in tables:
        for pair in itertools.permutations(columns[table], 2):
            yield _Key(table, pair, (0, 1))
