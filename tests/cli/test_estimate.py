"""`whitebox estimate`, and situations from Surprise's bug reports."""

import os
import pty
import signal
import subprocess
import sys

import pandas as pd
import pytest

from benchmarks.timed import timed_retrain
from tests.support.estimates import estimate, run_estimate, saved
from tests.support.monitoring import eventually
from tests.support.site import WHITEBOX
from whitebox_daemon.generated import generate_ratings

GIB = 2**30
COSINE = ("--param", "sim_options.name=cosine")
BY_ITEMS = ("--param", "sim_options.user_based=false")


def test_150_000_users_compared_with_one_another(tmp_path):
    path = saved(tmp_path, generate_ratings(150_000, 10_000, 400_000))
    result = estimate(path, "surprise.KNNBasic", "--max-memory", "4GiB")
    assert result["verdict"] == "over"
    assert result["memory_bytes"]["expected"] == pytest.approx(503 * GIB, rel=0.01)
    assert "150,000 x 150,000 users" in result["reason"]


def test_a_retrain_with_no_quota_is_over_on_too_small_a_host(tmp_path):
    path = saved(tmp_path, generate_ratings(30_000, 1000, 60_000))
    result = estimate(path, "surprise.KNNBasic", "--host-memory", "8GiB", "--budget", "2s")
    assert (result["verdict"], result["host_memory_bytes"]) == ("over", 8 * GIB)
    assert "its host has 8 GiB" in result["reason"]


def test_65_000_items_by_cosine(tmp_path):
    path = saved(tmp_path, generate_ratings(20_000, 65_000, 200_000))
    result = estimate(path, "surprise.KNNBasic", *COSINE, *BY_ITEMS, "--max-memory", "4GB")
    assert result["verdict"] == "over"
    assert result["memory_bytes"]["expected"] == pytest.approx(157.5 * GIB, rel=0.01)


def test_the_peak_includes_loading_text_ids(tmp_path):
    frame = generate_ratings(20_000, 3000, 500_000)[["user", "item", "rating"]]
    path = saved(tmp_path, frame.assign(user=frame["user"].map("customer-{:09d}".format)))
    words = ("--param", "n_epochs=1", "--memory-cap", "250MiB")
    result = estimate(path, "surprise.SVD", *words)
    real = timed_retrain(path, "surprise.SVD", {"n_epochs": 1})
    loaded = result["phases"]["load"]["memory_bytes"]["expected"]
    assert loaded == pytest.approx(real["loaded_bytes"], rel=0.08)
    assert 250 * 2**20 < real["memory_bytes"] <= result["memory_bytes"]["high"]
    assert "loaded ratings" in result["reason"]


def test_svdpp_on_a_heavy_tail_costs_more_than_on_even_degrees(tmp_path):
    even, heavy = (
        estimate(
            saved(tmp_path, generate_ratings(3000, 5000, 150_000, skew=skew)),
            "surprise.SVDpp",
            "--max-time",
            "1s",
        )
        for skew in (0, 1.5)
    )
    assert heavy["table"]["ratings"] == even["table"]["ratings"]
    assert heavy["cpu_seconds"]["expected"] > 2 * even["cpu_seconds"]["expected"]


@pytest.mark.parametrize("others", [0, 300_000])
def test_ratings_that_make_cosine_divide_by_zero(tmp_path, others):
    rows = [("u1", "i1", 0), ("u2", "i1", 1), ("u2", "i2", 0)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    if others:
        frame = pd.concat([frame, generate_ratings(6000, 300, others)[frame.columns]])
    path = saved(tmp_path, frame)
    result = estimate(path, "surprise.KNNBasic", *COSINE, "--max-memory", "3GiB")
    assert (result["verdict"], result["time_seconds"]) == ("unknown", None)
    assert "ZeroDivisionError" in result["reason"]


def test_zeros_that_only_a_sample_would_trip_over(tmp_path):
    """All users also gave the first item a 5, so in the table no two share nothing but zeros."""
    frame = generate_ratings(1500, 800, 120_000)[["user", "item", "rating"]]
    frame["rating"] -= 1
    anchor = pd.DataFrame({"user": range(1, 1501), "item": 0, "rating": 5})
    path = saved(tmp_path, pd.concat([anchor, frame]))
    assert estimate(path, "surprise.KNNBasic", *COSINE, "--max-memory", "2GiB")["verdict"] == "fits"


def test_a_library_that_cannot_be_imported(tmp_path):
    (tmp_path / "surprise.py").write_text("raise ImportError('built against another NumPy')")
    path = saved(tmp_path, generate_ratings(100, 50, 1000))
    result = estimate(path, "surprise.SVD", "--env", f"PYTHONPATH={tmp_path}", "--max-time", "1h")
    assert result["verdict"] == "unknown"
    assert sys.executable in result["reason"]
    assert "built against another NumPy" in result["reason"]


def test_surprises_own_reader_needs_no_pandas_and_reads_no_parquet(tmp_path):
    frame = generate_ratings(100, 50, 1000)
    frame.to_parquet(tmp_path / "ratings.parquet")
    by_pandas = estimate(tmp_path / "ratings.parquet", "surprise.SVD")
    by_reader = estimate(saved(tmp_path, frame), "surprise.SVD", "--loader", "surprise")
    assert by_reader["memory_bytes"]["high"] < by_pandas["memory_bytes"]["low"]
    refused = estimate(tmp_path / "ratings.parquet", "surprise.SVD", "--loader", "surprise")
    assert "can't read Parquet" in refused["reason"]


def test_ambiguous_dates_cost_only_the_growth_in_a_report(tmp_path):
    frame = generate_ratings(100, 50, 1000)
    path = saved(tmp_path, frame.assign(timestamp=frame["rating"].map("0{}/02/2024".format)))
    report = tmp_path / "report.html"
    done = run_estimate(path, "--algorithm", "surprise.SVD", "--report", report)
    assert done.returncode == 0
    assert "growth is unknown" in done.stderr
    assert "ratings.csv" in report.read_text()


def test_a_terminal_shows_progress_and_then_the_verdict(tmp_path):
    path = saved(tmp_path, generate_ratings(100, 50, 1000))
    reader, terminal = pty.openpty()
    command = [*WHITEBOX, "estimate", path, "--algorithm", "surprise.SVD", "--max-memory", "2GiB"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True)
    assert "trial 1" in os.read(reader, 4096).decode()
    assert done.stdout.startswith("FITS  surprise.SVD\n")
    assert "of quota 2 GiB" in done.stdout


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_no_sample_outlives_the_command(tmp_path, ending):
    path, temporary = saved(tmp_path, generate_ratings(1000, 500, 20_000)), tmp_path / "temporary"
    temporary.mkdir()
    script = ["--no-sandbox", "--", "sh", "-c", 'cat "$0"; sleep 600', "{ratings}"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    command = [*WHITEBOX, "estimate", path, *script]
    with subprocess.Popen(command, env=environment, start_new_session=True) as running:
        eventually(lambda: any(temporary.rglob("*.csv")))
        os.killpg(running.pid, ending)
    eventually(lambda: not any(temporary.iterdir()))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--algorithm", "surprise.SVD", "--param", "n_epoch=5"], "did you mean n_epochs"),
        (["--algorithm", "surprise.SVD", "--param", "n_epochs"], "NAME=VALUE"),
        (["--algorithm", "surprise.SVD", "--max-memory", "8g"], "8GiB"),
        (["--algorithm", "surprise.SVD"], "missing.csv"),
        ([], "--algorithm"),
    ],
)
def test_bad_usage_gets_one_line(words, message):
    done = run_estimate("missing.csv", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
