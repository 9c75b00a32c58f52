import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.site import WHITEBOX, Site
from whitebox_daemon.generated import generate_ratings


def neighbors(*words, launcher=WHITEBOX):
    return subprocess.run([*launcher, "neighbors", *words], capture_output=True, text=True)


@pytest.fixture
def table(tmp_path):
    generate_ratings(300, 200, 6_000).to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def test_json_and_report_show_one_study_and_its_advice(table, tmp_path):
    report = tmp_path / "report.html"
    done = neighbors(table, "--k", "5", "--max-time", "1h", "--json", "--report", report)
    assert done.returncode == 0, done.stderr
    document, page = json.loads(done.stdout), report.read_text()
    study, advice = document["study"], document["advice"]
    assert (study["k"], study["folds"], study["ratings"]) == (5, 5, document["table"]["ratings"])
    assert max(each["recall"] for each in study["approximations"]) > 0.9
    assert all(0 <= each["p_value"] <= 1 for each in study["approximations"])
    assert advice["method"] == "exact"
    assert "fits the quota" in advice["text"]
    assert advice["text"] in page
    assert page.count("<circle") == 2 * len(study["approximations"])
    assert "http" not in page
    assert 'class="notice fits"' in page
    assert "table ratings.csv" in page


def test_text_shows_each_recall_and_counts_a_rating_of_zero_as_seen(table):
    generate_ratings(300, 200, 6_000).assign(rating=0).to_csv(table, index=False)
    report = table.with_name("report.html")
    lines = neighbors(table, "--max-time", "0.001ms", "--report", report).stdout.splitlines()
    assert 'class="notice over"' in report.read_text()
    assert "5 folds of leave-one-out on 6,000 ratings" in lines[0]
    assert lines[2].split()[:5] == ["recall", "alpha", "gamma", "time", "speed-up"]
    assert lines[3].split()[0] == "exact"
    assert re.match(r"\s*9\d\.\d%", lines[4])
    assert lines[-1].endswith("Recall was measured on 6,000 of the 6,000 ratings.")


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        ("1,1,5\n2,2,4\n", [], "no user has two ratings"),
        ("", [], "no user has two ratings"),
        ("1,1,5\n1,2,4\n", ["--k", "0"], "--k"),
        ("1,1,5\n1,2,4\n", ["--k", "1000000"], "at most 10,000"),
    ],
)
def test_what_cannot_be_studied_gets_one_line(table, rows, words, message):
    table.write_text(f"user,item,rating\n{rows}")
    done = neighbors(table, *words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["-m", "whitebox_daemon", "neighbors"],
        ["-m", "whitebox_daemon", "estimate", "--algorithm", "topn.SLIM"],
        ["-m", "whitebox_daemon", "estimate", "--algorithm", "lightfm.LightFM"],
        ["-c", "from whitebox_daemon.neighbors import item_graph"],
    ],
)
def test_without_the_extra_its_name_is_given(table, tmp_path, words):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules.update(numba=None, llvmlite=None, lightfm=None, implicit=None)"
    )
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    words = [*words, "--env", f"PYTHONPATH={tmp_path}"] if "estimate" in words else words
    done = subprocess.run([sys.executable, *words, table], env=env, capture_output=True, text=True)
    assert "whitebox-daemon[topn]" in done.stdout + done.stderr


def test_the_daemon_exports_the_advice_for_item_knn_over_its_time_quota(tmp_path):
    site = Site(tmp_path)
    site.change(algorithm="topn.ItemKNN", params={"k": 5}, quota={"time": "10ms"})
    with site.daemon() as daemon:
        daemon.wait_for_verdict("over")
        status = site.status()
        advice = status["neighbors"]
        assert advice["study"]["k"] == 5
        assert advice["text"] in [remedy["text"] for remedy in status["remedies"]]
        assert daemon.metric("neighbors_measured_ratings") == site.written
        assert daemon.metric("neighbors_approximation_advised") == (advice["choice"] is not None)
