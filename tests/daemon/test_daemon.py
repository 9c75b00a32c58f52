"""The real daemon through its ordinary life."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.support.monitoring import free_address, program
from tests.support.receiver import Receiver
from tests.support.site import ALWAYS_QUIET, BASELINE, WHITEBOX, Site
from whitebox_daemon.generated import generate_ratings


def told(receiver, kind="quota"):
    documents = [post.document for post in receiver.posts if post.document["kind"] == kind]
    return [(each["status"], each["verdict"]) for each in documents]


def replay(site, quota, step):
    site.change(algorithm="surprise.KNNBasic", quota={"memory": quota})
    with Receiver() as receiver:
        site.notify(receiver)
        with site.daemon() as daemon:
            daemon.wait_for_verdict("fits")
            first = site.written
            while not daemon.has_verdict("over"):
                assert site.written < len(site.ratings)
                site.grow(step)
                daemon.wait_for_ratings(site.written)
            daemon.wait(lambda: ("firing", "over") in told(receiver))
            text = receiver.posts[-1].document["text"]
            assert "nightly is over its quota" in text and "users" in text and text in daemon.log
            assert f"against a quota of {quota[:-3]} {quota[-3:]}" in text
            lint = [program("promtool"), "check", "metrics"]
            linted = subprocess.run(lint, input=daemon.scrape(), text=True, capture_output=True)
            assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")

            site.write(first)
            daemon.wait(lambda: told(receiver)[-1] == ("resolved", "fits"))
            assert daemon.stop() == 0
    assert told(receiver).count(("firing", "over")) == 1
    assert site.leftovers() == []


def test_a_growing_table_goes_from_fits_to_over_and_back(tmp_path):
    site = Site(tmp_path, generate_ratings(5000, 800, 40_000).sort_values("timestamp"))
    site.write(10_000)
    replay(site, "512MiB", step=10_000)


@pytest.mark.skipif("WHITEBOX_DATA" not in os.environ, reason="needs $WHITEBOX_DATA")
def test_movietweetings_replayed_in_time_order(tmp_path):
    path = Path(os.environ["WHITEBOX_DATA"], "movietweetings", "ratings-337k.csv.gz")
    site = Site(tmp_path, pd.read_csv(path, dtype=str))
    site.write(30_000)
    replay(site, "16GiB", step=40_000)


def test_following_growth_costs_one_scan_and_no_trial_for_all_workloads(site):
    site.change("other", **BASELINE | {"algorithm": "surprise.SVD"})
    with site.daemon() as daemon:
        for name in ("nightly", "other"):
            daemon.wait_for_verdict("fits", name)
        trials = [daemon.metric("trials_total", workload=name) for name in ("nightly", "other")]
        before = daemon.metric("predicted_training_seconds", workload="other")
        daemon.wait_for_polls()
        assert daemon.metric("table_scans_total") == 1

        site.grow(site.written // 10)
        daemon.wait_for_ratings(site.written)
        daemon.wait_for_polls()
        assert daemon.metric("table_scans_total") == 2
        assert daemon.metric("predicted_training_seconds", workload="other") > before
        assert daemon.log.count("running trials") == 2 and min(trials) > 0
        daemon.wait(lambda: daemon.descendants() == [])
        maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
        assert not [name for name in ("/pandas/", "/pyarrow/") if name in maps]


def test_a_restart_serves_the_last_forecast_and_repeats_nothing(site, receiver):
    site.change(quota={"time": "1ms"})
    site.once()
    assert told(receiver) == [("firing", "over")]
    with site.daemon() as daemon:
        assert daemon.has_verdict("over")
        second = site.command("run", "--once")
        assert second.returncode == 2 and "already running" in second.stderr
        daemon.wait_for_polls()
        assert daemon.metric("table_scans_total") == 1
        assert "running trials" not in daemon.log
    assert told(receiver) == [("firing", "over")]


def test_reload_and_what_systemd_is_told(site, receiver):
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    address = f"whitebox-test-{os.getpid()}"
    systemd.bind(f"\0{address}")
    systemd.settimeout(60)

    def hear(state):
        while state not in (lines := systemd.recv(4096).decode().splitlines()):
            pass
        return lines

    def reload():
        daemon.process.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        return hear("READY=1")

    env = {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "3000000"}
    with systemd, site.daemon(env) as daemon:
        hear("READY=1")
        hear("WATCHDOG=1")
        daemon.wait_for_verdict("fits")

        site.change(quota={"memory": "8 gigs"})
        assert "was refused" in reload()[1]
        assert "workloads.nightly.quota.memory" in daemon.log
        assert daemon.has_verdict("fits") and daemon.metric("config_ok") == 0

        site.change(quota={"time": "1ms"})
        site.configure(listen=receiver.url.removeprefix("http://"))
        assert "was refused" in reload()[1]
        assert daemon.has_verdict("fits")

        site.configure(listen=free_address())
        reload()
        assert site.config["listen"] in daemon.url
        assert daemon.has_verdict("over") and daemon.metric("config_ok") == 1
        daemon.wait(lambda: told(receiver) == [("firing", "over")])

        site.configure(workloads={})
        reload()
        daemon.wait(lambda: told(receiver)[1:] == [("resolved", "unknown")])
        daemon.process.terminate()
        hear("STOPPING=1")
        assert daemon.process.wait(60) == 0


def test_a_recorded_kill_is_noticed_between_polls(site, receiver):
    site.configure(tables={"ratings": {"path": "ratings.csv", "poll": "1d"}})
    with site.daemon() as daemon:
        daemon.wait_for_verdict("fits")
        recorded = site.command(
            "record", "nightly", "--outcome", "out_of_memory", "--memory", "5GiB"
        )
        assert recorded.returncode == 0, recorded.stderr
        daemon.wait(lambda: told(receiver) == [("firing", "over")])
        assert daemon.metric("last_retrain_succeeded") == 0


def test_a_bad_config_has_an_exit_code_of_its_own(site):
    site.configure(listne="127.0.0.1:1")
    done = site.command("run")
    assert done.returncode == 78
    assert (
        done.stderr.count("\n") == 1 and "listne: unknown key; did you mean listen" in done.stderr
    )


def test_the_state_is_shared_with_the_group_and_samples_with_nobody(site):
    site.configure(trials=ALWAYS_QUIET)
    assert site.command("run", "--once", umask=0o077).returncode == 0
    modes = {path.name: path.stat().st_mode & 0o7777 for path in site.state.iterdir()}
    assert modes.pop("private") & 0o777 == 0o700
    assert modes == {"history.sqlite3": 0o660, "history.sqlite3-journal": 0o660}
    assert site.state.stat().st_mode & 0o7777 == 0o2770


def test_the_demo_fires_its_alert_though_the_default_port_is_taken(tmp_path):
    with socket.socket() as squatter:
        squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            squatter.bind(("127.0.0.1", 19732))
            squatter.listen()
        except OSError:
            pass  # It is taken already.
        env = os.environ | {"TMPDIR": str(tmp_path)}
        done = subprocess.run([*WHITEBOX, "demo"], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    verdicts = [line.split()[-1] for line in done.stdout.splitlines() if "a retrain needs" in line]
    assert (verdicts[0], verdicts[-1]) == ("fits", "over")
    assert "ALERT: nightly-knn is over its quota" in done.stderr and ":19732" not in done.stdout
    assert list(tmp_path.iterdir()) == []
