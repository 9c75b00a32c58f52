import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
import time_machine

from tests.support.ratings import opened, plain_shape, some_ratings, unplaced
from tests.support.site import WHITEBOX
from whitebox_daemon.tables.sql import sqlite_blocks
from whitebox_daemon.tables.sql.sqlite import Sqlite
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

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


@pytest.mark.parametrize(
    ("odd", "same"),
    [
        ((7.0, 1e16, 1), (7, 10**16)),
        (("a,b", "c\x1fd\0", 1), ("a,b", "c\x1fd\0")),
        ((b"7", 1, 1), ("37", 1)),
        ((7, 1, "3,5"), (7, 1)),
        ((7, None, 1), None),
        ((7, 1, float("inf")), None),
    ],
)
def test_one_odd_value_among_plain_ones(odd, same, owner, path, monkeypatch):
    monkeypatch.setattr(sqlite_blocks, "_BLOCK_ROWS", 100)
    owner.execute(INSERT, (*odd, None))
    expected = plain_shape([*ROWS, same]) if same else plain_shape(ROWS, rejected=1)
    assert unplaced(opened(path).scan()) == expected


@pytest.mark.parametrize(
    "create",
    [
        "TABLE other (rowid, user, item, rating)",
        "TABLE other (rowid INTEGER PRIMARY KEY, user, item, rating)",
        "TABLE other (rowid PRIMARY KEY, user, item, rating) WITHOUT ROWID",
    ],
)
def test_every_row_is_read_once_whatever_its_key(create, owner, path, monkeypatch):
    monkeypatch.setattr(sqlite_blocks, "_BLOCK_ROWS", 64)
    owner.execute(f"CREATE {create}")
    key = "(rowid - 300) << 50" if "KEY" in create else "NULL"
    owner.execute(f"INSERT INTO other SELECT {key}, user, item, rating FROM ratings")
    assert opened(path, table="other").scan() == plain_shape(ROWS)


def test_a_sample_takes_one_pass_unless_the_table_has_changed(owner, path, tmp_path, monkeypatch):
    table, passes, tuples = opened(path), [], Sqlite.tuples
    table.scan()

    def watched(self, sql):
        passes.extend(["pass"] * ("GROUP_CONCAT" in sql))
        return tuples(self, sql)

    monkeypatch.setattr(Sqlite, "tuples", watched)
    with table.sampler(tmp_path / "samples") as sampler:
        assert sampler.draw(SampleSpec()).shape == plain_shape(ROWS)
        assert len(passes) == 1
        owner.execute("UPDATE ratings SET user = user + 1000")
        moved = [(user + 1000, item) for user, item, *_ in ROWS]
        assert sampler.draw(SampleSpec()).shape == plain_shape(moved)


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
        if "OFFSET" in sql and not written:
            with self._executed("SELECT * FROM ratings"):
                written.append(subprocess.run([sys.executable, "-c", write, path]).returncode)
        return tuples(self, sql)

    monkeypatch.setattr(Sqlite, "tuples", with_a_write)
    # A log keeps the state in which reading began. Without one, the file is read again.
    assert opened(path).scan() == plain_shape(ROWS[:-1] if mode == "wal" else ROWS)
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


@contextmanager
def writer(path, sql):
    """A process that has run these statements, and is killed at the end."""
    script = """import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], 0, isolation_level=None)
connection.executescript(sys.argv[2])
print(flush=True)
input()"""
    command = [sys.executable, "-c", script, path, sql]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


ONE_MORE = "INSERT INTO ratings VALUES (1, 2, 3, 4)"
# With so small a cache, the pages reach the file before the commit.
UNFINISHED = "PRAGMA cache_size=1; BEGIN; UPDATE ratings SET user = hex(zeroblob(500))"


@pytest.mark.parametrize("is_alive", [True, False], ids=["alive", "crashed"])
@pytest.mark.parametrize(
    ("sql", "added"),
    [
        (f"PRAGMA journal_mode=WAL; {ONE_MORE}", [(1, 2)]),
        (f"PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; {ONE_MORE}", [(1, 2)]),
        (f"PRAGMA journal_mode=WAL; {UNFINISHED}", []),
        (UNFINISHED, []),
    ],
    ids=["log", "log without index", "unfinished log", "hot journal"],
)
def test_the_last_commit_is_read_and_no_file_is_touched(sql, added, is_alive, owner, path):
    def check():
        before, table = contents(path.parent), opened(path, table="ratings")
        token = table.change_token()
        assert table.scan() == plain_shape(ROWS + added)
        assert table.change_token() == token
        assert contents(path.parent) == before

    owner.close()
    with writer(path, sql):
        if is_alive:
            check()
    if not is_alive:
        check()


def test_no_log_is_made_when_the_owner_closes_just_before_we_open(owner, path, monkeypatch):
    owner.execute("PRAGMA journal_mode=WAL")
    owner.execute(ONE_MORE)
    log, connect = path.with_name(f"{path.name}-wal"), sqlite3.connect
    owners_log = log.read_bytes()

    def after_the_owner_left(*arguments, **options):
        owner.close()
        return connect(*arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", after_the_owner_left)
    assert opened(path).scan() == plain_shape([*ROWS, (1, 2)])
    assert log.read_bytes() == owners_log


def test_the_token_follows_a_log_that_is_reused_at_the_same_size_and_time(owner, path):
    owner.execute("PRAGMA journal_mode=WAL")
    owner.executemany(INSERT, ROWS[:20])
    owner.execute("PRAGMA wal_checkpoint(RESTART)")
    owner.execute(ONE_MORE)
    log, table = path.with_name(f"{path.name}-wal"), opened(path)
    before, status = table.change_token(), log.stat()
    owner.execute(ONE_MORE)
    os.utime(log, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert log.stat().st_size == status.st_size
    assert table.change_token() != before


@pytest.mark.parametrize("now", ["date('now')", "CURRENT_DATE", "date()", "strftime('%s')"])
def test_the_token_of_a_view_follows_the_clock_if_the_view_does(now, owner, path):
    owner.execute("PRAGMA journal_mode=WAL")
    owner.execute(f"CREATE VIEW dated AS SELECT * FROM ratings WHERE time < {now}")
    owner.execute("CREATE VIEW recent AS SELECT * FROM dated")
    view, table = opened(path, table="Recent"), opened(path, table="ratings")
    view_token, table_token = view.change_token(), table.change_token()
    with time_machine.travel(time.time() + 86400):
        assert view.change_token() != view_token
        assert table.change_token() == table_token


@pytest.mark.parametrize("row", [1, 600])
def test_no_error_quotes_a_value(row, owner, path):
    owner.execute(f"UPDATE ratings SET user = 'marked' WHERE rowid = {row}")
    looked_up = "json_extract('{}', CASE user WHEN 'marked' THEN user ELSE '$' END)"
    query = f"SELECT user, {looked_up} AS item FROM ratings"
    done = subprocess.run([*WHITEBOX, "profile", path, "--query", query], capture_output=True)
    assert b"failed on a value" in done.stderr
    assert b"marked" not in done.stderr


def test_sorts_and_temporary_tables_stay_out_of_a_tmpdir_in_memory(owner, path):
    script = """import os, sys, pathlib
from whitebox_daemon.tables import TableSettings
from whitebox_daemon.tables.sql.sqlite import Sqlite
engine = Sqlite(TableSettings(path=pathlib.Path(sys.argv[1])))
def spill():
    engine.rows("CREATE TEMP TABLE big AS SELECT * FROM ratings a, ratings b")
    print(*(os.path.realpath(fd) for fd in pathlib.Path("/proc/self/fd").iterdir()))
engine.connected(spill)"""
    command, environment = [sys.executable, "-c", script, path], os.environ | {"TMPDIR": "/dev/shm"}
    held = subprocess.check_output(command, env=environment, text=True)
    assert "(deleted)" in held
    assert "/dev/shm" not in held
