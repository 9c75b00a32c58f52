"""Two real retrains on one host, each on a table of its own."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.monitoring import ROOT, eventually
from tests.support.receiver import Receiver
from tests.support.site import Site
from whitebox_daemon.generated import generate_ratings

NAMES = {"first": "second", "second": "first"}


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    """The host has room for one and a half of them."""
    site = Site(tmp_path_factory.mktemp("host"), generate_ratings(3500, 1500, 40_000))
    site.write(len(site.ratings))
    shutil.copy(site.table, site.folder / "second.csv")
    # Half a day ahead, so that no run comes due during a test.
    schedule = {"cron": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *", "time_zone": "UTC"}
    knn = {"algorithm": "surprise.KNNBasic", "schedule": schedule}
    # Without timestamps the tables don't grow between now and then.
    still = {"columns": {"timestamp": "none"}}
    site.configure(
        tables={
            "first": {"path": "ratings.csv", **still},
            "second": {"path": "second.csv", **still},
        },
        workloads={
            "first": {"table": "first", "quota": {"memory": "4GiB"}, **knn},
            "second": {"table": "second", **knn},
            "unscheduled": {"table": "first", "algorithm": "surprise.KNNBasic"},
        },
    )
    site.once()
    site.host_bytes = round(1.5 * site.status("first")["memory_bytes"]["high"])
    site.configure(host={"memory": f"{site.host_bytes}B"})
    return site


@pytest.fixture
def site(tried):
    before = json.dumps(tried.config)
    yield tried
    tried.config = json.loads(before)
    tried.configure()


def status(site):
    return json.loads(site.command("status", "--json").stdout)


def what_if(site, name, *words):
    done = site.command("what-if", name, "--json", "--trials", "never", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def start_remedy(forecast):
    [remedy] = (each for each in forecast["remedies"] if each["kind"] == "start")
    return remedy


def test_retrains_that_are_said_to_overlap_peak_together_within_the_bounds(site):
    peak = status(site)["host"]["peak_memory_bytes"]
    command = [sys.executable, ROOT / "benchmarks/retrain.py", site.table, "KNNBasic"]
    retrains = [psutil.Popen(command, stdout=subprocess.DEVNULL) for _ in NAMES]
    joint = 0
    while going := [each for each in retrains if each.poll() is None]:
        with contextlib.suppress(psutil.NoSuchProcess):
            joint = max(joint, sum(each.memory_info().rss for each in going))
        time.sleep(0.002)
    print(f"joint peak {joint}, predicted {peak}, host {site.host_bytes}")
    assert [each.returncode for each in retrains] == [0, 0]
    assert peak["low"] <= joint <= peak["high"]


def test_every_command_gives_the_same_answer(site):
    document = status(site)
    assert [run["clashes"] for run in document["host"]["coming_day"]] == [["second"], ["first"]]
    for name, other in NAMES.items():
        forecast, gate = document["workloads"][name], site.command("check", name)
        assert (forecast["verdict"], forecast["overlap"]["others"]) == ("at_risk", [other])
        assert forecast["reason"].startswith(f"It overlaps with {other}, next on")
        remedy = start_remedy(forecast)["text"]
        said = f"{name}: at_risk: {forecast['reason']}\n  remedy: {remedy}\n"
        assert (gate.returncode, gate.stderr) == (0, said)
        asked, keys = what_if(site, name), ("verdict", "reason", "overlap", "remedies")
        assert [asked[key] for key in keys] == [forecast[key] for key in keys]


def test_what_if_asks_about_another_machine(site):
    assert what_if(site, "first", "--host-memory", "1TiB")["verdict"] == "fits"
    assert what_if(site, "second", "--host-memory", "50MiB")["verdict"] == "over"


def test_what_if_grows_the_table_for_every_workload_that_trains_on_it(site):
    site.change("unscheduled", schedule=site.config["workloads"].pop("second")["schedule"])
    answer = what_if(site, "first", "--growth", "1.2")
    alone, together = answer["memory_bytes"], answer["overlap"]["memory_bytes"]
    assert together["expected"] == pytest.approx(2 * alone["expected"], rel=0.02)


def test_a_workload_with_a_host_of_its_own_meets_no_other(site):
    site.change("second", host={"memory": "50MiB"})
    assert (site.verdict("first"), site.verdict("second")) == ("fits", "over")


def test_the_daemon_alerts_on_both_and_clears_both_once_one_has_moved(site):
    def told(firing):
        documents = [post.document for post in receiver.posts]
        return {each["workload"]: each for each in documents if each["status"] == firing}

    with Receiver() as receiver:
        site.notify(receiver)
        site.configure(clear_after="0s")
        with site.daemon() as daemon:
            eventually(lambda: len(told("firing")) == 2)
            for name, other in NAMES.items():
                assert f"It overlaps with {other}" in told("firing")[name]["text"]
                assert daemon.has_verdict("at_risk", name)
                assert daemon.metric("overlap", workload=name, other=other) == 1
            assert daemon.metric("host_memory_bytes") == site.host_bytes
            assert daemon.metric("host_predicted_peak_memory_bytes") > site.host_bytes

            cron = start_remedy(site.status("second"))["schedule"]
            site.change("second", schedule={"cron": cron, "time_zone": "UTC"})
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda: len(told("resolved")) == 2)
            assert daemon.has_verdict("fits", "first") and daemon.has_verdict("no_quota", "second")
            assert daemon.metric("host_predicted_peak_memory_high_bytes") < site.host_bytes


def test_one_tables_growth_puts_the_other_tables_retrain_at_risk(site):
    site.configure(host={"memory": f"{round(1.5 * site.host_bytes)}B"})
    assert site.verdict("first") == "fits"
    table = site.folder / "second.csv"
    with table.open("a") as file:
        file.writelines(f"{100_000 + number},1,3,0\n" for number in range(1200))
    try:
        assert site.verdict("second") == "at_risk"
        log = site.once()
        assert "ALERT: first" in log and "ALERT: second" in log
    finally:
        shutil.copy(site.table, table)
        site.once()
