import json
import subprocess
import sys
from dataclasses import replace
from urllib.parse import quote

import pytest
import yaml

from tests.support.databases import PASSWORD
from tests.support.monitoring import eventually
from tests.support.ratings import plain_shape, some_ratings
from tests.support.sources import postgres_query, postgres_table
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.sql.postgres import Postgres
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.table import SampleSpec

ROWS = some_ratings()


@pytest.fixture
def settings(postgres):
    return postgres_table(postgres, ["user", "item", "rating", "time"], ROWS)


@pytest.fixture
def name(settings):
    return '"' + settings.table.replace('"', '""') + '"'


@pytest.mark.parametrize("through", ["table", "query", "view"])
def test_the_token_follows_the_table_and_no_other(through, postgres, settings, name):
    if through == "query":
        settings = replace(settings, table=None, query=f"SELECT * FROM {name} WHERE rating > 0")
    if through == "view":
        postgres.run(f"CREATE OR REPLACE VIEW recent AS TABLE {name}")
        settings = replace(settings, table="Public.Recent")
    table = open_table(settings)
    inserted = f"SELECT pg_stat_get_tuples_inserted('{name}'::regclass)"
    eventually(lambda: postgres.run(inserted) == [(len(ROWS),)])
    first = table.change_token()
    postgres_table(postgres, ["a", "b"], [(1, 2)])
    assert table.change_token() == first
    with postgres.connect() as owner:
        owner.execute(f"INSERT INTO {name} VALUES (1, 2, 3, 4)")
        assert table.change_token() != first
    eventually(lambda: postgres.run(inserted) == [(len(ROWS) + 1,)])
    second = table.change_token()
    postgres.run(f"DELETE FROM {name} WHERE time = {ROWS[0][3]}")
    eventually(lambda: table.change_token() != second)


def test_the_users_own_change_query(postgres, settings, name):
    table = open_table(replace(settings, change_query=f"SELECT max(time) FROM {name}"))
    before = table.change_token()
    postgres.run(f"INSERT INTO {name} VALUES (1, 2, 3, 4)")
    assert table.change_token() == before
    postgres.run(f"INSERT INTO {name} VALUES (1, 2, 3, 2000000000)")
    assert table.change_token() != before


def test_a_scan_neither_waits_for_writers_nor_leaves_a_connection(postgres, settings, name):
    with postgres.connect() as owner, owner.transaction():
        owner.execute(f"UPDATE {name} SET item = 0")
        assert open_table(settings).scan() == plain_shape(ROWS)
    ours = "SELECT 1 FROM pg_stat_activity WHERE usename = 'owner' AND client_port > 0 OFFSET 1"
    eventually(lambda: not postgres.run(ours))


def test_a_password_in_the_url_is_taken_out_of_it(postgres, settings):
    url = postgres.url.replace("@", f":{quote(PASSWORD, safe='')}@")
    moved = replace(settings, url=url, password=None)
    assert moved == settings
    assert "s3cret" not in repr(moved)


def test_a_database_in_another_encoding(postgres, settings):
    postgres.run("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    url = postgres.url.removesuffix("postgres") + "latin"
    query = """SELECT current_setting('application_name') AS "café", 'é' AS item"""
    table = open_table(replace(settings, url=url, table=None, query=query))
    assert table.reading().columns["user"] == "café"
    assert table.scan().id_bytes == len("whiteboxé")


def test_typed_columns(settings, name):
    query = f"""SELECT "user"::numeric(9, 2), item::varchar(9), rating > 0 AS liked,
        to_timestamp(time) AS created_at FROM {name}"""
    typed = open_table(replace(settings, table=None, query=query))
    assert typed.backfill(5) == open_table(settings).backfill(5) != ()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": "SELECT 1 a, 2 b FROM pg_sleep(60)", "timeout_seconds": 1}, "ran past its 1s"),
        ({"query": "SELECT 1 a, nextval('numbers') b"}, "read-only transaction"),
        ({"query": "SELECT 1) a; COMMIT; DROP SEQUENCE numbers; SELECT (1"}, "multiple commands"),
        ({"query": "SELECT 1 a, ('hidden' || random())::int b"}, "failed on a value"),
        ({"table": "nowhere"}, 'relation "nowhere" does not exist'),
        ({"table": "t", "password": Secret("hidden")}, "password authentication failed"),
    ],
)
def test_faults_are_explained_without_values(changes, message, postgres, settings):
    postgres.run("CREATE SEQUENCE IF NOT EXISTS numbers")
    with pytest.raises(WhiteboxError, match=message) as error:
        open_table(replace(settings, **{"table": None} | changes)).scan()
    assert "hidden" not in str(error.value)


def test_a_server_that_goes_away_mid_scan(postgres, settings, name, tmp_path, monkeypatch):
    """The last forecast stays, marked stale, and is fresh again once the server is back."""
    monkeypatch.setenv("RATINGS_PASSWORD", PASSWORD)
    postgres.run("CREATE TABLE pause AS SELECT 0 AS seconds")
    query = f"SELECT {name}.* FROM {name} WHERE (SELECT pg_sleep(seconds) FROM pause) IS NOT NULL"
    table = {"url": settings.url, "query": query, "password": {"env": "RATINGS_PASSWORD"}}
    workload = {"table": "r", "algorithm": "surprise.BaselineOnly", "quota": {"memory": "4GiB"}}
    config = tmp_path / "config.yaml"
    config.write_text(
        yaml.safe_dump({"state_dir": "state", "tables": {"r": table}, "workloads": {"w": workload}})
    )
    whitebox = [sys.executable, "-m", "whitebox_daemon"]

    def one_pass(meanwhile=lambda: None):
        command = [*whitebox, "run", "--once", "--config", config]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as daemon:
            meanwhile()
            assert PASSWORD.encode() not in daemon.communicate()[0]
        status = subprocess.check_output([*whitebox, "status", "--json", "--config", config])
        return json.loads(status)["workloads"]["w"]

    def stop_mid_scan():
        eventually(
            lambda: postgres.run("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        )
        postgres.run("UPDATE pause SET seconds = 0")
        postgres.stop()

    fresh = one_pass()
    assert (fresh["verdict"], fresh["stale"]) == ("fits", False)
    postgres.run(f"UPDATE pause SET seconds = 200; INSERT INTO {name} VALUES (1, 2, 3, 4)")
    try:
        stale = one_pass(stop_mid_scan)
    finally:
        postgres.start()
    assert (stale["verdict"], stale["stale"]) == ("unknown", True)
    assert stale["memory_bytes"] == fresh["memory_bytes"]
    back = one_pass()
    assert (back["verdict"], back["stale"], back["table"]["ratings"]) == ("fits", False, 601)
    stored = [path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in content for content in stored)


def test_a_sample_reads_the_table_once(postgres, tmp_path, monkeypatch):
    table = open_table(
        postgres_query(postgres, ["user_id", "item_id", "rating", "at"], some_ratings())
    )
    table.scan()
    steps, tuples = [], Postgres.tuples

    def explained(self, sql):
        steps.extend(step for some in tuples(self, f"EXPLAIN {sql}") for (step,) in some)
        return tuples(self, sql)

    monkeypatch.setattr(Postgres, "tuples", explained)
    with table.sampler(tmp_path) as sampler:
        assert sampler.draw(SampleSpec(0.5, 0.5)).shape.ratings
    assert sum("Seq Scan" in step for step in steps) == 1
