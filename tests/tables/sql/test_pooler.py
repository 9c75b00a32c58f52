"""Through PgBouncer, whose next client gets the very session that Whitebox used."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.databases import PASSWORD, pgbouncer
from tests.support.monitoring import eventually
from tests.support.ratings import some_ratings
from tests.support.site import ALWAYS_QUIET, WHITEBOX, Site
from tests.support.sources import postgres_table

psycopg = pytest.importorskip("psycopg")

ENVIRONMENT = {"PGPASSWORD": PASSWORD}
SESSION = """SELECT name, setting FROM pg_settings
    UNION ALL SELECT 'lock', objid::text FROM pg_locks WHERE locktype = 'advisory'
    UNION ALL SELECT 'prepared', name FROM pg_prepared_statements
    UNION ALL SELECT 'cursor', name FROM pg_cursors"""
BUSY = """SELECT state FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND state <> 'idle'"""


@pytest.fixture
def name(postgres):
    table = postgres_table(postgres, ["user", "item", "rating", "time"], some_ratings()).table
    return '"' + table.replace('"', '""') + '"'


@pytest.fixture
def url(postgres, name):
    """Afterwards the application must find its session as it was, and be able to write."""
    with (
        pgbouncer(postgres) as url,
        psycopg.connect(url, password=PASSWORD, autocommit=True) as application,
    ):
        before = dict(application.execute(SESSION))
        yield url
        application.execute(f"INSERT INTO {name} VALUES (1, 2, 3, 4)")
        assert dict(application.execute(SESSION)) == before


def whitebox(*words):
    environment = os.environ | ENVIRONMENT
    return subprocess.run([*WHITEBOX, *words], env=environment, capture_output=True, text=True)


def test_the_application_can_write_after_a_profile(url, name):
    done = whitebox("profile", url, "--table", name)
    assert "Ratings          600" in done.stdout, done.stderr
    with psycopg.connect(url, password=PASSWORD, autocommit=True) as application:
        assert application.execute(f"INSERT INTO {name} VALUES (1, 2, 3, 4)").rowcount == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("set_config('work_mem', '77MB', false) <> ''", ""),
        ("pg_try_advisory_lock(item)", ""),
        ("pg_try_advisory_lock(item) AND 1 / (item - item) = 1", "failed on a value"),
        ("pg_try_advisory_lock(item) AND pg_sleep(60) IS NULL", "ran past its 2s"),
    ],
)
def test_a_query_leaves_nothing_however_it_ends(condition, message, url, name):
    query = f"SELECT * FROM {name} WHERE {condition}"
    done = whitebox("profile", url, "--query", query, "--timeout", "2s" if message else "1m")
    assert done.returncode == (2 if message else 0)
    assert message in done.stderr


def test_the_applications_own_advisory_lock_is_left_alone(url, name):
    with psycopg.connect(url, password=PASSWORD, autocommit=True) as application:
        application.execute("SELECT pg_advisory_lock(5)")
        assert whitebox("profile", url, "--table", name).returncode == 0
        assert application.execute("SELECT pg_advisory_unlock(5)").fetchone() == (True,)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_query_ends_when_whitebox_is_killed(number, postgres, url, name):
    query = f"SELECT * FROM {name} WHERE pg_try_advisory_lock(item) AND pg_sleep(200) IS NULL"
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    command = [*WHITEBOX, "profile", url, "--query", query]
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT) as process:
        eventually(lambda: postgres.run(sleeping))
        process.send_signal(number)
    eventually(lambda: not postgres.run(BUSY), seconds=30)


def test_no_transaction_is_open_while_trials_run(postgres, url, name, tmp_path):
    seen = tmp_path / "seen"
    script = f"""import psycopg
with psycopg.connect({postgres.url!r}, password={PASSWORD!r}) as server:
    print(server.execute({BUSY!r}).fetchall(), file=open({str(seen)!r}, "a"))
raise SystemExit(1)"""
    command = ["--", sys.executable, "-c", script, "{ratings}"]
    whitebox("estimate", url, "--table", name, "--no-sandbox", *command)
    assert set(seen.read_text().splitlines()) == {"[]"}


def test_the_daemons_polls_leave_nothing(url, name, tmp_path):
    site = Site(tmp_path)
    changes = f"SELECT COUNT(*), set_config('work_mem', '77MB', false) FROM {name}"
    table = {"url": url, "table": name, "poll": "200ms"}
    tables = {"ratings": table, "own": table | {"change_query": changes}}
    site.configure(tables=tables, trials=ALWAYS_QUIET)
    with site.daemon(ENVIRONMENT) as daemon:
        for each in tables:
            daemon.wait_for_ratings(600, each)
            daemon.wait_for_polls(2, each)


def test_statement_mode_is_explained(postgres, name):
    with pgbouncer(postgres, "statement") as url:
        done = whitebox("profile", url, "--table", name)
    assert "use a pool in transaction or session mode" in done.stderr
