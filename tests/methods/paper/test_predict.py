from dataclasses import replace

import pytest

from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.paper.equations import complexity
from whitebox_daemon.methods.paper.predict import as_published
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Measure, Trial
from whitebox_daemon.values.workload import Workload

MIB = 2**20
TABLE = Shape(6000, 4000, 1_000_000, 4e8, 8e8)
KNN = Workload("knn", "ratings", "surprise.KNNBasic", model="paper-lr")


def lawful_trial(share, runs=3):
    """Costs that follow the paper's equations for k-NN, after a first run ten times too slow."""
    users, ratings = round(6000 * share), round(1e6 * share**2)
    fit, load = 1e-7 * (ratings**2 / users + users**2), 2e-6 * ratings
    loaded = 100 * MIB + 300 * ratings
    peak = loaded + 24 * users**2
    fits = [10 * fit] + [fit] * (runs - 1) if runs > 1 else [fit]
    measures = (
        Measure("start", 1, 0.5, 0.4, kept_bytes=100 * MIB, peak_bytes=100 * MIB),
        Measure("read", ratings, load, load, peak_bytes=loaded),
        Measure("loaded", ratings, kept_bytes=300 * ratings, peak_bytes=loaded),
        # Each further fit leaks, as SVDpp's do.
        *(Measure("fit", 1, s, 2 * s, peak_bytes=peak * (n + 1)) for n, s in enumerate(fits)),
        *(Measure(name, ratings) for name in ("index", "release", "exit")),
    )
    shape = Shape(users, round(4000 * share), ratings, 4e8 * share**3, 8e8 * share**3)
    return Trial(shape, "done", {TIME: 0, CPU: 0, MEMORY: peak * runs}, measures=measures)


def evidence(*trials):
    return Evidence(Scope(), TABLE, trials or tuple(map(lawful_trial, (0.1, 0.2, 0.3, 0.4))))


FIT_SECONDS = 1e-7 * (1e12 / 6000 + 6000**2)


@pytest.mark.parametrize("model", ["paper-lr", "paper-bayes"])
def test_recovers_the_law_without_the_first_time_or_the_later_peaks(model):
    cost = predict(replace(KNN, model=model), TABLE, evidence())
    assert [phase.of(TIME).expected for phase in cost.phases] == pytest.approx(
        [0.5, 2, FIT_SECONDS]
    )
    assert cost.of(TIME).expected == pytest.approx(2.5 + FIT_SECONDS)
    assert cost.of(CPU).expected == pytest.approx(2.4 + 2 * FIT_SECONDS)
    assert cost.of(MEMORY).expected == pytest.approx(100 * MIB + 300e6 + 24 * 6000**2)
    assert cost.reason.startswith("Fitting")


def test_a_lone_run_is_kept_and_a_killed_trial_is_not():
    killed = replace(lawful_trial(0.4, runs=1), outcome="timed_out", shape=TABLE)
    trials = [lawful_trial(share, runs=1) for share in (0.1, 0.2, 0.3)]
    cost = predict(KNN, TABLE, evidence(*trials, killed))
    assert cost.of(TIME).expected == pytest.approx(2.5 + FIT_SECONDS)


def test_several_fits_multiply_only_the_fit():
    cost = predict(replace(KNN, fits=10), TABLE, evidence())
    assert cost.of(TIME).expected == pytest.approx(2.5 + 10 * FIT_SECONDS)


def test_scatter_gives_both_models_one_centre_and_their_own_intervals():
    trials = list(evidence().trials)
    trials[1] = replace(lawful_trial(0.25), shape=trials[1].shape)
    lr, bayes = (
        as_published(replace(KNN, model=model), TABLE, evidence(*trials)).of(TIME)
        for model in ("paper-lr", "paper-bayes")
    )
    assert lr.expected == pytest.approx(bayes.expected)
    assert 0 <= lr.low < bayes.low < bayes.expected < bayes.high < lr.high


@pytest.mark.parametrize("model", ["paper-lr", "paper-bayes"])
def test_a_line_that_misses_the_real_cost_does_not_give_fits(model):
    """Pairs grow faster than the paper's equation says, and a process is never exactly its line."""

    def with_pairs(trial):
        seconds = 1e-7 * trial.shape.item_degree_squares
        slow = (replace(m, wall_seconds=seconds) if m.name == "fit" else m for m in trial.measures)
        return replace(trial, measures=tuple(slow))

    real_seconds, real_bytes = 2.5 + 80, 1.005 * (100 * MIB + 300e6 + 24 * 6000**2)
    cost = predict(replace(KNN, model=model), TABLE, evidence(*map(with_pairs, evidence().trials)))
    assert cost.of(TIME).expected < real_seconds <= cost.of(TIME).high < 3 * real_seconds
    assert cost.of(MEMORY).expected < real_bytes <= cost.of(MEMORY).high < 1.1 * real_bytes


@pytest.mark.parametrize("shares", [(0.1, 0.2), (0.2, 0.2, 0.2)])
def test_too_few_sizes_give_no_forecast_but_the_allocation_can_still_be_over(shares):
    cost = predict(KNN, TABLE, evidence(*map(lawful_trial, shares)))
    assert cost.of(TIME) is None
    assert "3 samples of different sizes" in cost.reason
    assert judge(cost, {MEMORY: 500 * MIB}) == "over"


def test_other_parameters_are_not_guessed_at():
    cost = predict(replace(KNN, params={"sim_options": {"name": "pearson"}}), TABLE, evidence())
    assert cost.of(TIME) is None
    assert "parameters" in cost.reason


@pytest.mark.parametrize(
    ("name", "params", "time", "space"),
    [
        ("NormalPredictor", {}, 60, 60),
        ("BaselineOnly", {}, 500, 30),
        ("KNNBasic", {}, 460, 100),
        ("KNNBasic", {"sim_options": {"user_based": False}}, 580, 400),
        ("KNNWithMeans", {}, 520, 100),
        ("KNNBaseline", {}, 520, 100),
        ("NMF", {}, 90, 30),
        ("SVD", {}, 60, 30),
        ("SlopeOne", {}, 820, 400),
        ("CoClustering", {}, 90, 230),
    ],
)
def test_the_equations_for_10_users_20_items_and_60_ratings(name, params, time, space):
    assert complexity(f"surprise.{name}", params, Shape(10, 20, 60, 0, 0)) == (time, space)
