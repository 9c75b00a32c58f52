"""A fresh copy of a job, beside its table."""

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import table_path
from benchmarks.jobs.registry import Job

PYTHON = Path(os.environ.get("WHITEBOX_JOB_PYTHON", sys.executable)).absolute()
ENV = {
    "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}",
    **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
}
GENRES = ["action", "comedy", "crime", "drama", "family", "history", "romance", "science"]


@dataclass(frozen=True)
class Copy:
    folder: Path
    """Where the command starts."""
    table: Path
    command: tuple[str, ...]


def _catalog(table: Path) -> pd.DataFrame:
    items = pd.read_csv(table, usecols=["item"], dtype=str)["item"].unique()
    random = np.random.default_rng(0)
    genres = ["|".join(random.choice(GENRES, 2, replace=False)) for _ in items]
    titles = [f"Title {item}" for item in items]
    return pd.DataFrame({"item": items, "title": titles, "genres": genres})


@contextlib.contextmanager
def copied(job: Job) -> Iterator[Copy]:
    with tempfile.TemporaryDirectory(prefix="whitebox-job-") as temporary:
        root = Path(temporary, job.name)
        shutil.copytree(job.source, root, ignore=shutil.ignore_patterns("__pycache__"))
        table = root / "data/ratings.csv"
        table.parent.mkdir(exist_ok=True)
        shutil.copy(table_path(job.table), table)
        _catalog(table).to_csv(table.with_name("catalog.csv"), index=False)
        yield Copy(root / job.starts_in, table, tuple(shlex.split(job.command)))
