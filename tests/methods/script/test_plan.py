"""The planner and the forecast together, on known laws in simulated time."""

import dataclasses
import statistics

import pytest

from tests.support.scripts import GIB, MIB, sampled, simulated_round
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import Script, TrialLimits, Workload

START_SECONDS, START_BYTES = 0.4, 80 * MIB
LAWS = {
    "the number of ratings": lambda shape: shape.ratings,
    "users squared": lambda shape: shape.users**2,
    "items squared": lambda shape: shape.items**2,
    "users x items": lambda shape: shape.users * shape.items,
    "the pairs of items that a user has rated": lambda shape: shape.user_degree_squares,
    "the largest user id x the largest item id": lambda shape: (
        shape.largest_user_id * shape.largest_item_id
    ),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    generate_ratings(12_000, 6000, 300_000, seed=7).to_csv(folder / "ratings.csv", index=False)
    with sampled(folder / "ratings.csv", folder / "samples") as opened:
        yield opened


def costs(table, law, seconds, size_bytes):
    whole = LAWS[law](table[0])
    return (
        lambda shape: START_SECONDS + seconds * LAWS[law](shape) / whole,
        lambda shape: START_BYTES + 40 * shape.ratings + size_bytes * LAWS[law](shape) / whole,
    )


@pytest.mark.parametrize("law", list(LAWS)[:5])
def test_a_law_is_found_and_forecast_for_under_a_fifth_of_the_retrain(table, law):
    seconds, peak = costs(table, law, 90, 2 * GIB)
    rounds = [simulated_round(*table, seconds, peak, seed=seed) for seed in range(3)]
    for _, cost in rounds:
        assert f"memory follows {law}" in cost.reason
        assert cost.of(MEMORY).expected == pytest.approx(peak(table[0]), rel=0.10)
        assert cost.of(TIME).expected == pytest.approx(seconds(table[0]), rel=0.25)
        assert peak(table[0]) < cost.of(MEMORY).high < 1.5 * peak(table[0])
        assert cost.of(TIME).low < seconds(table[0]) < cost.of(TIME).high
    assert statistics.mean(evidence.spent_seconds for evidence, _ in rounds) < 90 / 5


@pytest.mark.parametrize("law", list(LAWS)[:5])
def test_no_trial_is_planned_above_the_cap(table, law):
    seconds, peak = costs(table, law, 3000, 60 * GIB)
    limits = TrialLimits(memory_cap_bytes=2 * GIB)
    evidence, cost = simulated_round(*table, seconds, peak, trials=limits)
    assert {trial.outcome for trial in evidence.trials} == {"done"}
    assert cost.of(MEMORY).expected == pytest.approx(peak(table[0]), rel=0.10)


@pytest.mark.parametrize("budget", [1, 3, 6, 20])
@pytest.mark.parametrize("law", list(LAWS)[:4])
def test_a_small_budget_is_kept_and_never_gives_a_false_fits(table, law, budget):
    seconds, peak = costs(table, law, 600, 2 * GIB)
    limits = TrialLimits(budget_seconds=budget)
    evidence, cost = simulated_round(*table, seconds, peak, trials=limits, seed=budget)
    assert evidence.spent_seconds <= budget + 0.1
    assert judge(cost, {TIME: 0.9 * seconds(table[0])}) != "fits"
    assert judge(cost, {MEMORY: int(0.98 * peak(table[0]))}) != "fits"


def test_a_matrix_by_raw_ids_that_passes_the_cap_is_forecast_from_the_low_ids(table):
    law = "the largest user id x the largest item id"
    seconds, peak = costs(table, law, 100, 40 * GIB)
    evidence, cost = simulated_round(*table, seconds, peak)
    assert [trial.outcome for trial in evidence.trials].count("out_of_memory") == 1
    assert f"memory follows {law}" in cost.reason
    assert cost.of(MEMORY).expected == pytest.approx(peak(table[0]), rel=0.10)


def test_a_kill_that_no_law_foresees_is_only_a_lower_bound(table):
    seconds, peak = costs(table, "the number of ratings", 90, 300 * MIB)
    _, cost = simulated_round(
        *table, seconds, lambda shape: 99 * GIB if shape.ratings > 12_000 else peak(shape)
    )
    assert cost.at_least(MEMORY) > 8 * GIB
    assert judge(cost, {MEMORY: 8 * GIB}) == "over"
    assert judge(cost, {MEMORY: 16 * GIB}) != "fits"


def test_a_script_that_costs_the_same_on_any_sample_is_unknown_until_it_has_run_whole(table):
    evidence, cost = simulated_round(*table, lambda shape: 2, lambda shape: GIB, noise=0.01)
    assert cost.of(MEMORY).expected == pytest.approx(GIB, rel=0.01)
    samples = tuple(each for each in evidence.trials if each.shape.ratings < table[0].ratings)
    workload = Workload("own", "ratings", script=Script(("train", "{ratings}")))
    cost = predict(workload, table[0], dataclasses.replace(evidence, trials=samples))
    assert "may ignore its sample" in cost.reason
    assert judge(cost, {TIME: 60, MEMORY: 4 * GIB}) == "unknown"
