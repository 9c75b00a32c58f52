from dataclasses import replace

import pytest

from benchmarks.accuracy.cells import Cell
from benchmarks.quality import hold_out
from whitebox_daemon.extras.rmse.plan import run_trials
from whitebox_daemon.extras.rmse.predict import predict_rmse
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import TrialLimits, Workload


def round_on(folder, frame, algorithm, cap_bytes=None):
    frame.to_csv(folder / "ratings.csv", index=False)
    limits = TrialLimits(budget_seconds=200, memory_cap_bytes=cap_bytes)
    workload = Workload("w", "t", algorithm, trials=limits, predict_rmse=True)
    with open_table(TableSettings(folder / "ratings.csv")) as table:
        shape = table.scan()
        with table.sampler(folder) as sampler:
            trials = run_trials(Runner(workload, shape, sampler, folder, predict))
    return workload, Evidence(Scope(), shape, (), quality_trials=trials)


def test_samples_predict_a_real_hold_out_run_far_better_than_their_own_value(tmp_path):
    frame = generate_ratings(1500, 1500, 90_000, skew=0.5)[["user", "item", "rating"]]
    workload, evidence = round_on(tmp_path, frame, "surprise.CoClustering")
    real = hold_out(tmp_path / "ratings.csv", Cell("", "surprise.CoClustering"))
    *samples, whole = evidence.quality_trials
    assert whole.shape.ratings == 90_000
    assert predict_rmse(workload, whole.shape, evidence).expected == pytest.approx(real, rel=0.02)

    unseen = replace(evidence, quality_trials=(*samples, replace(whole, rmse=None)))
    error = abs(predict_rmse(workload, whole.shape, unseen).expected - real)
    assert error < min(0.03 * real, abs(samples[-1].rmse - real) / 2)


def test_matrices_above_the_cap_are_thinned_and_only_the_reference_sees_the_table(tmp_path):
    frame = generate_ratings(300, 8000, 40_000, skew=0.3)
    frame["item"] = "film-" + frame["item"].astype(str)
    workload, evidence = round_on(tmp_path, frame, "surprise.SlopeOne", cap_bytes=300 << 20)
    *samples, reference = evidence.quality_trials
    assert {trial.outcome for trial in evidence.quality_trials} == {"done"}
    assert samples[-1].shape.users == 300
    assert samples[-1].shape.items <= 4000
    assert (reference.shape.ratings, reference.rmse) == (40_000, None)
    assert 0.8 < predict_rmse(workload, evidence.table_shape, evidence).expected < 1.3


def test_ratings_that_are_all_alike_have_no_error(tmp_path):
    frame = generate_ratings(100, 100, 2000).assign(rating=1)
    workload, evidence = round_on(tmp_path, frame, "surprise.SVD")
    assert predict_rmse(workload, evidence.table_shape, evidence).high == 0


def test_algorithms_that_predict_no_ratings_get_no_trials(tmp_path):
    _, evidence = round_on(tmp_path, generate_ratings(100, 100, 2000), "topn.ItemKNN")
    assert evidence.quality_trials == ()
