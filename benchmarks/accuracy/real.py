"""Real retrains: the ground truth."""

from pathlib import Path

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.stored import stored
from benchmarks.datasets import table_path
from benchmarks.timed import cool_down, timed_retrain

LONGEST_SECONDS = 900


def measure_real(cell: Cell, script: Path) -> dict[str, float]:
    """It starts cold, since every part of the benchmark waits until what it freed has cooled."""
    path = table_path(cell.table)
    cost = timed_retrain(path, cell.algorithm, cell.params, script, 2 * LONGEST_SECONDS)
    cool_down(cost["memory_bytes"])
    return cost


def real_cost(cell: Cell) -> dict[str, float] | None:
    return stored("real", cell.key)
