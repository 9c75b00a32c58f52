"""The default model, on trials made up from a known law."""

from dataclasses import replace

import pytest

from tests.support.retrains import grown
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.speeds import Load, Speeds
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Measure, Trial
from whitebox_daemon.values.workload import Workload

SAMPLE = Shape(1000, 1000, 100_000, 2e7, 2e7, largest_user_id=1000, largest_item_id=1000)
SVD = Workload("svd", "ratings", "surprise.SVD", {"n_factors": 11, "n_epochs": 100})
LOADED_BYTES = 140_000_000
SPEEDS = Speeds(
    1e-10, 2e-6, 0.0, 4e-8, ((1 << 20, 1e-7), (140 << 20, 1e-7), (200 << 20, 2e-7), (1 << 40, 2e-7))
)
"""A read at a random place takes 100 ns in the sample, and 200 ns in a hundred times that."""


def took(name, units, seconds, **fields):
    return Measure(name, units, seconds, seconds, **fields)


def evidence(*more, table=SAMPLE, speeds=None, load=None):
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
    return Evidence(Scope(), table, (replace(trial, load=load),), params=SVD.params, speeds=speeds)


def walks(seconds):
    """With no cache misses, a step takes 100 ns."""
    return took("by_user", 1, seconds), took("cached_walk", 1, 1e-7)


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


@pytest.mark.parametrize(("walk_seconds", "dearer"), [(4e-7, 1.75), (1.05e-7, 1)])
def test_only_waits_for_random_reads_grow_with_the_machines_latency(walk_seconds, dearer):
    cost = predict(SVD, grown(SAMPLE, 100), evidence(*walks(walk_seconds), speeds=SPEEDS))
    assert cost.phases[2].of(TIME).expected == pytest.approx(dearer * 1010 + 1000, rel=0.005)


def test_every_byte_that_the_peak_grows_by_is_charged_as_cold():
    def cost(cold):
        speeds = replace(SPEEDS, cold_byte_seconds=cold)
        return predict(SVD, grown(SAMPLE, 10), evidence(speeds=speeds))

    warm, cold, unknown = (cost(each).of(TIME) for each in (0.0, 1e-8, None))
    added_bytes = cost(0.0).of(MEMORY).expected - 100e6
    assert cold.expected - warm.expected == pytest.approx(1e-8 * added_bytes)
    assert unknown.expected == warm.expected and unknown.high > warm.high + 1e-9 * added_bytes


def test_contention_for_memory_lowers_the_expected_time_but_not_the_upper_bound():
    calm, busy = (
        predict(SVD, SAMPLE, evidence(*walks(4e-7), speeds=SPEEDS, load=load))
        for load in (None, Load(1.0, memory_factor=2))
    )
    assert 0.55 < busy.of(TIME).expected / calm.of(TIME).expected < 0.7
    assert busy.of(TIME).high == pytest.approx(calm.of(TIME).high, rel=0.02)
    assert "other load" in busy.reason and "other load" not in calm.reason


def test_threads_that_waited_for_each_other_beside_other_load_widen_the_lower_bound():
    def time(cpu_seconds):
        tried = evidence(load=Load(1.0))
        (trial,) = tried.trials
        starved = {"wall_seconds": 0.2, "cpu_seconds": cpu_seconds, "waited_seconds": 0.1}
        measures = (replace(m, **starved) if m.name == "visits" else m for m in trial.measures)
        trials = (replace(trial, measures=tuple(measures)),)
        return predict(SVD, SAMPLE, replace(tried, trials=trials)).of(TIME)

    alone, threaded = time(0.1), time(0.2)
    assert threaded.low < 0.85 * alone.low
    assert threaded.high == pytest.approx(alone.high, rel=0.02)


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
        return predict(SVD, SAMPLE, evidence(*walks(seconds), speeds=SPEEDS)).of(TIME)

    assert walked(1e-6).expected == pytest.approx(walked(1e-7).expected)
    assert width(walked(1e-6)) > 1.1 * width(walked(1e-7))
