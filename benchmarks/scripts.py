"""Forecasts of users' own scripts, against their real retrains.

usage: python -m benchmarks.scripts [--real-only] [TRAINER...]
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cache import cached
from benchmarks.datasets import table_path
from whitebox_daemon.cli.one_off import opened
from whitebox_daemon.methods import predict
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import Script, Workload

TRAINERS = Path(__file__).with_name("script_trainers.py")
ENV = {"OPENBLAS_NUM_THREADS": "1"}
# Trainer, table and rounds, for retrains of about half a minute.
CELLS = [
    ("linear", "goodbooks-981k", 60),
    ("linear", "generated-dense", 45),
    ("users_squared", "tweetings-142k", 40),
    ("users_squared", "ml-1m", 500),
    ("users_by_items", "tweetings-142k", 60),
    ("users_by_items", "goodbooks-981k", 30),
]


def command(trainer: str, table: str, rounds: int) -> tuple[str, ...]:
    return (sys.executable, str(TRAINERS), trainer, table, str(rounds))


def real_retrain(trainer: str, table: Path, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(
            command(trainer, str(table), rounds),
            cwd=folder,
            env=os.environ | ENV,
            check=True,
            capture_output=True,
        )
    return {"wall_seconds": time.perf_counter() - started, **json.loads(done.stdout)}


def against(estimate: Estimate | None, real: float) -> str:
    if estimate is None:
        return "unknown"
    expected, low, high = (each / real for each in dataclasses.astuple(estimate))
    return f"{expected - 1:+.0%} ({low:.2f} to {high:.2f})"


def row(trainer: str, name: str, rounds: int, real_only: bool) -> str:
    table = table_path(name)
    key = f"{trainer} {name} {rounds}"
    real = cached("scripts", key, lambda: real_retrain(trainer, table, rounds))
    seconds, peak = real["wall_seconds"], real["memory_bytes"]
    cells = [trainer, name, f"{seconds:.0f} s, {peak / 2**20:,.0f} MiB"]
    if not real_only:
        script = Script(command(trainer, "{ratings}", rounds))
        workload = Workload(trainer, name, script=script, env=ENV)
        with opened(TableSettings(path=table)) as bench:
            evidence = bench.gather(workload)
        cost = predict(workload, evidence.table_shape, evidence)
        cells += [against(cost.of(TIME), seconds), against(cost.of(MEMORY), peak)]
        cells.append(f"{evidence.spent_seconds / seconds:.0%} in {len(evidence.trials)}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainers", nargs="*")
    parser.add_argument("--real-only", action="store_true", help="only fill the cache")
    arguments = parser.parse_args()
    print("| Script | Table | Retrain | Time (bounds) | Memory (bounds) | Trials |")
    for trainer, name, rounds in CELLS:
        if trainer in (arguments.trainers or [trainer]):
            try:
                print(row(trainer, name, rounds, arguments.real_only), flush=True)
            except FileNotFoundError as missing:
                print(f"skipped {name}: {missing}", file=sys.stderr)


if __name__ == "__main__":
    main()
