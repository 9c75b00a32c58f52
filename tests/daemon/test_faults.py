"""The real daemon, when things go wrong around it."""

import random
import resource
import signal
import sqlite3
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing

import psutil
import pytest

from tests.support.databases import PASSWORD, postgres_server
from tests.support.monitoring import eventually
from tests.support.site import ALWAYS_QUIET, BASELINE, is_alive
from whitebox_daemon.execution.obstacles import announce_retrain
from whitebox_daemon.history.reader import reading

# Its matrices alone are over this quota, which is known without a trial.
HOPELESS = {"algorithm": "surprise.KNNBasic", "quota": {"memory": "1MiB"}}
HANGS = """
import os, pathlib, time
if os.fork():
    pathlib.Path("started").touch()
time.sleep(3600)
"""


def add_script(site, name, source, **keys):
    (site.folder / f"{name}.py").write_text(source)
    command = [sys.executable, f"{name}.py", "{ratings}"]
    site.change(
        name, table="ratings", command=command, sandbox=False, quota={"memory": "1GiB"}, **keys
    )


def is_healthy(daemon):
    try:
        return urllib.request.urlopen(f"{daemon.url}healthz").status == 200
    except urllib.error.HTTPError:
        return False


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_hanging_trial_holds_up_no_poll_and_dies_with_the_daemon(site, how):
    site.config["workloads"] = {}
    site.config["tables"]["second"] = site.config["tables"]["ratings"] | {"columns": {"user": 1}}
    add_script(site, "hangs", HANGS, trials={"budget": "20m"})
    add_script(site, "too", HANGS, trials={"budget": "20m"})
    site.change("too", table="second")
    with site.daemon() as daemon:
        daemon.wait((site.folder / "started").exists)
        processes = daemon.descendants()
        site.grow(100)
        for table in ("ratings", "second"):
            daemon.wait_for_ratings(site.written, table)
        assert daemon.log.count("running trials") == 1
        assert [path for folder in site.leftovers() for path in folder.rglob("*.csv")]

        daemon.process.send_signal(how)
        assert daemon.process.wait(60) == (0 if how == signal.SIGTERM else -how)
        eventually(lambda: not any(map(is_alive, processes)))
        eventually(lambda: site.leftovers() == [])


def test_a_trial_is_killed_when_a_retrain_starts_and_run_again_after_it(site):
    site.config["workloads"] = {}
    add_script(site, "hangs", HANGS, trials={"budget": "20m"})
    with site.daemon() as daemon:
        daemon.wait((site.folder / "started").exists)
        processes = daemon.descendants()
        with announce_retrain(site.state):
            daemon.wait(lambda: not any(map(is_alive, processes)))
            assert "a retrain is running" in site.status("hangs")["reason"]
            daemon.wait(lambda: site.leftovers() == [])
        daemon.wait_for_log("running trials", times=2)
        assert daemon.metric("workload_errors_total") == 0


def test_trainers_that_crash_flood_or_cannot_start_leave_the_others_running(site):
    add_script(site, "crashes", "import os; os.abort()")
    add_script(site, "floods", "import sys\nwhile True: print('x' * 999, file=sys.stderr)")
    site.change("floods", trials={"budget": "1s"})
    site.change("missing", **BASELINE, python="/no/such/python")
    site.config["workloads"]["nightly"] = site.config["workloads"].pop("nightly")
    site.configure()
    log = site.once()
    assert site.status()["verdict"] == "fits"
    for name in ("crashes", "floods", "missing"):
        assert site.status(name)["verdict"] == "unknown"
    assert "/no/such/python" in site.status("missing")["reason"]
    assert len(log) < 20_000 and "Traceback" not in log and site.leftovers() == []


def test_kills_at_random_moments_lose_no_alert_and_leave_nothing(site, receiver):
    moments = random.Random(8)
    names = [f"w{number}" for number in range(5)]
    site.config["workloads"] = {}
    for name in names:
        site.change(name, **BASELINE | HOPELESS, trials={"memory_cap": "1GiB"})
        site.grow(200)
        with site.daemon() as daemon:
            time.sleep(moments.uniform(0, 1.5))
            processes = daemon.descendants()
        eventually(lambda: not any(map(is_alive, processes)))  # noqa: B023
        with closing(sqlite3.connect(site.database)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    site.configure(trials=ALWAYS_QUIET)
    site.once()
    distinct = {post.document["id"]: post.document["workload"] for post in receiver.posts}
    assert sorted(distinct.values()) == names
    assert site.leftovers() == []


def test_a_webhook_that_fails_or_hangs_gets_its_alert_once_it_is_back(site, receiver):
    site.configure(trials=ALWAYS_QUIET)
    site.change(**HOPELESS)
    receiver.status = 500
    with site.daemon() as daemon:
        daemon.wait(lambda: len(receiver.posts) >= 2)
        assert daemon.metric("undelivered_alerts") == 1
        assert daemon.metric("notification_failures_total") >= 1
        receiver.answering.clear()
        tried = len(receiver.posts)
        daemon.wait(lambda: len(receiver.posts) > tried)
        site.grow(100)
        daemon.wait_for_ratings(site.written)
        assert daemon.stop() == 0
    receiver.status = 200
    receiver.answering.set()
    tried = len(receiver.posts)
    site.once()
    site.once()
    assert len(receiver.posts) == tried + 1
    assert len({post.document["id"] for post in receiver.posts}) == 1


def test_a_table_that_goes_away_leaves_a_stale_forecast_and_recovers(site):
    with site.daemon() as daemon:
        daemon.wait_for_verdict("fits")
        made = daemon.metric("forecast_timestamp_seconds")
        site.table.unlink()
        daemon.wait_for_verdict("unknown")
        status = site.status()
        assert status["stale"] and status["memory_bytes"] and "ratings.csv" in status["reason"]

        site.table.write_text("user,item,rating\n" + "1,,\n" * 50)
        daemon.wait_for_log("ERROR", times=2)
        assert daemon.has_verdict("unknown") and is_healthy(daemon)
        assert daemon.metric("forecast_timestamp_seconds") == made

        site.write(site.written + 10)
        daemon.wait_for_verdict("fits")
        assert not site.status()["stale"]
        assert daemon.metric("table_ratings") == site.written


def test_a_table_replaced_or_its_reader_killed_mid_scan_is_counted_right_in_the_end(site):
    site.configure(trials=ALWAYS_QUIET)
    with site.daemon() as daemon:
        daemon.wait_for_ratings(site.written)
        for fault in (
            psutil.Process.kill,
            lambda _: site.table.unlink(),
            lambda _: site.write(999),
        ):
            daemon.wait(lambda: not daemon.descendants())
            site.write(site.written + 500)
            while not (readers := daemon.descendants()):
                time.sleep(0.005)
            fault(readers[0])
            if not site.table.exists():
                daemon.wait(lambda: daemon.metric("table_readable") == 0)
                site.write(site.written)
            daemon.wait_for_ratings(site.written)
        assert "the process that reads the table was killed" in daemon.log


def test_a_locked_or_full_history_makes_forecasts_stale_until_it_is_mended(site):
    with site.daemon() as daemon:
        daemon.wait_for_verdict("fits")

        def goes_on_without_fits(cause):
            site.grow(50)
            daemon.wait_for_verdict("unknown")
            assert not is_healthy(daemon) and cause in daemon.log

        def recovers():
            daemon.wait_for_ratings(site.written)
            daemon.wait_for_verdict("fits")
            assert is_healthy(daemon) and site.status()["table"]["ratings"] == site.written

        with closing(sqlite3.connect(site.database, isolation_level=None, timeout=60)) as database:
            database.execute("BEGIN EXCLUSIVE")
            goes_on_without_fits("database is locked; close the program that holds it")
        recovers()

        # The kernel then fails every write past this size, as it does on a full disk.
        pid = daemon.process.pid
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, before[1]))
        goes_on_without_fits("check the disk and its free space")
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
        recovers()

        site.database.unlink()
        assert daemon.process.wait(60) == 2
        assert "history.sqlite3 is gone" in daemon.log


def test_the_daemon_keeps_polling_when_the_clock_jumps(site):
    jump = site.folder / "jump"
    launcher = f"""
import pathlib, sys, threading, time, time_machine
from whitebox_daemon.cli import main

def jump(clock):
    for days in (-400, 800):
        while not pathlib.Path({str(jump)!r}).exists():
            time.sleep(0.02)
        pathlib.Path({str(jump)!r}).unlink()
        clock.shift(days * 86400)

threading.Thread(target=jump, args=[time_machine.travel(time.time()).start()], daemon=True).start()
sys.exit(main())
"""
    site.configure(trials=ALWAYS_QUIET)
    with site.daemon(launcher=[sys.executable, "-c", launcher]) as daemon:
        daemon.wait_for_ratings(site.written)
        for jumps, days in enumerate((-400, 400), start=1):
            jump.touch()
            daemon.wait_for_log("the clock jumped", jumps)
            site.grow(100)
            daemon.wait_for_ratings(site.written)
            checked = daemon.metric("table_checked_timestamp_seconds")
            assert round((checked - time.time()) / 86400) == days
    with reading(site.state) as history:
        assert len(history.past_forecasts("nightly")) == 3


def test_a_server_that_goes_away_mid_scan_leaves_a_stale_forecast_and_recovers(site):
    with postgres_server() as server:
        server.run("""
            CREATE TABLE ratings AS SELECT n % 97 AS user_id, n % 89 AS item_id, n % 5 + 1 AS rating
            FROM generate_series(1, 3000) n""")
        table = {
            "url": server.url,
            "table": "ratings",
            "password": {"env": "SHOP"},
            "poll": "200ms",
        }
        table["change_query"] = "SELECT version FROM changes"
        server.run("CREATE TABLE changes AS SELECT 1 AS version")
        site.configure(tables={"ratings": table})
        add_script(site, "nosy", "import os, sys; sys.exit(3 if 'SHOP' in os.environ else 4)")
        with site.daemon({"SHOP": PASSWORD}) as daemon, server.connect() as owner:
            daemon.wait_for_verdict("fits")
            daemon.wait_for_log("exited with code 4")

            server.run("INSERT INTO ratings VALUES (1, 1, 1)")
            owner.execute("BEGIN; LOCK ratings")
            server.run("UPDATE changes SET version = 2")
            daemon.wait(lambda: server.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
            server.stop()
            owner.close()
            daemon.wait_for_verdict("unknown")
            status = site.status()
            assert status["stale"] and status["memory_bytes"] and status["table"]["ratings"] == 3000

            server.start()
            daemon.wait_for_ratings(3001)
            daemon.wait_for_verdict("fits")
            assert PASSWORD not in daemon.log + daemon.scrape()
    assert PASSWORD.encode() not in site.database.read_bytes()


def test_a_state_folder_inside_a_table_is_refused_before_it_is_made(site):
    (site.folder / "parts").mkdir()
    site.table.rename(site.folder / "parts" / "1.csv")
    site.configure(tables={"ratings": {"path": "parts"}}, state_dir="parts/state")
    for words in (["validate"], ["run", "--once"]):
        done = site.command(*words)
        assert done.returncode == 2 and "lies inside the table ratings" in done.stderr
    assert not (site.folder / "parts" / "state").exists()
