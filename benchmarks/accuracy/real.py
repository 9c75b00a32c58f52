"""Real retrains: the ground truth."""

import statistics
import time
from pathlib import Path

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.stored import stored
from benchmarks.cache import cached
from benchmarks.datasets import table_path
from benchmarks.timed import timed_retrain

LONGEST_SECONDS = 180
REPEAT_BELOW_SECONDS = 60
REPEATS = 3
_COOLING_SECONDS_A_BYTE = 1.5e-9


def cool_down(peak_bytes: float) -> None:
    """A virtual machine hands freed memory back to its host, and touching it then costs far more.

    That is how a nightly retrain finds it, so no run may inherit the warm pages of the one before.
    """
    time.sleep(_COOLING_SECONDS_A_BYTE * peak_bytes)


def run_once(cell: Cell, script: Path, repeat: int) -> dict[str, float]:
    def measure() -> dict[str, float]:
        path = table_path(cell.table)
        cost = timed_retrain(path, cell.algorithm, cell.params, script, 2 * LONGEST_SECONDS)
        cool_down(cost["memory_bytes"])
        return cost

    return cached("real", real_keys(cell)[repeat], measure)


def measure_real(cell: Cell, script: Path) -> None:
    """Three runs, or one where it takes a minute or more."""
    if run_once(cell, script, 0)["wall_seconds"] < REPEAT_BELOW_SECONDS:
        for repeat in range(1, REPEATS):
            run_once(cell, script, repeat)


def real_keys(cell: Cell) -> list[str]:
    return [f"{cell.key} #{repeat}" for repeat in range(REPEATS)]


def real_cost(cell: Cell) -> dict[str, float] | None:
    """The medians of the runs in the cache."""
    runs = [run for key in real_keys(cell) if (run := stored("real", key))]
    if not runs:
        return None
    cost = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    return {**cost, "highest_bytes": max(run["memory_bytes"] for run in runs), "runs": len(runs)}
