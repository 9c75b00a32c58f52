"""Spark: through Spark Connect, and through the daemon on a standalone cluster."""

import json
import os
import subprocess
from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import sources
from tests.support.lakes import LAKES
from tests.support.monitoring import eventually, free_address
from tests.support.ratings import lines, plain_shape, saved
from tests.support.receiver import Receiver
from tests.support.site import WHITEBOX, Site, stored_shapes
from tests.support.spark import connect_server, spark_environment, standalone
from tests.tables.test_conformance import CHECKS, NAMES, ROWS
from whitebox_daemon.config import load
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def cluster(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster")) as running:
        yield running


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
        ("SELECT 1/0 user, book FROM headless", "DIVIDE_BY"),
        ("SELECT * FROM nowhere", "`nowhere` cannot be found"),
    ):
        with (
            open_table(settings(query=query)) as table,
            pytest.raises(WhiteboxError, match=message) as error,
        ):
            table.scan()
        assert "marked" not in str(error.value)


def csv_with_colons(spark, settings, folder):
    with open_table(settings(table=str(saved(folder / "r.dat", lines(ROWS, "::"))))) as table:
        assert table.scan() == plain_shape(ROWS)


def a_table_by_name(spark, settings, folder):
    spark.sql("CREATE TABLE Ratings USING parquet AS SELECT 'a' user, 7.0D item, 3 score")
    insert = partial(spark.sql, "INSERT INTO Ratings VALUES ('b', 1e10, 4)")
    shape = follows(settings(table="default.Ratings"), insert)
    assert shape == plain_shape([("a", 7), ("b", 10**10)])


def lakes_without_their_connectors(spark, settings, folder):
    """To Whitebox, `file:/` is a path that only the cluster can see."""

    def refused(message, **place):
        with open_table(settings(**place)) as table, pytest.raises(WhiteboxError, match=message):
            table.scan()

    for kind in LAKES:
        lake = kind(folder / "a,b {c}" / kind.__name__, sources.arrow_table(NAMES, ROWS)).folder
        link = folder / kind.__name__
        link.symlink_to(lake)
        [file] = (path.relative_to(lake) for path in lake.rglob("*.parquet"))
        belong = f"belong to the {kind.__name__} table"
        refused(belong, table=f"{link}/{file}")
        refused(belong, table=f"file:{folder}/a*/{lake.name}/{file}")
        refused(f"no connector for {kind.__name__}", table=f"file:{link}")
    refused("no connector for Hudi", table=str(folder / "Hudi"))
    refused("belong to the Delta table", query=f"SELECT * FROM parquet.`{folder}/Delta`")


def test_spark_connect(tmp_path, subtests):
    """One test, so that its checks share a server."""
    with connect_server(tmp_path) as server:
        from pyspark.sql.connect.session import SparkSession

        for check in CHECKS:
            folder = tmp_path / check.__name__
            with subtests.test(check.__name__):
                check(partial(sources.spark_path, server, folder), folder)
        assert "SPARK_CONNECT_MODE_ENABLED" not in os.environ

        spark = SparkSession.builder.remote(server.address).create()
        settings = partial(TableSettings, spark=server.address)
        write_parts(tmp_path / "my parts")
        spark.sql(f"CREATE TABLE parts USING parquet LOCATION '{tmp_path}/my parts'")
        for check in (
            csv_with_colons,
            a_table_by_name,
            jdbc_joined_to_parquet,
            parts_overwritten_and_a_view_redefined,
            a_shared_session,
            errors_without_values,
            lakes_without_their_connectors,
        ):
            with subtests.test(check.__name__):
                check(spark, settings, tmp_path)
        spark.stop()
        assert "PATH_NOT_FOUND" not in (tmp_path / "connect.log").read_text()

        with open_table(settings(table=str(tmp_path / "my parts"))) as table:
            table.change_token()
            server.kill()
            for work in (table.change_token, table.scan):
                with pytest.raises(WhiteboxError, match=r"Spark: .*check that the cluster is up"):
                    work()


def events_in(log):
    return list(map(json.loads, log.read_text().split("\n")[:-1]))


def bytes_sent_to_driver(events):
    """For counts and for samples, from Spark's own record of an application's tasks."""
    sent, kinds = Counter(), {}
    for event in events:
        if event["Event"] == "SparkListenerJobStart":
            is_sample = "toArrow" in event["Properties"].get("callSite.short", "")
            kinds |= dict.fromkeys(event["Stage IDs"], "samples" if is_sample else "counts")
        elif event["Event"] == "SparkListenerTaskEnd":
            sent[kinds[event["Stage ID"]]] += event["Task Metrics"]["Result Size"]
    return sent


def test_the_daemon_follows_a_table_through_a_lost_master(cluster, tmp_path):
    site = Site(tmp_path)
    small, large = generate_ratings(1500, 800, 100_000), generate_ratings(9000, 800, 40_000)
    parts, events = tmp_path / "parts", tmp_path / "events"
    for folder in (parts, events):
        folder.mkdir()
    for half in (0, 1):
        small[half::2].to_parquet(parts / f"{half}.parquet")
    logging = {"enabled": "true", "dir": events, "compress": "false", "rolling.enabled": "false"}
    options = {f"eventLog.{name}": value for name, value in logging.items()}
    environment = spark_environment(
        tmp_path, **options, **{"dynamicAllocation.initialExecutors": 2}
    )
    site.configure(
        tables={"ratings": {"spark": cluster.address, "table": str(parts), "poll": "2s"}},
        unknown_after="1s",
        clear_after="1s",
    )
    site.change(algorithm="surprise.KNNBasic", quota={"memory": "1GiB"})

    def told(kind):
        posts = [post.document for post in receiver.posts]
        return [(each["status"], each["verdict"]) for each in posts if each["kind"] == kind]

    with Receiver() as receiver:
        site.notify(receiver)
        with site.daemon(environment) as daemon:
            daemon.wait_for_verdict("fits")
            shape = stored_shapes(load(site.config_path))[-1].shape
            assert shape == plain_shape(list(small.itertuples(index=False)))
            assert daemon.metric("trials_total") > 0 and "can't be counted" not in daemon.log
            # Between counts, Whitebox holds nothing on the cluster, and no JVM here.
            daemon.wait(lambda: not cluster.state()["activeapps"])
            daemon.wait(lambda: not daemon.descendants())
            daemon.wait_for_polls(1)
            assert len(list(events.iterdir())) == daemon.metric("table_scans_total") == 1
            daemon.wait(lambda: told("unknown")[-1][0] == "resolved")

            cluster.kill()
            lost = f"can't reach the master {cluster.address}"
            daemon.wait(lambda: any(lost in post.document["text"] for post in receiver.posts))
            assert told("unknown")[-1] == ("firing", "unknown")
            assert site.verdict() == "unknown"

            large.to_parquet(parts / "2.parquet")
            cluster.start(cores=1)
            daemon.wait(lambda: ("firing", "over") in told("quota"))
            daemon.wait(lambda: told("unknown")[-1][0] == "resolved")
            assert daemon.metric("table_ratings") == len(small) + len(large)
            assert daemon.stop() == 0
    eventually(lambda: not cluster.state()["activeapps"])
    assert site.leftovers() == []
    logs = [events_in(log) for log in sorted(events.iterdir())]
    assert len({each["Task Info"]["Executor ID"] for each in logs[0] if "Task Info" in each}) > 1
    first, again = map(bytes_sent_to_driver, logs)
    table_bytes = len(small.to_csv(index=False))
    # The first also has a histogram of the ratings' ages. A table this small is its own sample.
    assert 0 < again["counts"] < table_bytes / 20 and first["counts"] < table_bytes / 3
    assert 0 < first["samples"] < 2 * table_bytes


@pytest.mark.parametrize(
    ("address", "message"),
    [("spark://{0},{0}", "can't reach the master"), ("spark://127.0.0.1", "HOST:PORT")],
)
def test_a_wrong_master_is_told_without_starting_spark(address, message, tmp_path):
    pytest.importorskip("pyspark")
    settings = TableSettings(spark=address.format(free_address()), table="ratings")
    with open_table(settings) as table, pytest.raises(WhiteboxError, match=message):
        table.scan()


def test_the_gate_sees_files_grow_without_the_cluster(tmp_path):
    pytest.importorskip("pyspark")
    write_parts(tmp_path, [1])
    table = open_table(TableSettings(spark=f"spark://{free_address()}", table=str(tmp_path)))
    before = table.stored_bytes()
    write_parts(tmp_path, [1, 1])
    assert table.stored_bytes() == 2 * before > 0


def test_the_jvm_of_a_local_master_prints_no_value(tmp_path):
    path = saved(tmp_path / "r.csv", "marked,1\n")
    query = f"SELECT _c1 user, CAST(_c0 AS INT) item FROM csv.`{path}`"
    # As it is installed, with no home of the tests' making.
    environment = os.environ | spark_environment(tmp_path)
    del environment["SPARK_HOME"]
    command = [*WHITEBOX, "profile", query, "--spark", "local[1]"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert "CAST_INVALID_INPUT" in line
    assert "marked" not in line
