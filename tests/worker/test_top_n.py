"""What is particular to the top-N families. test_every_algorithm.py holds what all share."""

import tracemalloc
import types
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from tests.support.retrains import calmed, grown, try_out
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

ALS = "implicit.AlternatingLeastSquares"
BPR = "implicit.BayesianPersonalizedRanking"
LIGHTFM = "lightfm.LightFM"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "counts", [(2_000, 300, 150_000), (20_000, 300, 40_000), (4_000, 8_000, 40_000)]
)
@pytest.mark.parametrize(
    ("name", "params"),
    [
        (ALS, {"factors": 16, "iterations": 1, "num_threads": 1}),
        (ALS, {"factors": 16, "iterations": 1, "num_threads": 1, "alpha": 4, "dtype": "float64"}),
        (BPR, {"factors": 16, "iterations": 1, "num_threads": 1}),
        ("implicit.BM25Recommender", {"num_threads": 1}),
        ("implicit.ItemItemRecommender", {"num_threads": 1}),
        (LIGHTFM, {"loss": "warp"}),
        (LIGHTFM, {}),
        ("topn.ItemKNN", {"threads": 1}),
        ("topn.ItemKNN", {"threads": 1, "method": "approx"}),
    ],
)
def test_what_fit_holds_is_what_the_library_allocates(name, params, counts):
    frame = generate_ratings(*counts, skew=0.3)
    codes = (frame["user"] - 1, frame["item"] - 1)
    matrix = sparse.csr_matrix((frame["rating"], codes), dtype=np.float32)
    algorithm = algorithms.find(name)
    algorithm.fit(params, types.SimpleNamespace(matrix=matrix[:20]))
    tracemalloc.start()
    algorithm.fit(params, types.SimpleNamespace(matrix=matrix))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    held = algorithm.held(params, Shape(*counts, 0, 0))
    assert 0.9 < sum(each.size_bytes for each in held) / peak < 1.35


@pytest.mark.parametrize("name", ["item_features", "user_features", "sample_weight"])
def test_lightfm_323_side_features_point_to_command(name):
    with pytest.raises(WhiteboxError, match=f"{name} .* command:"):
        algorithms.check(LIGHTFM, {name: "features.npz"})


def test_a_gpu_is_refused():
    with pytest.raises(WhiteboxError, match="GPU"):
        algorithms.check(ALS, {"use_gpu": True})


@pytest.fixture(scope="module")
def warp(tmp_path_factory):
    params = {"loss": "warp", "epochs": 2000, "max_sampled": 100, "random_state": 0}
    workload = Workload("warp", "ratings", LIGHTFM, params)
    frame = generate_ratings(300, 1_000, 6_000)
    return calmed(try_out(tmp_path_factory.mktemp("warp"), frame, workload))


def fit_seconds(tried, **changes):
    cost = predict(replace(tried.workload, **changes), tried.shape, tried.evidence)
    return cost.phases[-1].of(TIME).expected


def test_warps_late_epochs_have_a_cost_of_their_own(warp):
    def slower_late(measure):
        factor = 3 if measure.name.startswith("epoch_12") else 1
        return replace(measure, wall_seconds=factor * measure.wall_seconds)

    trials = [
        replace(t, measures=tuple(map(slower_late, t.measures))) for t in warp.evidence.trials
    ]
    slowed = replace(warp, evidence=replace(warp.evidence, trials=tuple(trials)))
    early = {**warp.workload.params, "epochs": 12}
    assert fit_seconds(slowed, params=early) == fit_seconds(warp, params=early)
    assert fit_seconds(slowed) == pytest.approx(3 * fit_seconds(warp), rel=0.05)


def test_lightfm_504_a_parameter_search_is_many_fits(warp):
    assert fit_seconds(warp, fits=40) == pytest.approx(40 * fit_seconds(warp), rel=0.01)
    quota = {TIME: 20 * fit_seconds(warp)}
    forecast = warp.forecast(fits=40, quota=quota)
    assert forecast.verdict == "over"
    assert 1 < next(each.most for each in forecast.remedies if each.kind == "fits") < 20
    assert any(each.params and each.params["epochs"] < 1000 for each in forecast.remedies)


def test_implicit_594_trials_run_under_the_workloads_thread_settings(tmp_path):
    seen = tmp_path / "threads"
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, sys\n"
        "@atexit.register\n"
        "def note():\n"
        "    if 'implicit' in sys.modules:\n"
        "        pools = sys.modules['threadpoolctl'].threadpool_info()\n"
        "        counts = [each['num_threads'] for each in pools]\n"
        f"        print(*counts, file=open({str(seen)!r}, 'a'))\n"
    )
    env = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": str(tmp_path)}
    workload = Workload("als", "ratings", ALS, {"factors": 8, "iterations": 100_000}, env=env)
    tried = try_out(tmp_path, generate_ratings(300, 200, 6_000), workload)
    assert set(seen.read_text().split()) == {"1"}
    assert tried.forecast().cost.of(CPU).expected > 0
    other_threads = tried.forecast(params={**workload.params, "num_threads": 7}).cost
    assert other_threads.of(TIME) is None
    assert other_threads.of(MEMORY) is not None


def test_compiling_is_not_a_retrains_cost(tmp_path):
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    workload = Workload("slim", "ratings", "topn.SLIM", env=env)
    tried = try_out(tmp_path, generate_ratings(300, 200, 6_000), workload)
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert tried.evidence.trials
    assert not any(trial.measured("compiled") for trial in tried.evidence.trials)
    wide = replace(grown(tried.shape, 100), items=65_000)
    forecast = tried.forecast(shape=wide, quota={MEMORY: 4 << 30})
    assert forecast.verdict == "over"
    assert "65,000 x 65,000 items" in forecast.reason
