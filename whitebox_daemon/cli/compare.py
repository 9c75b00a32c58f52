"""`whitebox compare`: several algorithms on one scan of a table, ranked."""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from whitebox_daemon.cli.common_options import (
    add_json,
)
from whitebox_daemon.cli.counted_table import CountedTable, count_table
from whitebox_daemon.cli.render import table_text
from whitebox_daemon.cli.table_options import add_table_arguments, table_settings
from whitebox_daemon.cli.workload_options import (
    add_quota_arguments,
    add_workload_arguments,
    parse_params,
    workload_from,
)
from whitebox_daemon.extras.rmse.plan import predicts_ratings
from whitebox_daemon.forecast.reason import BUILT_IN_SCOPE
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.document import forecast_json, shape_json
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import flatten


class _Column(NamedTuple):
    estimate: Callable[[Forecast], Estimate | None]
    spell: Callable[[float], str]


def _cost_column(resource: Resource) -> _Column:
    return _Column(lambda result: result.cost.of(resource), resource.spell)


_WITHIN_QUOTA = ("fits", "no_quota")
_COLUMNS: dict[str, _Column] = {
    "rmse": _Column(lambda result: result.rmse, "{:.3f}".format),
    **{resource: _cost_column(resource) for resource in LIMITED},
    "price": _Column(lambda result: result.price, "{:.3g}".format),
}


class _Row(NamedTuple):
    workload: Workload
    result: Forecast
    no_rmse: str | None
    """Why there is no RMSE, where one was asked for."""


class _AddAlgorithm(argparse.Action):
    """Also keeps how many `--param` came before it, to match each parameter to its algorithm."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        namespace.algorithm = [*(namespace.algorithm or ()), (value, len(namespace.param))]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A --param applies to the --algorithm before it. A --param before the first --algorithm "
        "applies to every algorithm that has it. Each algorithm gets the whole --budget."
    )
    add_table_arguments(parser)
    add = parser.add_argument
    add("--algorithm", action=_AddAlgorithm, required=True, metavar="A", help="give two or more")
    add("--sort", choices=[*map(str, _COLUMNS)], default="rmse", help="what to rank by first")
    add("--no-rmse", action="store_true", help="compare costs only, which is quicker")
    add_quota_arguments(parser)
    add_json(parser)
    add_workload_arguments(parser)


def _takes_param(algorithm: str, word: str) -> bool:
    return flatten(parse_params([word])).keys() <= algorithms.find(algorithm).options.keys()


def _workloads(arguments: argparse.Namespace) -> list[Workload]:
    names, starts = zip(*arguments.algorithm, strict=True)
    for name in names:
        algorithms.check(name, {})
    common = arguments.param[: starts[0]]
    for word in common:
        if not any(_takes_param(name, word) for name in names):
            raise WhiteboxError(f"--param {word}: none of the algorithms has it; check its name")
    if arguments.sort == "price" and arguments.price_per_kwh is None:
        raise WhiteboxError("--sort price needs --watts and --price-per-kwh")
    workloads = []
    for name, start, end in zip(names, starts, [*starts[1:], None], strict=True):
        words = [word for word in common if _takes_param(name, word)] + arguments.param[start:end]
        own = argparse.Namespace(**vars(arguments) | {"param": words})
        workload = workload_from(own, name)
        label = " ".join([name, *words])
        workloads.append(replace(workload, name=label, predict_rmse=not arguments.no_rmse))
    return workloads


def _row(counted: CountedTable, workload: Workload) -> _Row:
    evidence = counted.run_trials(workload)
    result = counted.forecast(workload, evidence)
    no_rmse = None
    if workload.predict_rmse and result.rmse is None:
        errors = [evidence.error, *(trial.error for trial in reversed(evidence.quality_trials))]
        fallback = "its hold-out trials didn't fit the budget and the memory cap"
        if not predicts_ratings(workload):
            fallback = "it ranks items and predicts no ratings"
        no_rmse = next(filter(None, errors), fallback)
    return _Row(workload, result, no_rmse)


def _expected(column: str, row: _Row) -> float:
    """What is unknown ranks last."""
    estimate = _COLUMNS[column].estimate(row.result)
    return estimate.expected if estimate else math.inf


def _rank(column: str, row: _Row, rows: Sequence[_Row]) -> int | None:
    own = _expected(column, row)
    return None if own == math.inf else 1 + sum(_expected(column, each) < own for each in rows)


def _known_columns(rows: Sequence[_Row]) -> list[str]:
    return [column for column in _COLUMNS if any(_rank(column, row, rows) for row in rows)]


def _best(rows: Sequence[_Row], sort: str) -> str | None:
    inside = (row for row in rows if row.result.verdict in _WITHIN_QUOTA and _rank(sort, row, rows))
    return next((row.workload.name for row in inside), None)


def _document(shape: Shape, rows: Sequence[_Row], sort: str) -> dict[str, Any]:
    entries = [
        {
            "name": row.workload.name,
            "algorithm": row.workload.algorithm,
            "params": row.workload.params,
            "ranks": {column: _rank(column, row, rows) for column in _COLUMNS},
            "no_rmse": row.no_rmse,
            **forecast_json(row.result),
        }
        for row in rows
    ]
    best = _best(rows, sort)
    return {"table": shape_json(shape), "sorted_by": sort, "best": best, "algorithms": entries}


def _cell(column: str, row: _Row, rows: Sequence[_Row]) -> str:
    estimate, spell = _COLUMNS[column].estimate(row.result), _COLUMNS[column].spell
    if estimate is None:
        return "-"
    doubt = f" +-{spell(estimate.high - estimate.expected)}" if column == "rmse" else ""
    return f"{spell(estimate.expected)}{doubt} ({_rank(column, row, rows)})"


def _text(shape: Shape, rows: Sequence[_Row], sort: str) -> str:
    columns = _known_columns(rows)
    grid, notes = [["algorithm", *columns, "verdict"]], []
    for row in rows:
        name, verdict = row.workload.name, row.result.verdict
        grid.append(
            [name, *(_cell(each, row, rows) for each in columns), verdict.replace("_", " ")]
        )
        if verdict not in _WITHIN_QUOTA:
            notes.append(f"{name}: {row.result.reason}".replace(f"; {BUILT_IN_SCOPE}", ""))
        if row.no_rmse and row.no_rmse not in row.result.reason:
            notes.append(f"{name} has no RMSE: {row.no_rmse}")
    if best := _best(rows, sort):
        inside = " inside the quota" if rows[0].workload.quota else ""
        notes.append(f"Lowest {sort}{inside}: {best}")
    notes.append(f"For each algorithm, {BUILT_IN_SCOPE}.")
    counts = f"{shape.ratings:,} ratings, {shape.users:,} users, {shape.items:,} items"
    return "\n".join([counts, "", table_text(grid), "", *notes]).rstrip()


def run(arguments: argparse.Namespace) -> int:
    workloads = _workloads(arguments)
    with count_table(table_settings(arguments)) as counted:
        rows = [_row(counted, workload) for workload in workloads]
    known = _known_columns(rows)
    sort = arguments.sort if arguments.sort in known or not known else known[0]
    rows.sort(key=lambda row: [_expected(column, row) for column in (sort, *_COLUMNS)])
    if arguments.json:
        print(json.dumps(_document(counted.shape, rows, sort), indent=2))
    else:
        print(_text(counted.shape, rows, sort))
    return 0
