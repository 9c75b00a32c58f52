"""`whitebox neighbors`: what an approximate neighbour graph would save, and what it would cost."""

import argparse
import importlib.util
import json
from dataclasses import asdict
from pathlib import Path

from whitebox_daemon.cli import output_files
from whitebox_daemon.cli.common_options import (
    add_json,
    option_type,
)
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.cli.setting_options import add_amount
from whitebox_daemon.cli.table_options import add_table_arguments, table_name, table_settings
from whitebox_daemon.config.scalars import parse_whole
from whitebox_daemon.extras.neighbor_advice.advice import advise, exact_seconds
from whitebox_daemon.extras.neighbor_advice.plan import ALGORITHM, run_study
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.cost import Cost, Estimate, Verdict
from whitebox_daemon.values.document import shape_json
from whitebox_daemon.values.errors import MISSING_TOPN, WhiteboxError
from whitebox_daemon.values.neighbor_study import NeighborAdvice, table_rows
from whitebox_daemon.values.resources import SECONDS, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import TrialLimits, Workload

_SHORTEST_SECONDS, _LONGEST_SECONDS = 3.0, 30.0
_MOST_NEIGHBORS = 10_000


def _neighbors(text: str) -> int:
    if not 1 <= (count := parse_whole(text)) <= _MOST_NEIGHBORS:
        raise WhiteboxError(f"must be at least 1 and at most {_MOST_NEIGHBORS:,}")
    return count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument
    add("--k", type=option_type(_neighbors), default=10, help="neighbours per item (default: 10)")
    add("--weighted", action="store_true", help="weight by the ratings' values")
    add_amount(add, "--max-time", SECONDS, "the quota for building the graph")
    add_amount(add, "--budget", SECONDS, "how long to search (default: --max-time, from 3s to 30s)")
    add(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="the random seed of the sample and the folds",
    )
    add_json(parser)
    add("--report", type=Path, metavar="FILE.html", help="also write an HTML report with plots")


def _measure(arguments: argparse.Namespace) -> tuple[Shape, NeighborAdvice]:
    params = {"k": arguments.k, "binary": not arguments.weighted}
    limits = TrialLimits(seed=abs(arguments.seed))
    workload = Workload("neighbors", "table", ALGORITHM, params, trials=limits)
    by_quota = min(max(arguments.max_time or _LONGEST_SECONDS, _SHORTEST_SECONDS), _LONGEST_SECONDS)
    with count_table(table_settings(arguments)) as counted:
        shape = counted.shape
        if shape.user_degree_squares <= shape.ratings:
            raise WhiteboxError("no user has two ratings, so no two items are neighbours")
        runner = Runner(
            workload, shape, counted.sampler, counted.scratch, predict, progress=counted.progress
        )
        trial = run_study(runner, arguments.budget or by_quota)
    if (study := trial.neighbors) is None:
        raise WhiteboxError(f"the trial on {trial.shape.ratings:,} ratings ended: {trial.error}")
    return shape, advise(study, shape, exact_seconds(study, shape), arguments.max_time)


def _verdict(shape: Shape, advice: NeighborAdvice, quota_seconds: float | None) -> Verdict:
    seconds = exact_seconds(advice.study, shape) / (advice.choice.speedup if advice.choice else 1)
    cost = Cost(advice.text, {TIME: Estimate(seconds, seconds, seconds)})
    return judge(cost, {TIME: quota_seconds} if quota_seconds else {})


def _document(shape: Shape, advice: NeighborAdvice) -> dict[str, object]:
    settings = {"method": "approx", **asdict(advice.choice)} if advice.choice else {}
    return {
        "table": shape_json(shape),
        "study": asdict(advice.study),
        "advice": {"method": "exact", **settings, "text": advice.text},
    }


def _text(advice: NeighborAdvice) -> str:
    study, rows = advice.study, table_rows(advice.study)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows]
    return "\n".join([study.heading, "", *lines, "", advice.text])


def run(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("numba") is None:
        raise WhiteboxError(f"whitebox neighbors {MISSING_TOPN}")
    if arguments.report:
        output_files.check_report(arguments.report, table_settings(arguments))
    shape, advice = _measure(arguments)
    print(json.dumps(_document(shape, advice), indent=2) if arguments.json else _text(advice))
    if arguments.report:
        from whitebox_daemon.web.neighbor_report import render_neighbors

        verdict = _verdict(shape, advice, arguments.max_time)
        page = render_neighbors(advice, table_name(arguments), verdict)
        output_files.write_report(arguments.report, page)
    return 0
