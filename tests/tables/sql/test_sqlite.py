import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.ratings import opened, plain_shape, some_ratings, unplaced
from whitebox_daemon.tables.sql.sqlite import Sqlite
from whitebox_daemon.values.errors import WhiteboxError

ROWS = some_ratings()
INSERT = "INSERT INTO ratings VALUES (?, ?, ?, ?)"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop #1?.db"


@pytest.fixture
def owner(path):
    """It fails at once if anyone holds a lock."""
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous=OFF")
        connection.execute("CREATE TABLE ratings (user COLLATE NOCASE, item, rating, time)")
        connection.executemany(INSERT, ROWS)
        yield connection


def test_columns_of_mixed_types(owner, path):
    odd = [(7.0, "1001", "3,5"), (" 7", 1001.5, "4"), ("007", b"\xff", 1), ("a", 1, 1), ("A", 1, 1)]
    owner.executemany(INSERT, [(*row, None) for row in [*odd, (1, 1, "good"), ("", 1, 1)]])
    shape = opened(path).scan()
    same = [(7, 1001), (7, 1001.5), ("007", "ff"), ("a", 1), ("A", 1)]
    assert unplaced(shape) == plain_shape(ROWS + same, rejected=2)
    assert shape.first_rejected == "row 606: the rating is not a number"


def test_a_table_imported_as_text_with_dates(owner, path):
    owner.execute("CREATE TABLE imported (user TEXT, item TEXT, rating TEXT, time TEXT)")
    owner.execute(
        "INSERT INTO imported SELECT user, item, rating, datetime(time, 'unixepoch') FROM ratings"
    )
    assert opened(path, table="imported").backfill(5) == opened(path).backfill(5) != ()


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_the_token_follows_commits(mode, owner, path):
    owner.execute(f"PRAGMA journal_mode={mode}")
    table = opened(path)
    before = table.change_token()
    table.scan()
    assert table.change_token() == before
    owner.execute("UPDATE ratings SET user = 99 WHERE rowid = 1")
    assert table.change_token() != before
    assert table.scan() == plain_shape([(99, ROWS[0][1]), *ROWS[1:]])


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_the_owner_can_write_in_the_middle_of_a_query(mode, owner, path, monkeypatch):
    owner.execute(f"PRAGMA journal_mode={mode}")
    owner.execute("DELETE FROM ratings WHERE rowid = 600")
    written, tuples = [], Sqlite.tuples
    write = f"import sqlite3, sys; sqlite3.connect(sys.argv[1], 0, isolation_level=None).execute({INSERT!r}, {ROWS[-1]})"  # noqa: E501

    def with_a_write(self, sql):
        if "GROUP BY" in sql and not written:
            unfinished = self._executed("SELECT * FROM ratings")
            written.append(subprocess.run([sys.executable, "-c", write, path]).returncode)
            unfinished.close()
        return tuples(self, sql)

    monkeypatch.setattr(Sqlite, "tuples", with_a_write)
    assert opened(path).scan() == plain_shape(ROWS)
    assert written == [0]


def test_a_writer_that_never_rests_is_read_between_its_transactions(owner, path):
    write = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], timeout=60)
connection.execute("PRAGMA synchronous=OFF")
print(flush=True)
while True:
    with connection:
        connection.execute("UPDATE ratings SET user = user + 1")
"""
    with subprocess.Popen([sys.executable, "-c", write, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            shape = opened(path).scan()
            assert writer.poll() is None
        finally:
            writer.kill()
    assert shape.user_degree_squares == plain_shape(ROWS).user_degree_squares


def test_reading_leaves_no_files_beside_the_database(owner, path):
    owner.execute("PRAGMA journal_mode=WAL")
    owner.close()
    assert opened(path).scan() == plain_shape(ROWS)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "rating"}, "no such table: rating"),
        ({"query": "DELETE FROM ratings"}, "syntax error"),
        ({"query": "SELECT 1, 2); DROP TABLE ratings; --"}, "one statement at a time"),
        (
            {
                "query": "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, 1 FROM n",
                "timeout_seconds": 0.2,
            },
            "ran past its 0.2s",
        ),
    ],
)
def test_faults_are_explained(settings, message, owner, path):
    with pytest.raises(WhiteboxError, match=message):
        opened(path, **settings).scan()
    assert opened(path).scan() == plain_shape(ROWS)


def test_a_missing_file_is_not_created(path):
    with pytest.raises(WhiteboxError, match="can't be read"):
        opened(path).scan()
    assert not path.exists()
