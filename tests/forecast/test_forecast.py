import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support.histories import DAY, NOW
from tests.support.retrains import grown, long_svd
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.workload import RetrainDue, Schedule


@pytest.fixture
def svd():
    return long_svd()


def on_day(svd, day):
    return grown(svd.shape, 1 + day / 200)


def past(svd):
    return [DatedShape(NOW + day * DAY, on_day(svd, day)) for day in range(-120, 0)]


def cost_on_day(svd, day):
    return svd.forecast(shape=on_day(svd, day)).cost


def test_each_quota_is_breached_on_the_day_that_the_cost_reaches_it(svd):
    quota = {
        TIME: cost_on_day(svd, 200).of(TIME).expected,
        MEMORY: cost_on_day(svd, 60).of(MEMORY).expected,
    }
    result = svd.forecast(shapes=past(svd), quota=quota)
    days = {b.resource: (b.expected_seconds - NOW) / DAY for b in result.breaches}
    assert days == pytest.approx({"memory": 60, "time": 200}, rel=0.02)
    for breach in result.breaches:
        assert NOW <= breach.earliest_seconds < breach.expected_seconds
        assert breach.latest_seconds is None or breach.latest_seconds > breach.expected_seconds
    assert result.projection[0].timestamp_seconds == NOW
    assert result.projection[-1].timestamp_seconds >= result.breaches[-1].expected_seconds


@pytest.mark.parametrize(("horizon_days", "warned"), [(14, False), (61, True)])
def test_the_warning_comes_a_horizon_ahead(svd, horizon_days, warned):
    quota = {TIME: cost_on_day(svd, 59).of(TIME).expected}
    result = svd.forecast(shapes=past(svd), quota=quota, horizon_seconds=horizon_days * DAY)
    assert result.breach_within_horizon is warned


def test_real_runs_bring_a_breach_forward(svd):
    quota = {TIME: cost_on_day(svd, 200).of(TIME).expected}
    (breach,) = svd.forecast(svd.run(0, time=1.8), shapes=past(svd), quota=quota).breaches
    assert breach.expected_seconds < NOW + 60 * DAY


def test_no_breach_without_growth_or_past_its_reach_or_once_over(svd):
    near, far, broken = ({TIME: cost_on_day(svd, d).of(TIME).expected} for d in (60, 5000, -60))
    flat = [replace(point, shape=svd.shape) for point in past(svd)]
    for shapes, quota in (((), near), (flat, near), (past(svd), far), (past(svd), broken)):
        assert svd.forecast(shapes=shapes, quota=quota).breaches == ()


def test_with_a_schedule_the_verdict_is_for_the_next_run(svd):
    quota = {TIME: svd.forecast().cost.of(TIME).high * 1.02}
    assert svd.forecast(shapes=past(svd), quota=quota).verdict == "fits"
    result = svd.forecast(shapes=past(svd), quota=quota, schedule=Schedule("0 8 14 12 *", "UTC"))
    assert result.next_run_seconds == NOW + 181 * DAY
    assert (result.verdict, result.shape) == ("over", svd.shape)
    then = cost_on_day(svd, 181).of(TIME)
    assert result.cost.of(TIME).expected == pytest.approx(then.expected, rel=0.01)
    assert result.cost.of(TIME).high > then.high


def test_a_minute_of_growth_is_not_carried_to_next_month(svd):
    shapes = [DatedShape(NOW - 60, grown(svd.shape, 0.9))]
    result = svd.forecast(shapes=shapes, schedule=Schedule("@monthly"))
    assert result.cost == svd.forecast().cost


def test_what_is_new_counts_from_the_last_success(svd):
    runs = svd.run(9, shape=on_day(svd, -40)), svd.run(1, outcome="failed")
    result = svd.forecast(*runs)
    assert (result.new_ratings, result.new_users, result.retrain_due) == (8000, 300, None)
    for due, why in (
        (RetrainDue(0.2), "8,000 ratings (25.0%)"),
        (RetrainDue(None, 7 * DAY), "9d old"),
    ):
        assert why in svd.forecast(*runs, retrain_due=due).retrain_due
    assert svd.forecast(*runs, retrain_due=RetrainDue(0.3, 10 * DAY)).retrain_due is None
    assert svd.forecast(runs[1], retrain_due=RetrainDue(0.01, 1)).new_ratings is None


def test_the_reason_stays_one_sentence_and_says_that_export_is_not_covered(svd):
    reason = svd.forecast(svd.run(1, 3, outcome="timed_out"), exported=True).reason
    assert "timed out" in reason and "export the table" in reason
    assert reason.endswith(".") and ". " not in reason
    assert "export the table" not in svd.forecast().reason


def test_the_size_curve_ends_at_the_table(svd):
    result = svd.forecast()
    ratings = [point.ratings for point in result.size_curve]
    assert ratings == sorted(ratings) and ratings[-1] == svd.shape.ratings
    assert result.size_curve[-1].of(MEMORY) == result.cost.of(MEMORY)


@pytest.mark.parametrize("empty", [False, True])
def test_no_trials_or_no_ratings_is_unknown(svd, empty):
    workload = replace(svd.workload, quota={TIME: 1e9}, schedule=Schedule("@weekly"))
    shape, evidence = (Shape(0, 0, 0, 0, 0), svd.evidence) if empty else (svd.shape, None)
    result = make_forecast(
        Inputs(workload, shape, evidence, shapes=past(svd), real_runs=[svd.run(1)]), NOW
    )
    assert (result.verdict, result.breaches, result.remedies) == ("unknown", (), ())


def test_forecasting_imports_nothing_heavy():
    code = "import sys, whitebox_daemon.forecast.forecast; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cronsim" in loaded
    assert {"pandas", "scipy", "pyarrow"}.isdisjoint(loaded)
