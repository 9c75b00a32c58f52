"""One suite for all built-in algorithms."""

import inspect
import tempfile
from pathlib import Path

import pytest
import surprise

from benchmarks.timed import timed_retrain
from tests.support.estimates import saved
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import changed
from whitebox_daemon.worker.modes import Mode

EVERY = algorithms.every()
VARIANTS = [
    ("surprise.KNNBasic", {"sim_options": {"name": "cosine", "user_based": False}}),
    ("surprise.KNNWithMeans", {"sim_options": {"name": "pearson"}}),
    ("surprise.KNNBasic", {"sim_options": {"name": "pearson_baseline"}}),
    ("surprise.BaselineOnly", {"bsl_options": {"method": "sgd"}}),
    ("surprise.SVDpp", {"n_factors": 1, "cache_ratings": True}),
]


@pytest.fixture(scope="module")
def ratings():
    with tempfile.TemporaryDirectory() as folder:
        frame = generate_ratings(2000, 1200, 60_000, skew=0.5)
        path = saved(Path(folder), frame[["user", "item", "rating"]])
        with open_table(TableSettings(path=path)) as table:
            shape = table.scan()
            with table.sampler(Path(folder)) as sampler:
                yield path, shape, sampler


@pytest.mark.parametrize(("name", "params"), [*((each.name, {}) for each in EVERY), *VARIANTS])
def test_slices_of_half_the_table_foretell_a_real_retrain(name, params, ratings, tmp_path):
    path, shape, sampler = ratings
    algorithm = algorithms.find(name)
    params = changed(params, dict.fromkeys(algorithm.repeats, 2))
    runner = Runner(Workload("w", "ratings", name, params), shape, sampler, tmp_path, predict)
    half = SampleSpec(0.5) if algorithm.sampled_side(params) == "users" else SampleSpec(1, 0.5)
    options = {"seconds": 0.05, "check": True}
    trial = runner.run_worker(runner.draw(half), Mode.SLICES, options, 240)
    if trial.measured("compiled"):
        trial = runner.run_worker(runner.draw(half), Mode.SLICES, options, 240)
    assert trial.outcome == "done", trial.error

    traced = [each for each in trial.measures if each.name.startswith("traced")]
    assert all(each.kept_bytes <= 1.1 * each.units for each in traced), "the formulas are too low"

    cost = runner.foresee([trial])
    assert 0 < cost.of(TIME).low < cost.of(TIME).expected < cost.of(TIME).high
    assert [phase.name for phase in cost.phases] == ["start", "load", "fit"]
    real_bytes = timed_retrain(path, name, params)["memory_bytes"]
    assert cost.of(MEMORY).expected == pytest.approx(real_bytes, rel=0.1)
    assert real_bytes <= cost.of(MEMORY).high


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("surprise.SVD", {"n_epochs": 30}),
        ("surprise.KNNBasic", {}),
        ("implicit.AlternatingLeastSquares", {"factors": 64, "num_threads": 1}),
        ("lightfm.LightFM", {"loss": "bpr", "epochs": 15}),
    ],
)
def test_the_fits_cpu_time_is_not_wrong_by_a_factor_of_two(
    name, params, ratings, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    path, shape, sampler = ratings
    runner = Runner(Workload("w", "ratings", name, params), shape, sampler, tmp_path, predict)
    by_users = algorithms.find(name).sampled_side(params) == "users"
    sample = runner.draw(SampleSpec(0.5) if by_users else SampleSpec(1, 0.5))

    def ratio():
        trial = runner.run_worker(sample, Mode.SLICES, {"seconds": 0.3}, 240)
        predicted = runner.foresee([trial]).phases[-1].of(CPU).expected
        return predicted / timed_retrain(path, name, params)["fit_cpu_seconds"]

    # Other tests run beside this one, and may spoil a timing.
    assert any(1 / 1.5 < ratio() < 1.5 for _ in range(3))


@pytest.mark.parametrize("algorithm", EVERY, ids=lambda each: each.name)
def test_the_defaults_pass_and_a_misspelling_does_not(algorithm):
    algorithms.check(algorithm.name, changed({}, algorithm.settings({})))
    with pytest.raises(WhiteboxError, match="n_factros"):
        algorithms.check(algorithm.name, {"n_factros": 5})


@pytest.mark.parametrize("name", algorithms.of_family("surprise"))
def test_the_options_are_surprises_own(name):
    signature = inspect.signature(getattr(surprise, name)).parameters.values()
    theirs = {each.name: each.default for each in signature if each.default not in ({}, each.empty)}
    options = algorithms.find(f"surprise.{name}").options
    assert {name: each.default for name, each in options.items() if "." not in name} == theirs


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("SVD", {}, "did you mean surprise.SVD"),
        ("surprise.KNNBasic", {"sim_options": {"userbased": False}}, "sim_options.user_based"),
        ("surprise.KNNBasic", {"sim_options": {"user_based": "false"}}, "true or false"),
        ("surprise.KNNBasic", {"sim_options": {"name": "jaccard"}}, "one of msd"),
        ("surprise.SVD", {"n_epochs": 2.5}, "whole number"),
        ("surprise.SVD", {"n_epochs": None}, "whole number"),
        ("surprise.SlopeOne", {"k": 5}, "takes none"),
        ("surprise.SVD", {"n_jobs": 3}, "as command:"),
        ("surprise.SVD", {"param_grid": {"n_factors": [5, 10]}}, "as command:"),
        ("surprise.SVD", {"n_factors": [5, 10]}, "as command:"),
        ("implicit.BayesianPersonalizedRanking", {"use_gpu": True}, "use_gpu=false or .*command:"),
    ],
)
def test_errors_say_how_to_mend_it(name, params, message):
    with pytest.raises(WhiteboxError, match=message):
        algorithms.check(name, params)
