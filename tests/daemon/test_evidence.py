"""What real runs, kills, edits and failed trials do to a verdict, through the commands."""

import json
import sys

import pytest

from tests.support.site import ALWAYS_QUIET, Site, stored_shapes
from whitebox_daemon.config import load

KNN = {"algorithm": "surprise.KNNBasic", "quota": {"memory": "400MiB"}}
TRAIN = """
import csv, json, pathlib, sys
import model
rows = list(csv.reader(open(sys.argv[1])))
settings = json.loads(pathlib.Path("settings.json").read_text())
weights = b"x" * (len(rows) * 2000 + ((model.MIB + settings["mib"]) << 20))
last = pathlib.Path("model.json")
last.write_text(json.dumps([len(rows), last.exists() and len(last.read_text())]))
"""


@pytest.fixture
def job(site):
    (site.folder / "train.py").write_text(TRAIN)
    (site.folder / "settings.json").write_text('{"mib": 0}')
    (site.folder / "model.json").write_text("[]")
    edit(site, 20)
    (site.folder / "train.sh").write_text(f'{sys.executable} -B -S train.py "$1"\n')
    workload = {"command": ["sh", "train.sh", "{ratings}"], "quota": {"memory": "200MiB"}}
    site.configure(workloads={"nightly": {"table": "ratings", **workload}})
    site.once()
    assert site.verdict() == "fits"
    return site


def edit(site, mib):
    (site.folder / "model.py").write_text(f"MIB = {mib}\n")


def retrain(site, *command):
    assert site.command("retrain", "nightly", "--", *command, cwd=site.folder).returncode == 0


def listed(site, name="nightly"):
    return json.loads(site.command("runs", name, "--json").stdout)["runs"]


def test_runs_that_did_nothing_are_set_aside_and_the_alert_stays(site, receiver):
    site.add_newcomers(4000)
    site.change(**KNN)
    site.configure(clear_after="0s")
    site.once()
    for _ in range(2):
        retrain(site, "true")
    site.record("--memory", "300MiB", "--time", "10s", times=2)
    site.once()
    status = site.status()
    assert status["verdict"] == "over" and "4 recorded runs are set aside" in status["reason"]
    assert [post.document["status"] for post in receiver.posts] == ["firing"]
    assert all(run["set_aside"] for run in listed(site))


def test_old_runs_do_not_cancel_the_trials_of_an_edited_job(job):
    for _ in range(3):
        retrain(job, "sh", "train.sh", "ratings.csv")
    edit(job, 300)
    job.config["workloads"]["nightly"]["quota"]["memory"] = "1GiB"
    job.configure(refit_every="1s")
    job.once()
    assert job.status()["memory_bytes"]["expected"] > 300 << 20


def test_the_gate_sees_an_edit_and_its_undoing_but_not_last_nights_model(job):
    retrain(job, "sh", "train.sh", "ratings.csv")
    assert job.verdict() == "fits"
    (job.folder / "settings.json").write_text('{"mib": 300}')
    assert job.verdict() == "unknown"
    assert job.status()["stale"] and "settings.json has changed" in job.status()["reason"]
    (job.folder / "settings.json").write_text('{"mib": 0}')
    assert job.verdict() == "fits"

    edit(job, 300)
    assert job.verdict() == "unknown"
    job.once()
    assert job.verdict() == "over"
    edit(job, 20)
    job.once()
    assert job.verdict() == "fits"


def test_only_a_changed_job_lets_new_trials_clear_a_kill(job):
    job.record("--outcome", "out_of_memory", "--memory", "200MiB")
    done = job.command("refit", "nightly")
    assert "running trials" in done.stderr and done.stdout.startswith("OVER")
    edit(job, 21)
    job.once()
    assert job.verdict() == "fits"
    edit(job, 20)
    job.once()
    assert job.verdict() == "over"


def test_a_run_recorded_while_trials_are_pending_counts(job):
    with (job.folder / "train.sh").open("a") as script:
        script.write("# edited\n")
    job.configure(trials=ALWAYS_QUIET)
    job.once()
    job.record("--memory", "50MiB")
    job.configure(trials={"min_free_memory": "1MiB"})
    job.once()
    job.record("--time", "1s")
    assert job.status()["memory_bytes"]["expected"] == pytest.approx(50 << 20, rel=0.01)
    assert job.status()["memory_bytes"]["low"] > 47 << 20


def test_an_over_outlasts_trials_that_fail_and_they_are_retried(job, receiver):
    edit(job, 300)
    job.once()
    (job.folder / "model.py").write_text("raise OSError")
    job.configure(clear_after="0s")
    for _ in range(2):
        assert "running trials" in job.once()
        assert job.verdict() == "over"
    assert [post.document["status"] for post in receiver.posts] == ["firing"]


def test_an_over_outlasts_a_flood_of_newcomers(job):
    edit(job, 300)
    job.once()
    job.add_newcomers(250_000, first_id=900_000_000)
    assert job.verdict() == "over"
    job.once()
    assert job.verdict() == "over"


def test_a_renamed_workload_keeps_its_runs_and_its_trials(site):
    site.once()
    site.record("--outcome", "out_of_memory", "--memory", "4GiB")
    site.configure(workloads={"renamed": site.config["workloads"]["nightly"]})
    assert json.loads(site.command("what-if", "renamed", "--json").stdout)["verdict"] == "over"
    assert "running trials" not in site.once()
    assert site.verdict("renamed") == "over" and len(listed(site, "renamed")) == 1


def test_a_mistaken_run_is_listed_and_forgotten_while_the_daemon_runs(site):
    site.config["tables"]["ratings"]["poll"] = "1h"
    site.configure()
    with site.daemon() as daemon:
        daemon.wait_for_verdict("fits")
        site.record("--memory", "180GiB")
        daemon.wait_for_verdict("over")
        (run,) = listed(site)
        assert run["memory_bytes"] == 180 << 30 > run["predicted_memory_bytes"]["high"]
        assert "180 GiB" in site.command("runs", "nightly").stdout
        assert site.command("runs", "nightly", "--forget", "99").returncode == 2
        assert site.command("runs", "nightly", "--forget", str(run["id"])).returncode == 0
        assert site.verdict() == "fits" and not listed(site)
        daemon.wait_for_verdict("fits")

        site.record("--outcome", "out_of_memory", "--memory", "90MiB")
        assert site.verdict() == "fits" and "far under its quota" in site.status()["reason"]

        assert "The daemon will run" in site.command("refit", "nightly").stdout
        daemon.wait_for_log("running trials", times=2)


def test_a_refit_that_has_to_wait_is_remembered(site):
    site.once()
    site.configure(trials=ALWAYS_QUIET)
    assert "can't run just now" in site.command("refit", "nightly").stdout
    site.configure(trials={"min_free_memory": "1MiB"})
    assert "running trials" in site.once()
    assert "running trials" not in site.once()


def test_a_table_that_is_read_more_leniently_keeps_its_growth(tmp_path):
    site = Site(tmp_path)
    site.ratings = site.ratings.drop(columns="timestamp")
    site.write(2000)
    site.configure(trials=ALWAYS_QUIET)
    for _ in range(2):
        site.grow(500)
        site.once()
    site.config["tables"]["ratings"]["max_rejected_share"] = "20%"
    site.configure()
    site.once()

    shapes = stored_shapes(load(site.config_path))
    assert [each.shape.ratings for each in shapes] == [2500, 3000]


def test_a_built_in_answer_says_what_it_leaves_out(site):
    site.once()
    for words in (["check", "nightly"], ["status"], ["what-if", "nightly"]):
        assert "for scoring, raw ids or exports give your own script" in site.command(*words).stdout
