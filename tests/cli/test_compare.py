import json
import subprocess
import sys

import pytest

from whitebox_daemon.cli import main
from whitebox_daemon.generated import generate_ratings

NORMAL, BASELINE, KNN = (f"surprise.{n}" for n in ("NormalPredictor", "BaselineOnly", "KNNBasic"))


@pytest.fixture(scope="module")
def wide_table(tmp_path_factory):
    """User-based k-NN allocates 1.1 GiB for it."""
    path = tmp_path_factory.mktemp("compare") / "ratings.csv"
    generate_ratings(7000, 100, 18_000).to_csv(path, index=False)
    return path


def compare(table, *words):
    command = [sys.executable, "-m", "whitebox_daemon", "compare", table, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_ranks_by_rmse_and_picks_the_best_that_fits(wide_table):
    names = [f"--algorithm={name}" for name in (NORMAL, KNN, BASELINE)]
    money = ["--watts=200", "--price-per-kwh=0.5"]
    document = json.loads(compare(wide_table, *names, *money, "--max-memory=400MiB", "--json"))
    rows = document["algorithms"]
    assert document["table"]["ratings"] == 18_000
    assert [row["algorithm"] for row in rows] == [BASELINE, KNN, NORMAL]
    assert [row["ranks"]["rmse"] for row in rows] == [1, 2, 3]
    assert [row["verdict"] for row in rows] == ["fits", "over", "fits"]
    assert rows[1]["ranks"]["memory"] == 3
    assert document["best"] == BASELINE
    for row in rows:
        kwh = row["time_seconds"]["expected"] * 200 / 3.6e6
        assert row["price"]["expected"] == pytest.approx(kwh / 2, rel=1e-3)


def test_parameters_go_to_their_own_algorithm_and_the_text_says_why_one_is_over(wide_table):
    words = f"--param k=5 --algorithm {KNN} --algorithm {KNN} --param sim_options.user_based=false"
    text = compare(wide_table, *words.split(), "--no-rmse", "--sort=memory", "--max-memory=400MiB")
    _, _, header, first, second, _, why, best, scope = text.splitlines()
    assert scope.startswith("For each algorithm")
    assert header.split() == ["algorithm", "time", "memory", "verdict"]
    assert first.startswith(f"{KNN} k=5 sim_options.user_based=false ")
    assert (first.split()[-1], second.split()[-1]) == ("fits", "over")
    assert "7,000 x 7,000" in why
    assert best == f"Lowest memory inside the quota: {KNN} k=5 sim_options.user_based=false"


def test_a_trainer_that_fails_leaves_the_others_their_rows(tmp_path):
    table = tmp_path / "ratings.csv"
    generate_ratings(60, 60, 1000).assign(rating=0).to_csv(table, index=False)
    words = f"--algorithm {KNN} --param sim_options.name=cosine --algorithm {BASELINE} --json"
    working, failing = json.loads(compare(table, *words.split()))["algorithms"]
    assert (working["algorithm"], working["no_rmse"]) == (BASELINE, None)
    assert (failing["verdict"], failing["ranks"]["rmse"]) == ("unknown", None)
    assert "ZeroDivisionError" in failing["no_rmse"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--algorithm surprise.SVD --algorithm surprise.SDV", "did you mean surprise.SVD"),
        ("--param n_factor=3 --algorithm surprise.SVD", "n_factor=3: none of the algorithms"),
        (f"--algorithm surprise.SVD --algorithm {KNN} --param n_factors=3", "KNNBasic parameter"),
        ("--algorithm surprise.SVD --sort price", "--price-per-kwh"),
    ],
)
def test_bad_usage_is_refused_before_the_table_is_read(words, message, capsys):
    assert main(["compare", "absent.csv", *words.split()]) == 2
    assert message in capsys.readouterr().err
