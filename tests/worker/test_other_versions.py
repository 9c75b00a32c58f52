"""Libraries that behave otherwise than those that the formulas and slices were written for."""

import os
import subprocess

import pytest

from benchmarks.timed import timed_retrain
from tests.support.estimates import estimate, run_estimate, saved
from tests.support.monitoring import other_python
from whitebox_daemon import worker
from whitebox_daemon.generated import generate_ratings

ALS = "implicit.AlternatingLeastSquares"


@pytest.fixture(autouse=True)
def quick_blas(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def patched(tmp_path, monkeypatch):
    """Has the worker, and a real retrain, run some code before they start."""

    def patch(code):
        (tmp_path / "sitecustomize.py").write_text(
            "import sys\n"
            "if any(word.endswith(('main.py', 'retrain.py')) for word in sys.orig_argv):\n"
            f"    exec({code!r})\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    return patch


DRAWS_FLOAT64 = """
import numpy as np
from implicit.cpu import als

def fit(self, matrix, fit=als.AlternatingLeastSquares.fit, **options):
    if self.user_factors is None:
        self.user_factors = np.random.rand(matrix.shape[0], self.factors).astype("float32") * 0.01
    fit(self, matrix, **options)

als.AlternatingLeastSquares.fit = fit
"""


def test_a_library_that_allocates_more_than_the_formulas_is_found_out(tmp_path, patched):
    patched(DRAWS_FLOAT64)
    path = saved(tmp_path, generate_ratings(150_000, 500, 300_000, skew=0).iloc[:, :3])
    params = ("--param", "iterations=1", "--param", "factors=128")
    memory = estimate(path, ALS, *params, "--max-time", "0.001s")["memory_bytes"]
    real = timed_retrain(path, ALS, {"iterations": 1, "factors": 128})["memory_bytes"]
    assert real <= memory["high"]
    assert memory["expected"] == pytest.approx(real, rel=0.1)


SLOW_WHERE_SLICES_DO_NOT_LOOK = """
import time, surprise
surprise.__version__ = "1.1.1"

def fit(self, trainset, fit=surprise.KNNBasic.fit):
    time.sleep(2e-5 * trainset.n_ratings)
    return fit(self, trainset)

surprise.KNNBasic.fit = fit
"""
NEEDS_THE_REAL_NUMPY = """
import numpy
from surprise import similarities

def msd(*arguments, msd=similarities.msd):
    # NumPy 1.23 makes up `np.int` on demand, which no copy of its names does.
    if similarities.np is not numpy:
        raise AttributeError("int")
    return msd(*arguments)

similarities.msd = msd
"""


def test_an_unknown_version_is_timed_by_whole_fits(tmp_path, patched):
    patched(SLOW_WHERE_SLICES_DO_NOT_LOOK)
    path = saved(tmp_path, generate_ratings(1500, 20_000, 500_000, skew=0))
    result = estimate(path, "surprise.KNNBasic", "--max-time", "10s")
    assert "whole fits" in result["reason"]
    assert result["verdict"] in ("at_risk", "over")


def test_slices_that_crash_give_way_to_whole_fits(tmp_path, patched):
    patched(NEEDS_THE_REAL_NUMPY)
    path = saved(tmp_path, generate_ratings(200, 100, 3000))
    assert estimate(path, "surprise.KNNBasic", "--max-time", "1h")["verdict"] == "fits"


def test_a_gpu_that_implicit_would_use_by_default_is_refused(tmp_path, patched):
    patched("import implicit.gpu\nimplicit.gpu.HAS_CUDA = True")
    path = saved(tmp_path, generate_ratings(200, 100, 3000))
    done = run_estimate(path, "--algorithm", ALS)
    assert done.returncode
    assert "use_gpu=false" in done.stderr
    assert "command:" in done.stderr
    assert estimate(path, ALS, "--param", "use_gpu=false", "--max-time", "0.001s")["memory_bytes"]


GREEDY_ON_LARGE_SAMPLES = """
import surprise

def build(self, build=surprise.dataset.DatasetAutoFolds.build_full_trainset):
    self.ballast = b"x" * (400 << 20) if len(self.raw_ratings) > 62_000 else None
    return build(self)

surprise.dataset.DatasetAutoFolds.build_full_trainset = build
"""


def test_a_main_trial_killed_at_the_quota_is_over_and_the_pilot_gives_the_time(tmp_path, patched):
    patched(GREEDY_ON_LARGE_SAMPLES)
    path = saved(tmp_path, generate_ratings(2000, 1000, 100_000, skew=0))
    result = estimate(
        path, "surprise.NormalPredictor", "--max-memory", "300MiB", "--budget", "200s"
    )
    assert result["verdict"] == "over"
    assert result["time_seconds"]


PLAIN_SURPRISE = """
import csv, types
Reader = dict

class Dataset:
    def load_from_file(path, reader):
        rows = list(csv.reader(open(path)))
        return types.SimpleNamespace(build_full_trainset=lambda: rows)

class NormalPredictor:
    def fit(self, rows):
        return sorted(rows)
"""
IMPORT_ALL = """
import importlib, pkgutil, sys, types
package = sys.modules["ours"] = types.ModuleType("ours")
package.__path__ = sys.argv[1:]
for module in pkgutil.walk_packages(package.__path__, "ours."):
    importlib.import_module(module.name)
"""


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.15"])
def test_the_worker_runs_under_other_pythons(tmp_path, monkeypatch, version):
    """With a stand-in for Surprise, since the libraries have no builds for some of these."""
    python = other_python(version)
    subprocess.run([python, "-IBc", IMPORT_ALL, *worker.__path__], check=True)
    (tmp_path / "surprise.py").write_text(PLAIN_SURPRISE)
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    path = saved(tmp_path, generate_ratings(200, 100, 3000))
    words = ("--python", tmp_path / "venv/bin/python", "--loader", "surprise", "--max-time", "1h")
    assert estimate(path, "surprise.NormalPredictor", *words)["verdict"] == "fits"
