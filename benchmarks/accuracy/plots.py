"""Plots of forecasts against real retrains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.plan import CURVES
from benchmarks.accuracy.results import Result, curve_series, result_of, series_of
from benchmarks.accuracy.samples import Series
from whitebox_daemon.methods.paper.lines import FEWEST_POINTS

# The attribute of a Result, the real run's key, the axis' title and its unit.
_RESOURCES = (
    ("time", "wall_seconds", "wall time (s)", 1),
    ("memory", "memory_bytes", "peak memory (GiB)", 2**30),
)
_COLORS = {
    "default": "#0072b2",
    "default, top-N": "#009e73",
    "paper-lr": "#e69f00",
    "paper-bayes": "#cc79a7",
    "literature": "#d55e00",
    "GBM": "#009e73",
}


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=7, frameon=False)


def predicted_against_real(results: Mapping[str, Sequence[Result]], path: Path) -> None:
    if not any(results.values()):
        return
    figure = Figure((10, 5), layout="constrained")
    for axes, (name, key, title, unit) in zip(figure.subplots(1, 2), _RESOURCES, strict=True):
        for model, own in results.items():
            rows = [
                (r.real[key], e.expected, e.low, e.high) for r in own if (e := getattr(r, name))
            ]
            if rows:
                real, expected, low, high = np.array(rows).T / unit
                bars = (expected - low, high - expected) if "default" in model else None
                style = {"color": _COLORS[model], "markersize": 4, "elinewidth": 0.7}
                axes.errorbar(real, expected, bars, fmt="o", label=model, **style)
        every = [each.real[key] / unit for own in results.values() for each in own]
        ends = np.array([min(every) / 1.3, max(every) * 1.3])
        axes.plot(ends, ends, color="black", linewidth=0.8)
        axes.fill_between(ends, ends * 0.8, ends * 1.2, color="0.92", label="within 20%")
        axes.set(xscale="log", yscale="log", xlabel=f"real {title}", ylabel=f"predicted {title}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            axis.set_minor_formatter(NullFormatter())
    _legend(figure, axes)
    figure.savefig(path, dpi=110)


def _curve(column: Sequence[Axes], cell: Cell, model: str, series: Series, **style: str) -> None:
    counts = np.arange(FEWEST_POINTS, len(series.trials) + 1)
    results = [result_of(cell, model, replace(series, trials=series.trials[:n])) for n in counts]
    for axes, (name, _, _, unit) in zip(column, _RESOURCES, strict=True):
        estimates = [getattr(each, name) for each in results]
        if estimates and all(estimates):
            expected, low, high = (
                np.array([(e.expected, e.low, e.high) for e in estimates]).T / unit
            )
            axes.plot(10 * counts, expected, **{"color": _COLORS[model], "label": model, **style})
            if "label" not in style:
                axes.fill_between(10 * counts, low, high, color=_COLORS[model], alpha=0.2)


def curves(path: Path) -> None:
    """The paper's figures 2, 4 and 7: the forecast against the largest sample's size."""
    found = [
        (c, s, r) for c in CURVES if (s := curve_series(c)) and (r := result_of(c, "paper-lr"))
    ]
    if not found:
        return
    figure = Figure((max(10, 2.6 * len(found)), 5.6), layout="constrained")
    grid = figure.subplots(2, len(found), squeeze=False, sharex=True)
    for column, (cell, series, result) in zip(grid.T, found, strict=True):
        for model in ("paper-bayes", "paper-lr", "literature", "GBM"):
            _curve(column, cell, model, series, linestyle=":" if model == "paper-lr" else "-")
        if by_rating := series_of(cell, "by-rating"):
            style = {"label": "paper-lr, by rating", "color": "0.45", "marker": "x"}
            _curve(column, cell, "paper-lr", by_rating, **style)
        for axes, (_, key, _, unit) in zip(column, _RESOURCES, strict=True):
            axes.axhline(result.real[key] / unit, color="black", linewidth=1, label="real")
            axes.set_ylim(0, 2.2 * result.real[key] / unit)
        column[0].set_title(f"{cell.algorithm.removeprefix('surprise.')}, {cell.table}", size=10)
        column[1].set_xlabel("upper sample size (%)")
    for axes, (_, _, title, _) in zip(grid[:, 0], _RESOURCES, strict=True):
        axes.set_ylabel(title)
    _legend(figure, grid[0, 0])
    figure.savefig(path, dpi=100)
