from tests.support.retrains import MIB, try_out
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import TrialLimits, Workload


def test_four_samples_of_users_and_items_are_each_trained_repeatedly(tmp_path):
    limits = TrialLimits(budget_seconds=200, upper_share=0.8, accuracy_threshold=1e6)
    workload = Workload("svd", "ratings", "surprise.SVD", model="paper-bayes", trials=limits)
    tried = try_out(tmp_path, generate_ratings(1000, 800, 30_000, skew=0.2), workload)
    trials = tried.evidence.trials
    for trial, share in zip(trials, (0.2, 0.4, 0.6, 0.8), strict=True):
        assert abs(trial.shape.users / 1000 - share) < 0.06
        assert abs(trial.shape.items / 800 - share) < 0.06
    # One run to discard, and the two that the loosest threshold needs.
    assert [len(trial.measured("fit")) for trial in trials] == [3] * 4
    cost = tried.forecast().cost
    assert cost.of(TIME).low <= cost.of(TIME).expected <= cost.of(TIME).high
    assert 0.9 < cost.of(MEMORY).expected / trials[-1].peak_bytes < 1.3


def test_the_upper_sample_shrinks_to_fit_the_memory_cap(tmp_path):
    limits = TrialLimits(accuracy_threshold=1e6)
    quota = {MEMORY: 300 * MIB}
    workload = Workload(
        "knn", "t", "surprise.KNNBasic", quota=quota, model="paper-lr", trials=limits
    )
    tried = try_out(tmp_path, generate_ratings(20_000, 300, 100_000, skew=0.2), workload)
    assert [trial.outcome for trial in tried.evidence.trials] == ["done"] * 4
    assert tried.evidence.trials[-1].shape.users < 0.2 * 20_000
    assert tried.forecast().verdict == "over"


def test_a_budget_too_short_for_one_run_ends_the_round_with_a_reason(tmp_path):
    limits = TrialLimits(budget_seconds=1)
    params = {"n_epochs": 10**8}
    workload = Workload("svd", "t", "surprise.SVD", params, model="paper-lr", trials=limits)
    tried = try_out(tmp_path, generate_ratings(500, 400, 20_000), workload)
    assert [trial.outcome for trial in tried.evidence.trials] in ([], ["timed_out"])
    assert tried.forecast().verdict == "unknown"
