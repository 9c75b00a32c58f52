"""The gate on a table that has changed since it was counted, and an `unknown` that lasts."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.databases import PASSWORD, postgres_server
from tests.support.site import ALWAYS_QUIET, Site
from whitebox_daemon.history.reader import reading

KNN = {"algorithm": "surprise.KNNBasic", "quota": {"memory": "400MiB"}}
AS_A_STRANGER = """
import os, sys
import whitebox_daemon.cli.check, whitebox_daemon.daemon.gate.check
import whitebox_daemon.forecast.forecast
from whitebox_daemon.cli import main
# This loads the other modules, which may be installed where others can't read them.
main(["check", "nightly", "--wait", "1ms"])
os.setgroups([os.getegid()]); os.setgid(65534); os.setuid(65534)
print(flush=True); print("exit", main(["check", "nightly"]))
"""


def seldom_polled(site, **table):
    site.configure(tables={"ratings": (table or {"path": "ratings.csv"}) | {"poll": "1h"}})
    site.change(**KNN)
    return site


def test_with_no_daemon_the_gate_counts_a_changed_table_itself(site):
    seldom_polled(site).once()
    site.grow(400)
    assert site.verdict() == "fits"
    site.change(quota={"memory": "380MiB"})
    site.add_newcomers(4000)
    assert site.verdict() == "over"


def test_a_few_bytes_of_newcomers_are_counted(tmp_path):
    site = Site(tmp_path)
    site.ratings["review"] = "a long review " * 100
    site.write(4000)
    seldom_polled(site).once()
    before = site.table.stat().st_size
    site.add_newcomers(4000)
    assert site.table.stat().st_size < 1.03 * before and site.verdict() == "over"


def test_the_daemon_counts_a_changed_sqlite_file_for_the_gate(site):
    with closing(sqlite3.connect(site.folder / "shop.db")) as shop:
        site.ratings.to_sql("ratings", shop, index=False)
        with seldom_polled(site, path="shop.db").daemon() as daemon:
            daemon.wait_for_verdict("fits")
            assert site.verdict() == "fits" and daemon.metric("table_scans_total") == 1
            shop.execute(
                "INSERT INTO ratings SELECT 9000 + rowid, item, rating, timestamp FROM ratings"
            )
            shop.commit()
            assert site.verdict() == "over" and daemon.metric("table_scans_total") == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_the_gates_user_need_not_be_able_to_read_the_table():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder))
        (site.folder / "secret").mkdir(0o700)
        site.table = site.table.rename(site.folder / "secret" / "ratings.csv")
        seldom_polled(site, path="secret/ratings.csv")

        def ask():
            command = [sys.executable, "-c", AS_A_STRANGER]
            env = os.environ | {"WHITEBOX_CONFIG": str(site.config_path)}
            done = subprocess.run(command, env=env, stdout=-1, stderr=subprocess.STDOUT, text=True)
            return done.stdout.partition("\n\n")[2]

        with site.daemon() as daemon:
            daemon.wait_for_verdict("fits")
            assert ask().startswith("nightly: fits")
            site.grow(100)
            assert ask().startswith("nightly: fits")
        site.grow(100)
        assert ask().startswith("nightly: unknown")


def test_a_daemon_that_hangs_holds_up_the_gate_only_on_a_changed_table(site):
    with seldom_polled(site).daemon() as daemon:
        daemon.wait_for_verdict("fits")
        daemon.process.send_signal(signal.SIGSTOP)
        assert site.verdict("nightly", "--wait", "1h") == "fits"
        site.grow(100)
        assert site.verdict("nightly", "--wait", "1s") == "unknown"


def test_a_live_database_is_not_scanned_but_its_growth_is_allowed_for(site):
    rows = "SELECT {} AS user_id, n % 89 AS item_id, 3 AS rating FROM generate_series(1, {}) n"
    with postgres_server() as server:
        server.run(f"CREATE TABLE ratings AS {rows.format('n % 1000', 6000)}")
        seldom_polled(site, url=server.url, table="ratings", password=PASSWORD)
        with site.daemon() as daemon:
            daemon.wait_for_verdict("fits")
            server.run(f"INSERT INTO ratings {rows.format('n', 200)}")
            assert site.verdict() == "fits"
            server.run(f"INSERT INTO ratings {rows.format('n + 1000', 4000)}")
            assert site.verdict() == "at_risk"
            assert daemon.metric("table_scans_total") == 1
        server.run(f"INSERT INTO ratings {rows.format('n + 9000', 30_000)}")
        assert site.verdict() == "over"


def owed(site):
    with reading(site.state) as history:
        return history.outbox_sizes()


def told(receiver):
    return [(post.document["kind"], post.document["status"]) for post in receiver.posts]


def test_on_a_full_disk_the_gate_is_right_and_the_notifiers_hear(site, receiver):
    site.configure(unknown_after="1s", clear_after="0s")
    seldom_polled(site).once()
    receiver.posts.clear()
    with site.daemon() as daemon:
        daemon.wait_for_verdict("fits")
        # The kernel then fails every write past this size, as it does on a full disk.
        before = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, before[1]))
        site.grow(100)
        assert site.verdict() == "fits"
        daemon.wait(lambda: told(receiver) == [("unknown", "firing")])
        site.add_newcomers(4000)
        assert site.verdict() == "over"
        daemon.wait(lambda: ("quota", "firing") in told(receiver))

        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, before)
        site.add_newcomers(1, first_id=7)
        assert site.verdict() == "over"
        daemon.wait(lambda: daemon.metric("table_readable") == 1 and not owed(site))
        assert daemon.stop() == 0
    site.configure(trials=ALWAYS_QUIET)
    site.once()
    assert told(receiver).count(("quota", "firing")) == 1


def test_a_table_that_stays_away_raises_an_alert_between_polls(site, receiver):
    seldom_polled(site).once()
    site.configure(unknown_after="2s", clear_after="0s")
    site.table.rename(site.folder / "away")
    with site.daemon() as daemon:
        daemon.wait(lambda: told(receiver) == [("unknown", "firing")])
        assert "ratings.csv" in receiver.posts[0].document["text"]
        (site.folder / "away").rename(site.table)
        assert site.verdict() == "fits"
        daemon.wait(lambda: told(receiver)[1:] == [("unknown", "resolved")])


def test_the_time_that_trials_have_failed_for_is_kept_across_restarts(site, receiver):
    site.configure(workloads={"nightly": {"table": "ratings", "command": ["false", "{ratings}"]}})
    site.once()
    assert not receiver.posts
    site.configure(unknown_after="1ms")
    site.once()
    site.once()
    assert told(receiver) == [("unknown", "firing")]
