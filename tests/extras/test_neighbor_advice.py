from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.extras.neighbor_advice.advice import (
    advice_for,
    advise,
    exact_seconds,
    remedy_of,
)
from whitebox_daemon.values.cost import Cost, Estimate, Phase
from whitebox_daemon.values.neighbor_study import Approximation, NeighborStudy
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

SHAPE = Shape(1_000, 500, 80_000, 1e7, 2e7)


def setting(recall, speedup, p_value=0.5, hit_rate=0.19):
    return Approximation(recall, 3, 2, recall, 1 / speedup, speedup, hit_rate, p_value)


def study_of(*approximations):
    return NeighborStudy(250, 480, 20_000, 10, 10, 5, 1.0, 0.2, approximations)


STUDY = study_of(setting(0.6, 9), setting(0.75, 4), setting(0.85, 2), setting(0.95, 0.8))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.builds(setting, st.floats(0.5, 1), st.floats(0.1, 10), st.floats(0, 1))),
    st.none() | st.floats(-5, 200),
)
def test_advice_is_never_low_recall_slower_or_significantly_worse(approximations, quota):
    advice = advise(study_of(*approximations), SHAPE, 100, quota)
    assert advice.text.endswith("Recall was measured on 20,000 of the 80,000 ratings.")
    assert advice.text.startswith("Use method=approx" if advice.choice else "Use the exact graph")
    if choice := advice.choice:
        assert choice.recall >= 0.7
        assert choice.speedup > 1
        assert choice.p_value >= 0.05


@pytest.mark.parametrize(
    ("quota", "recall", "still_over"),
    [
        (100, None, False),
        (60, 0.85, False),
        (30, 0.75, False),
        (15, 0.75, True),
        (None, 0.75, False),
    ],
)
def test_the_best_recall_that_fits_is_advised(quota, recall, still_over):
    advice = advise(STUDY, SHAPE, 100, quota)
    assert (advice.choice and advice.choice.recall) == recall
    assert ("still over the quota" in advice.text) == still_over


@pytest.mark.parametrize(
    ("study", "why"),
    [
        (study_of(setting(0.69, 9)), "no approximation reached 70% recall"),
        (study_of(setting(0.8, 0.25)), "at best 0.25x its speed"),
        (study_of(setting(0.8, 3, p_value=0.01)), "lowers the hit rate significantly"),
        (replace(STUDY, folds=2), "the budget ended"),
        (replace(STUDY, exact_seconds=1e-4), "too quick"),
        (replace(STUDY, users=10), "10 users are too few"),
    ],
)
def test_advice_for_exact_says_why(study, why):
    advice = advise(study, SHAPE, 100, None)
    assert advice.choice is None
    assert why in advice.text


def test_a_sample_that_missed_the_heaviest_users_is_scaled_by_pairs():
    assert exact_seconds(replace(STUDY, user_degree_squares=5e6), SHAPE) == 4
    assert exact_seconds(replace(STUDY, user_degree_squares=1e5), SHAPE) == 100


def test_a_workloads_graph_gets_what_loading_leaves_of_the_quota():
    cost = Cost(
        "", {TIME: Estimate(130, 120, 140)}, phases=(Phase("fit", {TIME: Estimate(95, 90, 100)}),)
    )
    evidence = Evidence(Scope(), SHAPE, (), neighbors=STUDY, params={"threads": 2})

    def advice(seconds, **params):
        workload = Workload(
            "w", "t", "topn.ItemKNN", {"threads": 2, **params}, quota={TIME: seconds}
        )
        return advice_for(workload, SHAPE, evidence, cost), workload

    assert advice(95)[0].choice.recall == 0.85
    assert advice(85)[0].choice.recall == 0.75
    assert advice(140)[0] is None
    assert advice(85, k=50)[0] is None
    assert remedy_of(*advice(85)).params == {
        "threads": 2,
        "method": "approx",
        "alpha": 3,
        "gamma": 2,
    }
    assert remedy_of(*advice(85, method="l2knng")).params == {"threads": 2, "method": "exact"}
