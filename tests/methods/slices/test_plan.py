"""The default planner, with real trials."""

import os
import sys
from dataclasses import replace

import pandas as pd
import pytest

from tests.support.retrains import MIB, grown, try_out
from whitebox_daemon.evidence.gather import is_outgrown
from whitebox_daemon.evidence.scope import trials_scope
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import method_of
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import TrialLimits, Workload

SVD = Workload("svd", "ratings", "surprise.SVD", {"n_epochs": 10_000})
AMPLE = TrialLimits(budget_seconds=200)


def test_a_cheap_retrain_is_just_run(tmp_path):
    workload = replace(SVD, params={"n_epochs": 2}, trials=AMPLE)
    tried = try_out(tmp_path, generate_ratings(200, 100, 3000), workload)
    assert tried.evidence.trials[-1].measured("fit")
    assert tried.evidence.trials[-1].shape.ratings == 3000
    assert not is_outgrown(tried.evidence, workload, grown(tried.shape, 1.1))
    assert is_outgrown(tried.evidence, workload, grown(tried.shape, 2))
    assert is_outgrown(tried.evidence, workload, grown(tried.shape, 0.5))


def test_a_quick_retrain_that_needs_much_memory_is_not_run_whole(tmp_path):
    workload = Workload("knn", "ratings", "surprise.KNNBasic")
    tried = try_out(tmp_path, generate_ratings(10_000, 2000, 25_000, skew=0), workload)
    assert not any(trial.measured("fit") for trial in tried.evidence.trials)
    assert tried.forecast().cost.of(MEMORY).expected > 3 * 8 * 10_000**2


def test_no_trial_passes_the_cap(tmp_path):
    workload = replace(
        SVD, params={"n_factors": 2000}, trials=TrialLimits(memory_cap_bytes=250 * MIB)
    )
    tried = try_out(tmp_path, generate_ratings(30_000, 20_000, 600_000), workload)
    assert all(trial.outcome == "done" for trial in tried.evidence.trials)
    assert max(trial.peak_bytes for trial in tried.evidence.trials) <= 250 * MIB
    assert tried.forecast().cost.of(MEMORY).expected > 8 * 2000 * 50_000


def test_a_plain_verdict_stops_after_the_pilot_until_the_quota_changes(tmp_path):
    workload = replace(SVD, quota={TIME: 1})
    tried = try_out(tmp_path, generate_ratings(3000, 1000, 200_000), workload)
    assert len(tried.evidence.trials) == 1
    assert tried.forecast().verdict == "over"
    assert not is_outgrown(tried.evidence, workload, tried.shape)
    assert is_outgrown(tried.evidence, replace(workload, quota={TIME: 3600}), tried.shape)


def test_a_round_whose_trial_was_killed_asks_to_be_run_again(tmp_path):
    workload = replace(SVD, quota={MEMORY: 30 * MIB})
    tried = try_out(tmp_path, generate_ratings(200, 100, 3000), workload)
    assert tried.evidence.unfinished
    assert tried.forecast().verdict == "over"


def test_no_trial_is_run_past_the_librarys_limit(tmp_path):
    workload = Workload("knn", "ratings", "implicit.CosineRecommender", {"K": 2**25})
    tried = try_out(tmp_path, generate_ratings(200, 100, 3000), workload)
    assert tried.forecast().verdict == "over"
    assert "32-bit" in tried.forecast().reason
    assert not tried.evidence.trials


def test_trials_survive_a_flood_of_one_rating_users_with_far_larger_ids(tmp_path):
    frame = generate_ratings(500, 300, 20_000).iloc[:, :3]
    flood = pd.DataFrame({"user": range(10**12, 10**12 + 250_000), "item": 1, "rating": 3})
    workload = Workload("knn", "ratings", "surprise.KNNBasic", quota={MEMORY: 400 * MIB})
    tried = try_out(tmp_path, pd.concat([frame, flood]), workload)
    assert {trial.outcome for trial in tried.evidence.trials} == {"done"}
    assert tried.forecast().verdict == "over"


def test_a_budget_too_small_for_any_trial_is_unknown(tmp_path):
    workload = replace(SVD, quota={TIME: 3600}, trials=TrialLimits(budget_seconds=0.01))
    result = try_out(tmp_path, generate_ratings(200, 100, 3000), workload).forecast()
    assert result.verdict == "unknown"
    assert "stopped" in result.reason


def test_the_scope_follows_what_changes_the_cost():
    before = trials_scope(SVD)
    assert trials_scope(replace(SVD, name="other", quota={TIME: 5})) == before
    others = [replace(SVD, params={}), replace(SVD, env={"OMP_NUM_THREADS": "7"})]
    assert len({before, *map(trials_scope, others)}) == 3


@pytest.mark.parametrize("python", [f"{sys.executable}-missing", os.devnull, "true"])
def test_a_broken_interpreter_is_named(python):
    with pytest.raises(WhiteboxError, match=python):
        method_of(SVD).check(replace(SVD, python=python))
