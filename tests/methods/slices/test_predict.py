"""The default model, on trials made up from a known law."""

from dataclasses import replace

import pytest

from tests.support.retrains import grown
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Measure, Trial
from whitebox_daemon.values.workload import Workload

SAMPLE = Shape(1000, 1000, 100_000, 2e7, 2e7, largest_user_id=1000, largest_item_id=1000)
SVD = Workload("svd", "ratings", "surprise.SVD", {"n_factors": 11, "n_epochs": 100})
LOADED_BYTES = 140_000_000


def took(name, units, seconds, **fields):
    return Measure(name, units, seconds, seconds, **fields)


def evidence(*more, table=SAMPLE):
    """An epoch takes 0.1 s for the visits and 0.01 s for each further factor."""
    ratings = SAMPLE.ratings
    measures = (
        took("start", 1, 0.4, kept_bytes=100e6),
        *(took(name, ratings, 0.1) for name in ("read", "index", "release", "setup_ratings")),
        took("loaded", ratings, 0, kept_bytes=350 * ratings, peak_bytes=LOADED_BYTES),
        *(took(name, 1, 0) for name in ("setup_entities", "epoch_entities")),
        took("visits", ratings, 0.1),
        took("arithmetic", 10 * ratings, 0.1),
        took("exit", 1, 0.1),
        *more,
    )
    trial = Trial(SAMPLE, "done", {TIME: 2, CPU: 2, MEMORY: LOADED_BYTES}, measures=measures)
    return Evidence(Scope(), table, (trial,), params=SVD.params)


def width(estimate):
    return (estimate.high - estimate.low) / estimate.expected


def test_the_law_is_recovered_by_phase():
    cost = predict(SVD, grown(SAMPLE, 10), evidence())
    phases = {phase.name: phase.of(TIME).expected for phase in cost.phases}
    assert phases == pytest.approx({"start": 0.5, "load": 3, "fit": 201})
    assert cost.of(TIME).expected == pytest.approx(204.5)
    assert "100 epochs of 11 factors" in cost.reason
    loaded = cost.phases[1].of(MEMORY).expected
    assert loaded == pytest.approx(LOADED_BYTES + 350 * 900_000, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        ({"params": {"n_factors": 11, "n_epochs": 50}}, 10.9),
        ({"params": {"n_factors": 1, "n_epochs": 100}}, 10.9),
        ({"params": {**SVD.params, "lr_all": 0.1}}, 20.9),
        ({"fits": 3}, 61.1),
    ],
)
def test_terms_follow_the_parameters(changes, seconds):
    cost = predict(replace(SVD, **changes), SAMPLE, evidence())
    assert cost.of(TIME).expected == pytest.approx(seconds)


def test_intervals_widen_with_the_distance():
    costs = [predict(SVD, grown(SAMPLE, factor), evidence()) for factor in (1, 10, 100)]
    times = [width(cost.of(TIME)) for cost in costs]
    assert times[0] < times[1] < times[2]
    assert width(costs[1].of(MEMORY)) < width(costs[2].of(MEMORY))
    other = predict(replace(SVD, params={"n_factors": 200, "n_epochs": 100}), SAMPLE, evidence())
    assert width(other.of(TIME)) > times[0]


def test_a_walk_that_slows_at_full_size_slows_the_visits():
    table = grown(SAMPLE, 10)
    walks = took("by_user", 1, 1.0), took("by_user_stretched", 1, 1.5)
    cost = predict(SVD, table, evidence(*walks, table=table))
    assert cost.phases[2].of(TIME).expected == pytest.approx(1.5 * 101 + 100)


def test_a_disturbed_repeat_is_dropped_and_waiting_is_not_counted():
    calm = predict(SVD, SAMPLE, evidence())
    slow = took("visits", SAMPLE.ratings, 0.9)
    queued = Measure("visits", SAMPLE.ratings, 1.1, 0.1, waited_seconds=1.0)
    cost = predict(SVD, SAMPLE, evidence(slow, queued))
    assert cost.of(TIME).expected == pytest.approx(calm.of(TIME).expected)
    assert cost.of(TIME).high > calm.of(TIME).high
    assert "other load" in cost.reason


def then_stopped(trial, **fields):
    return replace(evidence(**fields), trials=(*evidence().trials, trial))


def test_the_pilot_counts_beside_a_killed_trial_which_is_a_lower_bound():
    killed = Trial(
        SAMPLE,
        "out_of_memory",
        {TIME: 1, CPU: 1, MEMORY: 900_000_000},
        error="it passed its memory cap",
    )
    cost = predict(SVD, SAMPLE, then_stopped(killed))
    assert cost.of(TIME) == predict(SVD, SAMPLE, evidence()).of(TIME)
    assert cost.at_least(MEMORY) == cost.of(MEMORY).low == 900_000_000
    assert cost.unsafe
    assert "memory cap" in cost.reason


def test_a_trial_that_a_budget_cut_short_leaves_the_pilots_forecast():
    stopped = Trial(
        SAMPLE, "timed_out", {TIME: 1, CPU: 1, MEMORY: 10**8}, error="it was still running after 1s"
    )
    cost, alone = predict(SVD, SAMPLE, then_stopped(stopped)), predict(SVD, SAMPLE, evidence())
    assert (cost.of(TIME), cost.of(MEMORY)) == (alone.of(TIME), alone.of(MEMORY))
    assert not cost.unsafe


def test_a_whole_fit_that_never_ended_is_a_lower_bound_on_time():
    fit = Measure("unfinished_fit", 1, 500, waited_seconds=100)
    stopped = Trial(
        SAMPLE,
        "timed_out",
        {TIME: 501, CPU: 401, MEMORY: 10**8},
        measures=(fit,),
        error="it was still running",
    )
    cost = predict(SVD, SAMPLE, then_stopped(stopped))
    assert cost.at_least(TIME) == cost.of(TIME).low == 400
    assert cost.unsafe


def test_ids_that_turn_to_text_need_new_trials_but_cost_no_less():
    before = predict(SVD, SAMPLE, evidence())
    cost = predict(SVD, replace(SAMPLE, largest_user_id=None), evidence())
    assert cost.of(MEMORY) is None
    assert "ids" in cost.reason
    assert cost.at_least(TIME) == before.of(TIME).low
    assert cost.at_least(MEMORY) == before.of(MEMORY).low


def test_ids_that_turn_to_numbers_keep_the_bounds_that_are_not_of_loading():
    tried = evidence(table=replace(SAMPLE, largest_user_id=None))
    cost = predict(SVD, SAMPLE, tried)
    assert 15 < cost.at_least(TIME) < 20.6
    assert 90e6 < cost.at_least(MEMORY) < 110e6


@pytest.mark.parametrize(
    ("algorithm", "params", "items", "ratings", "is_past"),
    [
        ("implicit.CosineRecommender", {"K": 19_523}, 220_000, 10**6, True),
        ("implicit.BM25Recommender", {"K": 2**11}, 2**20, 10**7, True),
        ("implicit.BM25Recommender", {"K": 2**11}, 2**20 - 1, 10**7, False),
        ("implicit.TFIDFRecommender", {}, 1000, 2**31, True),
        ("lightfm.LightFM", {}, 1000, 3 * 10**9, True),
        ("lightfm.LightFM", {}, 1000, 2**31 - 1, False),
        ("topn.ItemKNN", {}, 1000, 2**31, True),
        ("topn.SLIM", {}, 1000, 2**31, True),
        ("implicit.AlternatingLeastSquares", {}, 1000, 3 * 10**9, False),
    ],
)
def test_a_librarys_own_limit_is_named(algorithm, params, items, ratings, is_past):
    table = replace(SAMPLE, items=items, ratings=ratings)
    cost = predict(Workload("w", "ratings", algorithm, params), table, None)
    assert ("32-bit" in cost.reason) == bool(cost.library_limit) == is_past


def test_the_allocation_is_known_before_any_trial():
    workload = Workload("knn", "ratings", "surprise.KNNBasic", quota={MEMORY: 2**30})
    cost = predict(workload, replace(SAMPLE, users=150_000), None)
    assert cost.at_least(MEMORY) == 3 * 8 * 150_000**2
    assert "503 GiB" in cost.reason


def test_work_that_waits_for_memory_has_wider_bounds():
    def walked(seconds):
        walks = (took(name, 1, seconds) for name in ("by_user", "by_user_stretched"))
        return predict(SVD, SAMPLE, evidence(*walks, took("cached_walk", 1, 1.0))).of(TIME)

    assert walked(10).expected == pytest.approx(walked(1).expected)
    assert width(walked(10)) > 1.1 * width(walked(1))
