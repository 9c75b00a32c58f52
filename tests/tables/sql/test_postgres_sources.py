"""Ratings behind views, functions and other servers, read by roles with few rights."""

import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest

from tests.support.databases import PASSWORD
from tests.support.monitoring import eventually
from tests.support.site import Site
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.table import SampleSpec

MORE = "INSERT INTO hidden.ratings SELECT n % 50, n % 31, 3 FROM generate_series(1, {}) n"
VIEW = "CREATE VIEW shown AS {}; GRANT SELECT ON shown TO reader"
OPEN = "GRANT USAGE ON SCHEMA hidden TO reader"
BEHIND = {
    "a view over a closed schema": VIEW.format("TABLE hidden.ratings"),
    "a granted table in a closed schema": "GRANT SELECT ON hidden.ratings TO reader; "
    + VIEW.format("TABLE hidden.ratings"),
    "a view over a view": "CREATE VIEW hidden.inner_view AS TABLE hidden.ratings; "
    + VIEW.format("TABLE hidden.inner_view"),
    "column grants": f"{OPEN}; GRANT SELECT (usr, item) ON hidden.ratings TO reader; "
    + VIEW.format("SELECT usr, item FROM hidden.ratings"),
    "row-level security": f"""{OPEN}; GRANT SELECT ON hidden.ratings TO reader;
        ALTER TABLE hidden.ratings ENABLE ROW LEVEL SECURITY;
        CREATE POLICY rated ON hidden.ratings USING (rating > 0);
        ALTER ROLE reader IN DATABASE {{database}} SET search_path = hidden;
        ALTER TABLE hidden.ratings RENAME TO shown; CREATE VIEW hidden.ratings AS TABLE hidden.shown
        """,
    "no statistics": """REVOKE EXECUTE ON FUNCTION pg_stat_get_tuples_inserted, pg_lock_status,
        txid_current_snapshot, pg_relation_size(regclass) FROM PUBLIC; """
    + VIEW.format("TABLE hidden.ratings"),
    "a function's rows": """CREATE FUNCTION every() RETURNS SETOF hidden.ratings
        SECURITY DEFINER LANGUAGE sql AS 'TABLE hidden.ratings'; """
    + VIEW.format("SELECT (every()).*"),
    "a function in a filter": """CREATE FUNCTION "How many"() RETURNS bigint STABLE
        SECURITY DEFINER LANGUAGE sql AS 'SELECT COUNT(*) FROM hidden.ratings';
        CREATE TABLE fixed AS SELECT n usr, n item FROM generate_series(1, 2000) n; """
    + VIEW.format('SELECT * FROM fixed WHERE usr <= "How many"()'),
}
_numbers = count()


class Shop:
    """A database of its own, with 600 ratings in a schema that `reader` can't enter."""

    def __init__(self, server):
        self.name = f"shop{next(_numbers)}"
        server.run(f"CREATE DATABASE {self.name}")
        if not server.run("SELECT 1 FROM pg_roles WHERE rolname = 'reader'"):
            server.run(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
        self._url = server.url.removesuffix("postgres") + self.name
        url = self._url.replace("owner", "reader")
        self.settings = TableSettings(url=url, table="shown", password=Secret(PASSWORD))
        self.run("CREATE SCHEMA hidden; CREATE TABLE hidden.ratings(usr int, item int, rating int)")
        self.run(MORE.format(600))

    def run(self, sql):
        import psycopg

        with psycopg.connect(self._url, password=PASSWORD) as owner:
            owner.execute(sql.replace("{database}", self.name))


@pytest.fixture
def shop(postgres):
    return Shop(postgres)


@pytest.mark.parametrize("behind", BEHIND)
def test_what_a_role_can_read_is_counted_sampled_and_followed(behind, shop, tmp_path):
    shop.run(BEHIND[behind])
    with open_table(shop.settings) as table, table.sampler(tmp_path) as sampler:
        before = eventually(
            lambda: (token := table.change_token()) == table.change_token() and token
        )
        assert table.scan().ratings == sampler.draw(SampleSpec()).shape.ratings == 600
        shop.run(MORE.format(1))
        eventually(lambda: table.change_token() != before, seconds=30)
        assert table.scan().ratings == 601


def test_the_daemon_forecasts_through_a_view_and_validate_tries_the_change_query(shop, tmp_path):
    shop.run(BEHIND["a view over a closed schema"])
    site, table = Site(tmp_path), {"url": shop.settings.url, "table": "shown", "password": PASSWORD}
    site.configure(tables={"ratings": table})
    site.once()
    assert site.status()["verdict"] == "fits"
    site.configure(tables={"ratings": table | {"change_query": "TABLE hidden.ratings"}})
    assert "permission denied for schema hidden" in site.command("validate").stderr


def test_a_foreign_table_changes_with_no_commit_on_the_server(shop, postgres):
    [(data,)] = postgres.run("SHOW data_directory")
    path = f"{data}/../{shop.name}.csv"
    shop.run(
        f"""CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE shown (usr int, item int) SERVER files
          OPTIONS (filename '{path}', format 'csv');
        GRANT SELECT ON shown TO reader"""
    )
    table, tokens = open_table(shop.settings), []
    for text in ("1,1\n", "1,1\n", "1,1\n1,2\n", "1,1\n2,2\n"):
        with open(path, "w") as file:  # noqa: PTH123
            file.write(text)
        tokens.append(table.change_token())
    assert (tokens[0], len(set(tokens))) == (tokens[1], 3)
    assert table.stored_bytes() is None


def test_a_redefined_view_is_a_change(shop):
    shop.run(VIEW.format("SELECT * FROM hidden.ratings WHERE usr < 5"))
    table = open_table(shop.settings)
    before = table.change_token()
    shop.run("CREATE OR REPLACE VIEW shown AS SELECT * FROM hidden.ratings WHERE usr < 50")
    assert table.change_token() != before


def test_a_change_past_the_first_rows_of_a_long_change_query(shop):
    shop.run(f"{MORE.format(600)}; {VIEW.format('TABLE hidden.ratings')}")
    table = open_table(replace(shop.settings, change_query="TABLE shown"))
    before = table.change_token()
    shop.run(MORE.format(600))
    assert table.change_token() != before


def test_stored_bytes_follow_the_tables_behind_a_view(shop):
    shop.run(f"{MORE.format(9400)}; {BEHIND['a view over a view']}")
    table = open_table(shop.settings)
    before = table.stored_bytes()
    shop.run(MORE.format(20_000))
    assert table.stored_bytes() / before == pytest.approx(3, rel=0.05)
    assert open_table(replace(shop.settings, table="nowhere")).stored_bytes() is None


def test_stored_bytes_import_nothing_heavy(shop):
    shop.run(BEHIND["a view over a closed schema"])
    script = f"""import sys
from whitebox_daemon.tables import TableSettings, open_table
assert open_table(TableSettings(url={shop.settings.url!r}, table="shown")).stored_bytes()
print(*{{"numpy", "pyarrow", "pandas"}} & set(sys.modules), end="")"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, env={"PGPASSWORD": PASSWORD}) == b""


def test_an_answer_is_streamed_and_not_fetched_whole(shop):
    """Its first rows arrive although its last would fail."""
    from whitebox_daemon.tables.sql.postgres import Postgres

    engine = Postgres(shop.settings)
    failing_late = "SELECT 1 / (400000 - generate_series(1, 400000))"
    assert engine.connected(lambda: next(engine.tuples(failing_late)))[0] == (0,)


def test_no_error_quotes_a_value(shop, subtests):
    shop.run(
        """CREATE TABLE people AS SELECT 'marked' usr, 1 item; GRANT SELECT ON people TO reader;
        CREATE FUNCTION refuse(who text, code text) RETURNS int LANGUAGE plpgsql
          AS $$ BEGIN RAISE 'bad user %', who USING ERRCODE = code; END $$;
        CREATE FUNCTION look_up(who text) RETURNS int LANGUAGE plpgsql
          AS $$ BEGIN EXECUTE 'SELECT ' || who; RETURN 1; END $$"""
    )
    failing = [f"refuse(usr, '{code}')" for code in ("P0001", "42501", "08006", "25006", "XX000")]
    failing += ["usr::regclass", "usr::regrole", "current_setting(usr)", "look_up(usr)"]
    failing += ["usr::tsquery || (usr || ' & &')::tsquery", "usr::json"]
    for item in failing:
        query = f"SELECT usr, {item} AS item FROM people"
        with subtests.test(item):
            with pytest.raises(WhiteboxError, match="the query failed") as error:
                open_table(replace(shop.settings, table=None, query=query)).scan()
            assert "marked" not in str(error.value)
