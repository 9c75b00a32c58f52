from dataclasses import replace

import pytest

from tests.support.retrains import grown, long_svd
from whitebox_daemon.values.resources import MEMORY, TIME


@pytest.fixture
def svd():
    """Under a quota of twice what the model says."""
    svd = long_svd()
    cost = svd.forecast().cost
    quota = {TIME: 2 * cost.of(TIME).expected, MEMORY: round(2 * cost.of(MEMORY).expected)}
    return replace(svd, workload=replace(svd.workload, quota=quota))


def kill(svd, outcome, time=0.1, memory=0.5, days_ago=10):
    return svd.run(days_ago, time, memory, outcome=outcome, quota=svd.workload.quota)


KILLS = [
    ("out_of_memory", 0.1, 1.97, "over"),
    ("out_of_memory", None, None, "over"),
    ("out_of_memory", 0.1, 1.2, "at_risk"),
    ("timed_out", 2.0, 0.5, "over"),
    ("timed_out", 1.2, 0.5, "at_risk"),
    ("killed", 1.99, 0.5, "over"),
    ("killed", 0.1, 1.97, "over"),
    ("killed", 0.1, 1.2, "at_risk"),
    ("killed", None, None, "at_risk"),
]


@pytest.mark.parametrize(("outcome", "time", "memory", "verdict"), KILLS)
def test_after_a_kill_that_quota_does_not_fit_on_as_much_data(svd, outcome, time, memory, verdict):
    run = kill(svd, outcome, time, memory)
    assert svd.forecast().verdict == "fits"
    result = svd.forecast(run)
    assert result.verdict == verdict
    assert "the retrain of 2025-06-0" in result.reason
    for factor in (0.98, 1.3):
        assert svd.forecast(run, shape=grown(svd.shape, factor)).verdict in ("at_risk", "over")
    assert svd.forecast(run, svd.run(1)).verdict == ("at_risk" if verdict == "over" else "fits")
    assert svd.forecast(run, svd.run(1, 0.01, 0.01)).verdict == verdict


@pytest.mark.parametrize("outcome", ["out_of_memory", "timed_out", "killed"])
def test_a_kill_far_under_the_quota_is_not_blamed_on_it(svd, outcome):
    assert svd.forecast(kill(svd, outcome, time=0.1, memory=0.5)).verdict == "fits"


@pytest.mark.parametrize(("outcome", "time", "memory"), [each[:3] for each in KILLS])
def test_the_limit_advised_after_a_kill_is_higher_and_clears_it(svd, outcome, time, memory):
    run, before = kill(svd, outcome, time, memory), svd.workload.quota
    (limit,) = (remedy for remedy in svd.forecast(run).remedies if remedy.kind == "limit")
    rises = (
        limit.quota.get(TIME) / before[TIME],
        limit.quota.get(MEMORY) / before[MEMORY],
    )
    assert max(rises) >= 1.25
    assert svd.forecast(run, quota=limit.quota).verdict == "fits"


def test_a_kill_at_the_limit_is_not_cleared_by_finishing(svd):
    finished = [svd.run(day) for day in range(1, 10)]
    answered = svd.forecast(kill(svd, "out_of_memory", memory=1.97), *finished)
    assert answered.verdict == "at_risk"
    assert answered.cost == svd.forecast(*finished).cost


def test_earlier_successes_do_not_outvote_a_kill(svd):
    earlier = [svd.run(day) for day in range(11, 19)]
    assert svd.forecast(*earlier, kill(svd, "timed_out", time=2)).verdict == "over"


def test_crashes_do_not_push_a_kill_out(svd):
    crashes = [kill(svd, "failed", days_ago=hour / 24) for hour in range(20)]
    assert svd.forecast(kill(svd, "timed_out", time=2), *crashes).verdict == "over"


def test_a_kill_counts_when_the_trials_failed(svd):
    failed = replace(svd.evidence, error="The trial failed.")
    assert svd.forecast(kill(svd, "out_of_memory", memory=1.97), evidence=failed).verdict == "over"


def test_a_time_out_still_bounds_dearer_parameters(svd):
    assert svd.forecast(params={"n_epochs": 5500}).verdict == "fits"
    assert svd.forecast(kill(svd, "timed_out", time=2), params={"n_epochs": 5500}).verdict == "over"


def test_a_smaller_table_that_finished_fits_while_the_large_one_stays_over(svd):
    small = grown(svd.shape, 0.8)
    runs = kill(svd, "timed_out", time=2), svd.run(1, shape=small)
    assert svd.forecast(*runs, shape=small).verdict == "fits"
    assert svd.forecast(*runs).verdict == "over"


def test_a_crash_is_only_a_lower_bound(svd):
    early = svd.forecast(kill(svd, "failed"))
    assert (early.verdict, early.reason) == ("fits", svd.forecast().reason)
    assert early.cost.of(TIME) == svd.forecast().cost.of(TIME)
    late = kill(svd, "failed", time=1.5)
    assert svd.forecast(late).cost.of(TIME).low >= late.used.get(TIME)
