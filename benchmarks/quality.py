"""Predicted RMSE against real hold-out runs.

Nothing here is a timing, but trials stop by the clock, so a busy machine gets smaller samples.
"""

import argparse
import contextlib
import copy
import functools
import itertools
import math
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import surprise
from surprise.model_selection import train_test_split

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.contenders import Structure, regress
from benchmarks.accuracy.samples import SERIES, Drawn, drawn, workload_of
from benchmarks.accuracy.stored import forget, store, stored
from benchmarks.datasets import table_path
from benchmarks.printing import hardware, print_sections, table
from whitebox_daemon.extras.rmse import plan
from whitebox_daemon.extras.rmse.predict import predict_rmse
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.worker.algorithms.surprise.loading import dataset_of

_BY_ITEMS = {"sim_options": {"user_based": False}}
_PARAMS = {"KNNWithMeans": _BY_ITEMS, "KNNBaseline": _BY_ITEMS, "SVDpp": {"n_epochs": 10}}
_ALGORITHMS = {
    "ml-100k": "SVD NMF SlopeOne KNNBasic KNNBaseline SVDpp",
    "tweetings-142k": "BaselineOnly SVD NMF",
    "goodbooks-298k": "SVD CoClustering KNNBasic",
    "ml-1m": "BaselineOnly SVD NMF KNNWithMeans",
    "ml-latest-small": "SVD NMF KNNWithZScore",
    "tweetings-337k": "SVD CoClustering",
    "goodbooks-981k": "BaselineOnly SVD CoClustering KNNWithMeans SlopeOne",
    "generated-dense": "SVD NMF",
    "generated-6m": "SVD",
}
TUNING_TABLES = tuple(_ALGORITHMS)[:4]
"""The method was chosen on these. The others are held out."""
CELLS = [
    Cell(name, f"surprise.{algorithm}", _PARAMS.get(algorithm, {}))
    for name, algorithms in _ALGORITHMS.items()
    for algorithm in algorithms.split()
]
PLAIN = "The plain value of the paper's 40% sample"
OURS = ("Whitebox", "Whitebox, from at most a quarter of the table")
REGRESSORS = ("GBM", "ABR", "SVR")
_MOST_SCORED = 50_000


@dataclass(frozen=True)
class Baseline:
    table: Structure
    samples: list[Structure]
    values: list[float]


@dataclass(frozen=True)
class Round:
    trials: tuple[Trial, ...]
    seconds: float


def hold_out(path: Path, cell: Cell) -> float:
    """Surprise's own random split and score, as a user would run them."""
    np.random.seed(0)
    trainset, testset = train_test_split(dataset_of(pd.read_csv(path)), 0.2, random_state=0)
    model = getattr(surprise, cell.algorithm.removeprefix("surprise."))(
        **copy.deepcopy(cell.params)
    )
    with contextlib.redirect_stdout(None):
        return float(surprise.accuracy.rmse(model.fit(trainset).test(testset[:_MOST_SCORED])))


def _baseline(source: Drawn, cell: Cell) -> Baseline:
    specs = SERIES["paper"]
    values = [hold_out(source.draw(spec).path, cell) for spec in specs]
    return Baseline(source.structure(), [source.structure(spec) for spec in specs], values)


def _trials(source: Drawn, cell: Cell) -> Round:
    runner = source.runner(workload_of(cell, predict_rmse=True))
    return Round(plan.run_trials(runner), runner.spent_seconds)


def _measure(stop_after: float) -> None:
    started = time.monotonic()
    missing = [cell for cell in CELLS if stored("rmse-trials", cell.key) is None]
    for name, cells in itertools.groupby(missing, lambda cell: cell.table):
        try:
            path = table_path(name)
        except FileNotFoundError as error:
            print(f"skipping {name}: {error}")
            continue
        with drawn(name) as source:
            for cell in cells:
                if time.monotonic() - started > stop_after:
                    sys.exit("stopping here; run again, without --redo, to go on")
                store("rmse-real", cell.key, functools.partial(hold_out, path, cell))
                store("rmse-baseline", cell.key, functools.partial(_baseline, source, cell))
                store("rmse-trials", cell.key, functools.partial(_trials, source, cell))
                print(f"{time.monotonic() - started:6.1f} s  {cell.key}", flush=True)


def _predictions(cell: Cell, own: Round) -> dict[str, Estimate | None]:
    baseline = stored("rmse-baseline", cell.key, Baseline)
    shape, workload = baseline.table.shape, workload_of(cell, predict_rmse=True)
    # A larger sample's trial is left with the reference alone, as if the algorithm hadn't run.
    small = [
        t if t.shape.ratings < 0.3 * shape.ratings else replace(t, rmse=None) for t in own.trials
    ]
    evidence = Evidence(Scope(), shape, (), params=cell.params)
    ours = [
        predict_rmse(workload, shape, replace(evidence, quality_trials=tuple(trials)))
        for trials in (own.trials, small)
    ]
    values = {PLAIN: baseline.values[-1]}
    values |= {n: regress(n, baseline.samples, baseline.values, baseline.table) for n in REGRESSORS}
    points = {name: Estimate(value, value, value) for name, value in values.items()}
    return dict(zip(OURS, ours, strict=True)) | points


def _error(estimate: Estimate | None, real: float) -> float:
    return (estimate.expected if estimate else 0) / real - 1


def _report() -> None:
    rounds = [(cell, own) for cell in CELLS if (own := stored("rmse-trials", cell.key, Round))]
    rows = [(cell, stored("rmse-real", cell.key), _predictions(cell, own)) for cell, own in rounds]
    held_out = [row for row in rows if row[0].table not in TUNING_TABLES]
    summary = []
    for method in (*OURS, PLAIN, *REGRESSORS):
        line = [method]
        for group in (rows, held_out):
            errors = [abs(_error(each[method], real)) for _, real, each in group]
            line.append(
                "{:.1%} / {:.1%}".format(*np.quantile(errors, [0.5, 0.9])) if errors else ""
            )
        held = [bool((e := each[method]) and e.low <= real <= e.high) for _, real, each in rows]
        summary.append([*line, f"{np.mean(held):.0%}" if method in OURS else ""])
    header = [
        "Method",
        f"All {len(rows)} cells",
        f"{len(held_out)} held out",
        "Intervals that hold",
    ]
    seconds = [own.seconds for _, own in rounds]
    whole = sum(own.trials[-1].rmse is not None for _, own in rounds)
    details = [
        [
            cell.table + " †" * (cell.table not in TUNING_TABLES),
            cell.algorithm.removeprefix("surprise."),
            f"{real:.3f}",
            *(f"{_error(each[method], real):+.1%}" for method in (*OURS, PLAIN)),
        ]
        for cell, real, each in rows
    ]
    conditions = (
        f"Measured on {hardware('scikit-surprise')}, beside other load, on {len(rows)} of the "
        f"benchmark's {len(CELLS)} cells. The trials took "
        f"{np.median(seconds):.0f} s in the median cell and {max(seconds):.0f} s at most. In "
        f"{whole} cells they reached the whole table; the second row leaves such trials out."
    )
    sections = {
        "summary": f"{table(header, summary)}\n\n{conditions}",
        "cells": table(["Table", "Algorithm", "Real", "Whitebox", "A quarter", "Plain"], details),
    }
    print_sections(sections)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("--redo", action="store_true", help="run Whitebox's trials again, but not the real runs")
    add("--stop-after", type=float, default=math.inf, metavar="SECONDS", help="start no more cells")
    add("--report-only", action="store_true", help="measure nothing")
    arguments = parser.parse_args()
    for cell in CELLS if arguments.redo else ():
        forget("rmse-trials", cell.key)
    if not arguments.report_only:
        _measure(arguments.stop_after)
    _report()


if __name__ == "__main__":
    main()
