import json
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks.jobs import meter
from benchmarks.jobs.registry import JOBS
from benchmarks.jobs.report import Result, summary

MIB = 2**20
HOLD = shlex.join([sys.executable, "-c", "import time; held = b'x' * 200 * 2**20; time.sleep(1)"])
MEET = """
import multiprocessing, os, time
shared = b"x" * 200 * 2**20
both = multiprocessing.get_context("fork").Barrier(2)
child = os.fork()
own = b"y" * 100 * 2**20
both.wait()
time.sleep(2)
os.wait() if child else os._exit(0)
"""


def peak_mib(*command):
    done = subprocess.run([sys.executable, meter.__file__, *command], capture_output=True)
    return json.loads(done.stdout)["memory_bytes"] / MIB


def test_the_meter_takes_the_larger_of_two_processes_that_run_in_turn():
    assert peak_mib("sh", "-c", f"{HOLD}; {HOLD}") == pytest.approx(210, abs=15)


def test_the_meter_adds_up_processes_that_run_together_and_counts_shared_pages_once():
    assert peak_mib(sys.executable, "-c", MEET) == pytest.approx(415, abs=25)


def test_every_program_is_registered_once():
    folders = JOBS[0].source.parent.iterdir()
    assert sorted(job.source for job in JOBS) == sorted(folders)


def test_the_summary_keeps_held_out_jobs_apart_and_counts_no_forecast_as_a_miss():
    real = {"wall_seconds": 20, "memory_bytes": 1000}
    forecast = {
        "time_seconds": {"expected": 22, "low": 18, "high": 30},
        "memory_bytes": {"expected": 900, "low": 850, "high": 950},
    }
    known = Result(replace(JOBS[0], held_out=False), real, forecast, 5)
    unknown = Result(replace(JOBS[0], held_out=True), real, {"memory_bytes": None}, 12)
    lines = summary([known, unknown]).splitlines()
    assert "| Memory error, median (worst) | 3% (15%) | 10.0% (10.0%) | inf% (inf%) |" in lines
    assert "| Real peak above `high` | never | 1 of 1 | 0 of 1 |" in lines
    assert "| Time intervals that hold | 80% | 1 of 1 | 0 of 1 |" in lines
    assert "| Costs within 6 s + 25% | half | 1 of 1 | 0 of 1 |" in lines
