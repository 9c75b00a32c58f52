"""The tables that the accuracy benchmark prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.accuracy import plots
from benchmarks.accuracy.cells import TUNING, Cell
from benchmarks.accuracy.claims import claims_table
from benchmarks.accuracy.plan import CURVES, EVERY, GROUPS, PARTS
from benchmarks.accuracy.results import (
    CONDITIONS,
    MODELS,
    Result,
    Scores,
    result_of,
    results_of,
    scores,
    series_of,
)
from benchmarks.accuracy.stored import stored
from benchmarks.printing import print_sections, table
from whitebox_daemon.values.units import format_size
from whitebox_daemon.worker.algorithms.base import flatten

NOT_MEASURED = "Not measured."
_GROUPS = {**GROUPS, "not tuned on": [cell for cell in EVERY if cell not in TUNING]}

Results = Mapping[str, Sequence[Result]]


def _judged(figure: str, met: bool) -> str:
    return figure if met else f"**{figure}, missed**"


def target_figures(own: Scores, busy: Scores | None = None) -> list[tuple[str, str, str]]:
    """Each measure with its target and its figure."""
    worst = f"{own.cost_worst:.2f} (longest {own.longest_seconds:.0f} s)"
    beside = f"{busy.held:.0%} (width {busy.width:.0%})" if busy else ""
    rows = [
        ("Cells", "", str(own.cells), True),
        ("Time error, median", "≤ 6%", f"{own.time_median:.1%}", own.time_median <= 0.06),
        ("Time error, 90th percentile", "≤ 15%", f"{own.time_p90:.1%}", own.time_p90 <= 0.15),
        ("Time intervals that hold", "≥ 90%", f"{own.held:.0%}", own.held >= 0.9),
        ("Their median width", "≤ 35%", f"{own.width:.0%}", own.width <= 0.35),
        ("Those beside a memory-heavy process", "≥ 85%", beside, not busy or busy.held >= 0.85),
        ("Memory error, median", "≤ 0.3%", f"{own.memory_median:.2%}", own.memory_median <= 0.003),
        ("Memory error, 90th percentile", "≤ 2%", f"{own.memory_p90:.1%}", own.memory_p90 <= 0.02),
        ("Real peaks above `high`", "0", str(own.above_high), not own.above_high),
        ("Cost over (4 s + 5%), median", "≤ 1", f"{own.cost_median:.2f}", own.cost_median <= 1),
        ("The same, worst", "≤ 2", worst, own.cost_worst <= 2),
    ]
    return [(measure, target, _judged(figure, met)) for measure, target, figure, met in rows]


def _of(cells: Sequence[Cell], results: Sequence[Result]) -> list[Result]:
    return [each for each in results if each.cell in cells]


def _targets(results: Results) -> str:
    columns = {}
    for group, cells in _GROUPS.items():
        if own := _of(cells, results["default"]):
            busy = _of(cells, results["busy"])
            columns[group] = target_figures(scores(own), scores(busy) if busy else None)
    if not columns:
        return NOT_MEASURED
    rows = zip(*columns.values(), strict=True)
    return table(["Measure", "Target", *columns], ([*r[0][:2], *(c[2] for c in r)] for r in rows))


def _growth() -> str:
    (cell,) = PARTS["growth"]
    if not (counts := stored("growth", cell.key)):
        return NOT_MEASURED
    figure = f"scans {counts['scans']}, trials {counts['trials']}"
    judged = _judged(figure, counts == {"scans": 1, "trials": 0})
    return f"Following 10% growth of {cell.table} (target: one scan, no trial): {judged}."


def _model_row(model: str, results: Sequence[Result]) -> list[object]:
    own, has_bounds = scores(results), model not in ("literature", "GBM")
    memory = f"{own.memory_median:.1%} / {own.memory_p90:.1%}" if model != "literature" else ""
    bounds = [f"{own.held:.0%}", f"{own.width:.0%}", own.above_high] if has_bounds else [""] * 3
    time = f"{own.time_median:.1%} / {own.time_p90:.1%}"
    return [own.cells, time, memory, *bounds, f"{own.cost_share:.0%}"]


def _models(results: Results) -> str:
    header = ["Model", "Of", "Cells", "Time error", "Memory error", "Intervals that hold"]
    rows = [
        [model, group, *_model_row(model, own)]
        for group, cells in GROUPS.items()
        for model in results
        if (own := _of(cells, results[model]))
    ]
    return table([*header, "Width", "Peaks above `high`", "Cost"], rows) if rows else NOT_MEASURED


def _label(cell: Cell) -> list[str]:
    params = (f"{name.split('.')[-1]}={value}" for name, value in flatten(cell.params).items())
    name = " ".join([cell.algorithm.removeprefix("surprise."), *params])
    return [cell.table + " †" * (cell not in TUNING), name]


def _errors(result: Result | None, model: str) -> str:
    if result is None or result.time is None:
        return "unknown" if result else ""
    memory = f" / {result.memory_error:+.1%}" if model != "literature" else ""
    held = result.time.low <= result.real["wall_seconds"] <= result.time.high
    return (
        f"{result.time_error:+.0%}{'' if held or model not in CONDITIONS else ' (outside)'}{memory}"
    )


def _cells(cells: Sequence[Cell], results: Results) -> str:
    by_key = {model: {each.cell.key: each for each in own} for model, own in results.items()}
    rows = []
    for cell in cells:
        found = {model: own.get(cell.key) for model, own in by_key.items()}
        if real := next((each.real for each in found.values() if each), None):
            measured = [f"{real['wall_seconds']:.1f} s", format_size(real["memory_bytes"])]
            rows.append(
                [*_label(cell), *measured, *map(_errors, found.values(), found, strict=True)]
            )
    return table(["Table", "Algorithm", "Time", "Peak", *results], rows) if rows else NOT_MEASURED


def _by_rating() -> str:
    rows = []
    for cell in CURVES:
        if (series := series_of(cell, "by-rating")) and (own := result_of(cell, "paper-lr")):
            pair = (own, result_of(cell, "paper-lr", series))
            rows.append([*_label(cell), *(_errors(each, "paper-lr") for each in pair)])
    header = ["Table", "Algorithm", "By users and items", "By rating"]
    return table(header, rows) if rows else NOT_MEASURED


def _conditions() -> str:
    text = (
        f"Measured on {stored('hardware', 'accuracy')}. Each real cost is that of one retrain on a "
        "rested machine. `busy` is the default model beside a memory-heavy process, and `warm` "
        "just after a large one. † marks the cells that were not used in tuning."
    )
    if every := [series for cell in EVERY if (series := series_of(cell))]:
        trials = [trial for series in every for trial in series.trials]
        again = sum(len(trial.measured("fit")) > 1 for trial in trials)
        budgets = sorted({series.budget_seconds for series in every})
        budget = " or ".join(f"{each:g}" for each in budgets)
        text += (
            f" The paper's budget for repeats was {budget} s a cell, which let {again} of its "
            f"{len(trials)} samples be trained more than once."
        )
    return text


def report(images: Path | None) -> None:
    results = {model: results_of(EVERY, model) for model in dict.fromkeys(CONDITIONS + MODELS)}
    surprise = [cell for cell in EVERY if cell.algorithm.startswith("surprise.")]
    of_paper = {model: _of(surprise, own) for model, own in results.items()}
    sections = {
        "conditions": _conditions(),
        "targets": _targets(results),
        "growth": _growth(),
        "models": _models(results),
        "claims": claims_table(of_paper) if of_paper["paper-lr"] else NOT_MEASURED,
        "by-rating": _by_rating(),
        "cells": _cells(EVERY, {m: own for m, own in results.items() if m != "paper-bayes"}),
    }
    print_sections(sections)
    if images is None:
        return
    images.mkdir(parents=True, exist_ok=True)
    drawn = {
        "paper-lr": results["paper-lr"],
        "default": of_paper["default"],
        "default, top-N": [each for each in results["default"] if each.cell not in surprise],
    }
    plots.predicted_against_real(drawn, images / "predicted-against-real.png")
    plots.curves(images / "sample-size-curves.png")
