"""What changes behind a Spark view, and what Whitebox leaves on a server that others use."""

import os
import subprocess
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.databases import QUICK_JAVA, spark_cluster
from tests.support.monitoring import program
from tests.support.ratings import saved
from tests.support.site import WHITEBOX
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError


def write_parts(folder, users=(1, 2)):
    folder.mkdir(exist_ok=True)
    for at, user in enumerate(users):
        pq.write_table(pa.table({"user": [user], "item": [1]}), folder / f"part {at}.parquet")


def follows(settings, *changes):
    with open_table(settings) as table:
        token = table.change_token()
        assert table.change_token() == token
        for change in changes:
            change()
            before, token = token, table.change_token()
            assert token != before
        return table.scan()


def jdbc_joined_to_parquet(spark, settings, folder):
    options = {"url": "jdbc:derby:memory:shop;create=true", "dbtable": "live"}

    def store(mode, select):
        spark.sql(select).write.save(format="jdbc", mode=mode, **options)

    store("append", "SELECT id AS who, 1 AS item FROM range(3)")
    spark.sql(f"CREATE TABLE live USING jdbc OPTIONS (url '{options['url']}', dbtable 'live')")
    spark.sql("CREATE VIEW joined AS SELECT who AS user, item FROM live JOIN parts USING (item)")
    shape = follows(
        settings(table="joined"),
        partial(store, "append", "SELECT id AS who, 1 AS item FROM range(27)"),
        partial(store, "overwrite", "SELECT id AS who, 1 AS item FROM range(30)"),
    )
    assert (shape.users, shape.ratings) == (30, 60)


def parts_overwritten_and_a_view_redefined(spark, settings, folder):
    define = "CREATE OR REPLACE VIEW some AS SELECT * FROM parts WHERE user < {}".format
    spark.sql(define(4))
    overwrite = partial(write_parts, folder / "my parts", (3, 4))
    assert follows(settings(table="some"), overwrite, partial(spark.sql, define(5))).ratings == 2


def a_shared_session(spark, settings, folder):
    def state():
        return spark.sql("SHOW VIEWS").collect(), spark.conf.getAll

    spark.sql("CREATE TEMP VIEW mine AS SELECT 1 user, 2 item")
    before, address = state(), f"{settings(table='t').spark}/;session_id={spark.session_id}"
    for table, ratings in (("mine", 1), (str(folder / "my parts"), 2)):
        with open_table(TableSettings(spark=address, table=table)) as opened:
            assert opened.scan().ratings == ratings
    assert state() == before


def errors_without_values(spark, settings, folder):
    path = saved(folder / "headless.csv", "marked,book\nmarked,film\n")
    spark.sql(f"CREATE TABLE headless USING csv OPTIONS (path '{path}', header true)")
    for query, message in (
        ("SELECT who, book FROM headless", "`who` cannot be resolved"),
        ("SELECT raise_error(marked) user, book FROM headless", "USER_RAISED_EXCEPTION"),
        ("SELECT * FROM nowhere", "`nowhere` cannot be found"),
    ):
        with (
            open_table(settings(query=query)) as table,
            pytest.raises(WhiteboxError, match=message) as error,
        ):
            table.scan()
        assert "marked" not in str(error.value)


@pytest.mark.timeout(600)
def test_spark_connect(tmp_path, subtests):
    """One test, so that parallel workers don't each start a server."""
    with spark_cluster(tmp_path, "local[1]") as cluster:
        from pyspark.sql.connect.session import SparkSession

        spark = SparkSession.builder.remote(cluster.address).create()
        write_parts(tmp_path / "my parts")
        spark.sql(f"CREATE TABLE parts USING parquet LOCATION '{tmp_path}/my parts'")
        for check in (
            jdbc_joined_to_parquet,
            parts_overwritten_and_a_view_redefined,
            a_shared_session,
            errors_without_values,
        ):
            with subtests.test(check.__name__):
                check(spark, partial(TableSettings, spark=cluster.address), tmp_path)
        spark.stop()


def test_the_jvm_prints_no_value(tmp_path):
    pytest.importorskip("pyspark")
    program("java")
    path = saved(tmp_path / "r.csv", "marked,1\n")
    query = f"SELECT _c1 user, CAST(_c0 AS INT) item FROM csv.`{path}`"
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "JDK_JAVA_OPTIONS": QUICK_JAVA}
    command = [*WHITEBOX, "profile", query, "--spark", "local[1]"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert "CAST_INVALID_INPUT" in line
    assert "marked" not in line
