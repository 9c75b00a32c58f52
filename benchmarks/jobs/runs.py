"""A job's real run, and Whitebox's forecasts of it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.cache import cached
from benchmarks.datasets import CACHE, table_path
from benchmarks.jobs.folder import ENV, PYTHON, Copy, copied
from benchmarks.jobs.registry import Job
from benchmarks.jobs.report import Result
from benchmarks.timed import cool_down
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.evidence.gather import is_outgrown
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.workload import Script, Workload

GROWTH = 1.1


def _output(copy: Copy, *command: str | Path) -> dict[str, Any]:
    done = subprocess.run(
        command, cwd=copy.folder, env=os.environ | ENV, capture_output=True, text=True
    )
    if done.returncode:
        raise ChildProcessError(f"exit status {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def _keep(name: str, forecast: dict[str, Any]) -> None:
    path = CACHE / "job-forecasts" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(forecast, indent=2))


def real_run(job: Job) -> dict[str, float]:
    def measure() -> dict[str, float]:
        with copied(job) as copy:
            command = [word.replace("{ratings}", str(copy.table)) for word in copy.command]
            real = _output(copy, sys.executable, Path(__file__).with_name("meter.py"), *command)
        cool_down(real["memory_bytes"])
        return real

    texts = {
        str(path.relative_to(job.source)): path.read_text()
        for path in sorted(job.source.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    key = json.dumps([job.table, job.command, job.starts_in, str(PYTHON), texts])
    return cached("jobs", key, measure)


def first_estimate(job: Job) -> Result:
    real = real_run(job)
    with copied(job) as copy:
        estimate = [sys.executable, "-m", "whitebox_daemon", "estimate", copy.table, "--json"]
        started = time.perf_counter()
        try:
            forecast = _output(copy, *estimate, "--", *copy.command)
        except ChildProcessError as refusal:
            forecast = {"reason": str(refusal)}
        seconds = time.perf_counter() - started
    _keep(job.name, forecast)
    cool_down(real["memory_bytes"])
    return Result(job, real, forecast, seconds)


def after_growth(job: Job) -> Result:
    """Trials see the table before its last users came. Only the later scan counts as the cost."""
    real, whole = real_run(job), table_path(job.table)
    ratings = pd.read_csv(whole, dtype=str)
    earlier = ratings["user"].drop_duplicates().sample(frac=1 / GROWTH, random_state=0)
    with copied(job) as copy:
        ratings[ratings["user"].isin(earlier)].to_csv(copy.table, index=False)
        script = Script(copy.command)
        workload = Workload(job.name, job.table, script=script, env=ENV, folder=copy.folder)
        with count_table(TableSettings(path=copy.table)) as counted:
            evidence = counted.run_trials(workload)
        whole.copy(copy.table)
        started = time.perf_counter()
        with count_table(TableSettings(path=copy.table)) as counted:
            inputs = Inputs(workload, counted.shape, evidence)
        forecast = forecast_json(make_forecast(inputs, time.time()))
        seconds = time.perf_counter() - started
        if is_outgrown(evidence, workload, inputs.shape):
            forecast = {"reason": "the growth calls for new trials"}
    _keep(f"{job.name}-grown", forecast)
    return Result(job, real, forecast, seconds)
