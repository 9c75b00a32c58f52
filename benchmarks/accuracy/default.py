"""The default model, through the commands that users run."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.disturbances import memory_heavy_process, run_large_process
from benchmarks.datasets import table_path
from benchmarks.timed import cool_down
from whitebox_daemon import config
from whitebox_daemon.daemon.state.current import read_snapshot
from whitebox_daemon.execution.speeds.cache import kept
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.worker.algorithms.base import flatten

WHITEBOX = [sys.executable, "-m", "whitebox_daemon"]
GROWTH = 0.1
LARGE_PROCESS_BYTES = 6 << 30


def _estimate(cell: Cell) -> dict[str, Any]:
    command = [*WHITEBOX, "estimate", table_path(cell.table), "--algorithm", cell.algorithm]
    command += [f"--param={name}={json.dumps(each)}" for name, each in flatten(cell.params).items()]
    started = time.perf_counter()
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return {"cost_seconds": seconds, "peak_bytes": usage.ru_maxrss * 1024, **json.loads(output)}


def measure_estimate(cell: Cell) -> dict[str, Any]:
    """On a rested machine. A round that had to measure the machine itself is run again."""
    for _ in range(2):
        before, result = kept(), _estimate(cell)
        cool_down(result["peak_bytes"])
        if kept() == before:
            break
    return result


def measure_busy(cell: Cell) -> dict[str, Any]:
    with memory_heavy_process():
        return _estimate(cell)


def measure_warm(cell: Cell) -> dict[str, Any]:
    """Just after a large process."""
    run_large_process(LARGE_PROCESS_BYTES)
    result = _estimate(cell)
    cool_down(LARGE_PROCESS_BYTES)
    return result


def measure_growth(cell: Cell) -> dict[str, int]:
    """The scans and trials of the daemon's pass after the table has grown by a tenth."""
    lines = table_path(cell.table).read_text().splitlines(keepends=True)
    workload = {"table": "ratings", "algorithm": cell.algorithm, "params": cell.params}
    settings = {
        "state_dir": "state",
        "tables": {"ratings": {"path": "ratings.csv"}},
        "workloads": {"cell": workload},
    }
    counts = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.yaml")
        path.write_text(json.dumps(settings))
        for size in (round(len(lines) / (1 + GROWTH)), len(lines)):
            Path(folder, "ratings.csv").write_text("".join(lines[:size]))
            subprocess.run([*WHITEBOX, "run", "--once", "--config", path], check=True)
            snapshot = read_snapshot(config.load(path), time.time())
            counts.append((snapshot.tables["ratings"].scans, snapshot.workloads["cell"].trials_run))
    forecast = snapshot.workloads["cell"].forecast
    if forecast.cost.of(TIME) is None or forecast.shape.ratings != len(lines) - 1:
        raise RuntimeError(f"the forecast didn't follow the table: {forecast.reason}")
    return {"scans": counts[1][0] - counts[0][0], "trials": counts[1][1] - counts[0][1]}
