"""Real retrains: the ground truth."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.accuracy.cells import Cell
from benchmarks.cache import cached
from benchmarks.datasets import table_path

LONGEST_SECONDS = 180
REPEAT_BELOW_SECONDS = 60


def run_once(cell: Cell, script: Path, repeat: int) -> dict[str, float]:
    def measure() -> dict[str, float]:
        algorithm = cell.algorithm.removeprefix("surprise.")
        command = [
            sys.executable,
            script,
            table_path(cell.table),
            algorithm,
            json.dumps(cell.params),
        ]
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, check=True, timeout=2 * LONGEST_SECONDS)
        return {"wall_seconds": time.perf_counter() - started, **json.loads(done.stdout)}

    return cached("real", f"{cell.key} #{repeat}", measure)


def real_cost(cell: Cell, script: Path) -> dict[str, float]:
    """The median of three runs, or one run where it takes a minute or more."""
    runs = [run_once(cell, script, 0)]
    if runs[0]["wall_seconds"] < REPEAT_BELOW_SECONDS:
        runs += [run_once(cell, script, repeat) for repeat in (1, 2)]
    cost = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    return {**cost, "highest_bytes": max(run["memory_bytes"] for run in runs)}
