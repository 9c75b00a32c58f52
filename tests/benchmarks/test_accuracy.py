import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.contenders import gini
from benchmarks.accuracy.report import target_figures
from benchmarks.accuracy.results import Result, scores
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.cost import Estimate

ROOT = Path(__file__).parents[2]
REAL = {"wall_seconds": 100, "memory_bytes": 1000}
GOOD = Result(Cell("t", "a"), REAL, Estimate(104, 95, 110), Estimate(999, 990, 1020), 8)


def missed(results, busy=None):
    figures = target_figures(scores(results), busy and scores(busy))
    return [measure for measure, _, figure in figures if "missed" in figure]


def test_gini_is_zero_for_even_degrees_and_nears_one_for_a_single_rater():
    assert gini([7] * 50) == pytest.approx(0)
    assert gini([1000] + [0] * 99) == pytest.approx(1 - 2 / 101)


@pytest.mark.parametrize(
    ("change", "measures"),
    [
        ({}, []),
        ({"time": Estimate(93, 80, 105)}, ["Time error, median"]),
        ({"time": Estimate(104, 101, 110)}, ["Time intervals that hold"]),
        ({"time": Estimate(104, 75, 111)}, ["Their median width"]),
        ({"memory": Estimate(990, 900, 1020)}, ["Memory error, median"]),
        ({"memory": Estimate(998, 990, 999)}, ["Real peaks above `high`"]),
        ({"cost_seconds": 19}, ["Cost over (4 s + 5%), median", "The same, worst"]),
    ],
)
def test_each_target_can_be_missed(change, measures):
    assert missed([replace(GOOD, **change)]) == measures


def test_intervals_must_hold_beside_other_load_and_an_unknown_is_a_miss():
    slowed = replace(GOOD, time=Estimate(130, 110, 150))
    assert missed([GOOD], busy=[slowed]) == ["Those beside a memory-heavy process"]
    assert "Time error, 90th percentile" in missed([GOOD, GOOD, replace(GOOD, time=None)])


def test_one_cell_is_measured_once_and_reported_from_the_cache(tmp_path):
    (tmp_path / "tables").mkdir()
    frame = generate_ratings(300, 200, 8000)[["user", "item", "rating"]]
    frame.to_csv(tmp_path / "tables" / "generated-6m.csv", index=False)
    report = tmp_path / "report.md"

    def run(*words):
        command = [sys.executable, "-m", "benchmarks.accuracy", *words]
        env = {**os.environ, "WHITEBOX_BENCH_CACHE": str(tmp_path)}
        with report.open("w") as output:
            subprocess.run(command, env=env, cwd=ROOT, stdout=output, check=True)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.json")}

    cell = ["--cells", "generated-6m BaselineOnly", "--paper-budget", "0.1"]
    measured = run(*cell, "--no-report")
    assert run(*cell, "--plots", tmp_path / "images") == measured
    (row,) = (x for x in report.read_text().splitlines() if "| generated" in x)
    assert row.count("%") == 7
    assert (tmp_path / "images" / "predicted-against-real.png").stat().st_size > 10_000
