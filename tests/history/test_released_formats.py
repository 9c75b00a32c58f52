"""A state folder written by the released code itself, taken from git, opens whole."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest

from tests.support.databases import require
from tests.support.monitoring import ROOT, free_address
from tests.support.receiver import Receiver
from tests.support.site import ALWAYS_QUIET, BASELINE, Site

FORMAT_1 = "531370b"
SCRIPT = "import sys; rows = open(sys.argv[1]).readlines(); held = b'x' * len(rows) * 9000"


@pytest.fixture
def released(tmp_path):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", FORMAT_1, "whitebox_daemon"], capture_output=True
    )
    with tarfile.open(fileobj=io.BytesIO(require(archive.stdout, "git's history"))) as files:
        files.extractall(tmp_path / "released")

    def run(site, command, *words):
        words = [sys.executable, "-m", "whitebox_daemon", command, *words]
        env = os.environ | {"WHITEBOX_CONFIG": str(site.config_path)}
        env["PYTHONPATH"] = str(tmp_path / "released")
        done = subprocess.run(words, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def rows(site, table):
    with closing(sqlite3.connect(site.database)) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


def test_format_1_opens_whole(tmp_path, released):
    site = Site(tmp_path)
    del site.config["host"]
    (tmp_path / "train.py").write_text(SCRIPT)
    site.change("hopeless", **BASELINE | {"algorithm": "surprise.SVD", "quota": {"time": "1ms"}})
    site.change("own", table="ratings", command=[sys.executable, "train.py", "{ratings}"])
    site.change("own", quota={"memory": "1GiB"}, schedule="@daily")
    site.change("killed", **BASELINE | {"fits": 2})
    site.config["tables"]["ratings"]["max_rejected_share"] = "5%"
    site.configure(notifiers=[{"type": "webhook", "url": f"http://{free_address()}"}])
    released(site, "run", "--once")
    released(site, "record", "nightly", "--memory", "1GiB", "--time", "9s")
    released(site, "record", "killed", "--outcome", "out_of_memory")
    released(site, "run", "--once")
    before = json.loads(released(site, "status", "--json"))
    past = json.loads(released(site, "status", "--history", "own", "--json"))
    shapes = rows(site, "shapes")
    assert len(shapes) > 20 and rows(site, "_sqlite_migrations")[-1][-2] == "first_tables"

    def figures(status):
        return [status[key] for key in ("verdict", "table", "time_seconds", "memory_bytes")]

    for name, status in before["workloads"].items():
        assert figures(site.status(name)) == figures(status)
        assert site.verdict(name) == status["verdict"]
    what_if = site.command("what-if", "nightly", "--trials", "never", "--json")
    assert figures(json.loads(what_if.stdout)) == figures(before["workloads"]["nightly"])
    listed = json.loads(site.command("status", "--history", "own", "--json").stdout)["forecasts"]
    for then, now in zip(past["forecasts"], listed, strict=True):
        assert {key: now[key] for key in then} == then

    with Receiver() as receiver:
        site.notify(receiver)
        site.configure(trials=ALWAYS_QUIET)
        site.once()
        assert {post.document["workload"] for post in receiver.posts} == {"hopeless", "killed"}
        assert [site.verdict(name) for name in ("hopeless", "killed")] == ["over", "over"]
        site.configure(trials={"min_free_memory": "1MiB"})
        site.once()
        assert len(receiver.posts) == 2
    assert {name: site.verdict(name) for name in before["workloads"]} == {
        name: status["verdict"] for name, status in before["workloads"].items()
    }
    assert site.status()["memory_bytes"]["expected"] == pytest.approx(1 << 30, rel=0.05)
    assert rows(site, "shapes")[: len(shapes)] == shapes and len(rows(site, "real_runs")) == 2
