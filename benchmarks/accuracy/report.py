"""The tables that the accuracy benchmark prints."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchmarks.accuracy import plots
from benchmarks.accuracy.cells import HELD_OUT, SURPRISE, Cell
from benchmarks.accuracy.claims import claims_table
from benchmarks.accuracy.plan import CURVES, PARTS
from benchmarks.accuracy.real import REPEATS
from benchmarks.accuracy.results import (
    MODELS,
    SHORTEST_SECONDS,
    Result,
    Scores,
    long_ones,
    result_of,
    results_of,
    scores,
    series_of,
)
from benchmarks.accuracy.stored import stored
from benchmarks.accuracy.topn_cells import TOP_N
from benchmarks.printing import print_sections, table
from whitebox_daemon.values.units import format_size
from whitebox_daemon.worker.algorithms.base import flatten

NOT_MEASURED = "Not measured."
GROUPS: dict[str, Callable[[Cell], bool]] = {
    "Tuning": lambda cell: cell.key not in HELD_OUT,
    "Held out": lambda cell: cell.key in HELD_OUT,
    "All": lambda cell: True,
}

Results = Mapping[str, Sequence[Result]]


def _judged(figure: str, met: bool) -> str:
    return figure if met else f"**{figure}, missed**"


def target_figures(own: Scores, paper_median: float | None) -> list[tuple[str, str, str]]:
    """Each measure with its target and its figure."""
    median = f"{own.time_median:.1%}"
    if paper_median is not None:
        median += f" (paper-lr {paper_median:.1%})"
    most = max(0.05, (paper_median or 0) / 2)
    worst = f"{own.cost_worst:.2f} (longest {own.longest_seconds:.0f} s)"
    rows = [
        ("Cells", "", str(own.cells), True),
        ("Time error, median", "≤ 5% or half of paper-lr's", median, own.time_median <= most),
        ("Time error, 90th percentile", "≤ 20%", f"{own.time_p90:.1%}", own.time_p90 <= 0.2),
        ("Memory error, median", "≤ 1%", f"{own.memory_median:.1%}", own.memory_median <= 0.01),
        ("Memory error, 90th percentile", "≤ 4%", f"{own.memory_p90:.1%}", own.memory_p90 <= 0.04),
        ("Real peaks above `high`", "0", str(own.above_high), not own.above_high),
        ("Time intervals that hold", "≥ 85%", f"{own.held:.0%}", own.held >= 0.85),
        ("Their median width", "≤ 30%", f"{own.width:.0%}", own.width <= 0.3),
        ("Cost over (4 s + 5%), median", "≤ 1", f"{own.cost_median:.2f}", own.cost_median <= 1),
        (
            "The same, worst",
            "≤ 2, and 10 minutes",
            worst,
            own.cost_worst <= 2 and own.longest_seconds <= 600,
        ),
    ]
    return [(measure, target, _judged(figure, met)) for measure, target, figure, met in rows]


def _targets(results: Results) -> str:
    columns = {}
    for group, belongs in GROUPS.items():
        if own := [each for each in results["default"] if belongs(each.cell)]:
            same = [each for each in results["paper-lr"] if each.cell in [r.cell for r in own]]
            columns[group] = target_figures(scores(own), scores(same).time_median if same else None)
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
        [model, group.lower(), *_model_row(model, own)]
        for group in ("All", "Held out")
        for model in MODELS
        if (own := [each for each in results[model] if GROUPS[group](each.cell)])
    ]
    return table([*header, "Width", "Peaks above `high`", "Cost"], rows) if rows else NOT_MEASURED


def _label(cell: Cell) -> list[str]:
    params = (f"{name.split('.')[-1]}={value}" for name, value in flatten(cell.params).items())
    name = " ".join([cell.algorithm.removeprefix("surprise."), *params])
    return [cell.table + " †" * (cell.key in HELD_OUT), name]


def _errors(result: Result | None, model: str) -> str:
    if result is None or result.time is None:
        return "unknown" if result else ""
    memory = f" / {result.memory_error:+.1%}" if model != "literature" else ""
    return f"{result.time_error:+.0%}{memory}"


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


def _top_n(results: Sequence[Result]) -> str:
    if not results:
        return NOT_MEASURED
    own = scores(results)
    time = _judged(f"{own.time_median:.1%}", own.time_median <= 0.1)
    memory = _judged(f"{own.memory_median:.1%}", own.memory_median <= 0.05)
    return (
        f"Over {own.cells} cells, the median error is {time} for time (target 10%) and {memory} "
        f"for memory (target 5%). Time intervals hold in {own.held:.0%}, and {own.above_high} "
        f"real peaks are above `high`.\n\n{_cells(TOP_N, {'default': results})}"
    )


def _conditions(results: Results) -> str:
    reals = {each.cell.key: each.real for own in results.values() for each in own}
    once = sum(real["runs"] == 1 for real in reals.values())
    text = (
        f"Measured on {stored('hardware', 'accuracy')}. The real cost is a single retrain's in "
        f"{once} of the {len(reals)} Surprise cells, and else the median of up to {REPEATS}. "
        f"Summaries are over the cells that take {SHORTEST_SECONDS} s or more."
    )
    if every := [series for cell in SURPRISE if (series := series_of(cell))]:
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
    results = {model: results_of(SURPRISE, model) for model in MODELS}
    long = {model: long_ones(own) for model, own in results.items()}
    top_n = results_of(TOP_N, "default")
    sections = {
        "conditions": _conditions(results),
        "targets": _targets(long),
        "growth": _growth(),
        "models": _models(long),
        "top-n": _top_n(top_n),
        "claims": claims_table(long) if long["paper-lr"] else NOT_MEASURED,
        "by-rating": _by_rating(),
        "cells": _cells(SURPRISE, {m: own for m, own in results.items() if m != "paper-bayes"}),
    }
    print_sections(sections)
    if images is None:
        return
    images.mkdir(parents=True, exist_ok=True)
    drawn = {
        "paper-lr": results["paper-lr"],
        "default": results["default"],
        "default, top-N": top_n,
    }
    plots.predicted_against_real(drawn, images / "predicted-against-real.png")
    plots.curves(images / "sample-size-curves.png")
