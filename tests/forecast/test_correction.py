import random
import statistics
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import DAY, NOW
from tests.support.retrains import grown, long_svd
from whitebox_daemon.values.forecast import RunOutcome
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import DatedShape


@pytest.fixture
def svd():
    return long_svd()


def multiples(svd, *runs, resource=TIME, **options):
    """The corrected estimate, in multiples of the model's expected cost."""
    corrected = svd.forecast(*runs, **options).cost.of(resource)
    return corrected.scaled(1 / svd.forecast(**options).cost.of(resource).expected)


def nights(svd, *times):
    """Oldest first."""
    return [svd.run(len(times) - night, time) for night, time in enumerate(times)]


def test_one_run_is_followed_with_about_fifteen_percent_to_spare(svd):
    time = multiples(svd, svd.run(1, time=2))
    assert time.expected == pytest.approx(2)
    assert 2 * 1.1 < time.high < 2 * 1.2
    assert "real runs took 2.00 times the time" in svd.forecast(svd.run(1, time=2)).reason


def test_runs_that_agree_beat_the_last_one_alone(svd):
    assert multiples(svd, *nights(svd, 0.77, 0.63, 0.7, 0.65, 0.76)).expected == pytest.approx(
        0.7, rel=0.03
    )


@pytest.mark.parametrize("odd", [0.01, 10])
@pytest.mark.parametrize("before", [1, 2, 6])
def test_one_odd_run_does_not_move_the_forecast(svd, odd, before):
    time = multiples(svd, *nights(svd, *[1.1] * before, odd))
    assert time.expected == pytest.approx(1.1)
    assert time.high >= max(odd, 1.1)


def test_an_odd_run_leaves_the_bounds_after_a_while_unless_it_recurs(svd):
    assert multiples(svd, *nights(svd, 1, 10, 1, 1, 1)).high < 1.2
    assert multiples(svd, *nights(svd, 1, 3, 1, 1, 3, 1, 1, 1)).high >= 3


@pytest.mark.parametrize(
    ("night", "widest"),
    [
        (lambda rng: rng.lognormvariate(0, 0.01), 0.12),
        (lambda rng: rng.lognormvariate(0, 0.2), 1.0),
        (lambda rng: rng.uniform(1, 1.03) * (1.6 if rng.random() < 1 / 7 else 1), 0.85),
    ],
    ids=["steady", "scattered", "slow once a week"],
)
def test_the_bounds_follow_the_spread_of_the_nights(svd, night, widest):
    rng = random.Random(0)
    bounds = [multiples(svd, *nights(svd, *(night(rng) for _ in range(30)))) for _ in range(12)]
    held = [each.low <= night(rng) <= each.high for each in bounds for _ in range(50)]
    assert statistics.mean(held) >= 0.9
    assert statistics.median((each.high - each.low) / each.expected for each in bounds) < widest


def test_a_level_that_is_gone_does_not_count_as_spread(svd):
    time = multiples(svd, *nights(svd, *[2, 2.04] * 8, *[1, 1.02] * 3))
    assert 0.9 < time.low < time.high < 1.12


def test_two_runs_in_a_row_set_a_new_level(svd):
    assert multiples(svd, *nights(svd, *[1] * 8, 2, 2)).expected == pytest.approx(2)


def test_runs_that_did_no_work_cannot_make_it_fit(svd):
    quota = {TIME: svd.forecast().cost.of(TIME).expected / 2}
    for count in (1, 2, 20):
        result = svd.forecast(*nights(svd, *[0.01] * count), quota=quota)
        assert result.verdict == "over" and "set aside" in result.reason


def test_a_run_that_is_set_aside_lowers_neither_cost_and_may_raise_one(svd):
    client = [svd.run(day, time=0.7, memory=0.05) for day in (1, 2, 3)]
    assert multiples(svd, *client).expected == pytest.approx(1)
    assert multiples(svd, *client, resource=MEMORY).expected == pytest.approx(1)
    assert multiples(svd, svd.run(1, time=3, memory=0.05)).expected == pytest.approx(3)


def test_runs_far_below_the_earlier_ones_are_set_aside(svd):
    runs = [svd.run(day, memory=4 if day > 10 else 1) for day in range(1, 13)]
    assert multiples(svd, *runs, resource=MEMORY).expected == pytest.approx(4)
    mistyped = [svd.run(day, memory=400 if day == 9 else 1) for day in range(1, 10)]
    assert multiples(svd, *mistyped, resource=MEMORY).high < 1.1


def test_peaks_that_may_have_been_sampled_never_promise_less_than_the_trials(svd):
    memory = multiples(svd, *(svd.run(day, memory=0.8) for day in (1, 2, 3)), resource=MEMORY)
    assert memory.expected == pytest.approx(0.8) and memory.high == pytest.approx(1)


def test_memory_is_never_promised_below_a_recent_peak(svd):
    runs = [svd.run(5 - night, memory=memory) for night, memory in enumerate([1, 1.3, 1, 1, 1])]
    memory = multiples(svd, *runs, resource=MEMORY)
    assert memory.expected == pytest.approx(1)
    assert memory.high > 1.3


@pytest.mark.parametrize(
    ("pace", "expected", "high"), [(0.5, 1, 1), (1.05, 1, 1.05), (2, 2, 2)], ids=str
)
def test_new_trials_of_the_same_job_may_raise_a_forecast_and_never_lower_it(
    svd, pace, expected, high
):
    def paced(trial):
        measures = (replace(m, wall_seconds=pace * m.wall_seconds) for m in trial.measures)
        return replace(trial, measures=tuple(measures))

    fresh = replace(svd.evidence, trials=tuple(map(paced, svd.evidence.trials)))
    modelled = {"time": svd.forecast().cost.of(TIME)}
    runs = [replace(run, modelled=modelled) for run in nights(svd, 0.9, 0.9, 0.9)]
    before, after = (svd.forecast(*runs, evidence=e).cost for e in (svd.evidence, fresh))
    # The cost of cold memory is the machine's, and keeps its pace.
    assert after.of(TIME).expected == pytest.approx(expected * before.of(TIME).expected, rel=0.01)
    assert after.of(TIME).high == pytest.approx(high * before.of(TIME).high, rel=0.01)


def test_runs_from_before_the_job_changed_are_set_aside(svd):
    result = svd.forecast(*(svd.run(day, 3, 3, code="older") for day in (1, 2, 3)))
    assert result.cost == svd.forecast().cost and "before the job changed" in result.reason


def test_runs_on_a_much_smaller_table_count_for_less(svd):
    runs = nights(svd, 0.6, 0.6, 0.6)
    near, far = (multiples(svd, *runs, shape=grown(svd.shape, factor)) for factor in (1.02, 10))
    assert near.expected == pytest.approx(0.6, rel=0.02)
    assert near.high < 0.75 < far.expected < 1 < far.high


def test_the_first_run_after_a_jump_outweighs_those_before_it(svd):
    large = grown(svd.shape, 4)
    runs = [*(svd.run(day, time=1.4) for day in range(2, 8)), svd.run(1, time=1, shape=large)]
    assert multiples(svd, *runs, shape=large).expected == pytest.approx(1, rel=0.03)


def test_an_overhead_that_the_model_misses_is_not_shrunk_with_the_table(svd):
    large = grown(svd.shape, 50)
    runs = [svd.run(day, memory=2, shape=large) for day in (1, 2, 3)]
    overhead = runs[0].used.get(MEMORY) / 2
    assert (
        svd.forecast(*runs).cost.of(MEMORY).high
        > svd.forecast().cost.of(MEMORY).expected + overhead
    )


def test_runs_under_other_parameters_warn_but_never_reassure(svd):
    change = {"params": {"n_epochs": 2500}}
    dearer, cheaper = (
        multiples(svd, *(svd.run(day, time, **change) for day in (1, 2, 3))) for time in (2, 0.5)
    )
    assert 1.3 < dearer.expected < 1.9 < 2 < dearer.high
    assert 0.55 < cheaper.expected < 0.8
    assert cheaper.high >= multiples(svd).high


def test_a_small_miss_under_other_parameters_teaches_nothing(svd):
    assert svd.forecast(svd.run(1, 1.03, params={"n_epochs": 2500})).cost == svd.forecast().cost


def test_runs_of_another_algorithm_are_ignored(svd):
    assert (
        svd.forecast(svd.run(1, 5, 5, scope=Scope(definition="other"))).cost == svd.forecast().cost
    )


def test_a_run_with_no_shape_gets_the_one_that_the_table_had_then(svd):
    shapes, now = [DatedShape(NOW - 30 * DAY, svd.shape)], grown(svd.shape, 3)
    runs = [replace(svd.run(day), shape=None) for day in (20, 21, 22)]
    assert multiples(svd, *runs, shape=now, shapes=shapes).expected == pytest.approx(1)


def test_phases_and_cpu_time_follow_the_correction(svd):
    run = svd.run(1, time=2, memory=1.5)
    cost = svd.forecast(replace(run, used={**run.used, CPU: 3 * run.used[TIME]})).cost
    assert sum(p.of(TIME).expected for p in cost.phases) == pytest.approx(run.used.get(TIME))
    assert sum(p.of(CPU).expected for p in cost.phases) == pytest.approx(3 * run.used.get(TIME))
    assert cost.phases[-1].of(MEMORY).expected == pytest.approx(run.used.get(MEMORY))


def test_a_real_run_past_the_quota_is_over_even_when_the_trials_failed(svd):
    failed, run = replace(svd.evidence, error="The trial failed."), svd.run(1)
    for limit, verdict in ((run.used.get(TIME) / 2, "over"), (run.used.get(TIME) * 2, "unknown")):
        assert svd.forecast(run, evidence=failed, quota={TIME: limit}).verdict == verdict


figures = st.none() | st.just(0) | st.floats(1e-4, 1e4)
runs = st.tuples(figures, figures, st.floats(0.05, 20), st.sampled_from(RunOutcome.__args__))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(runs, max_size=10), st.floats(0.05, 20), st.floats(0.3, 3))
def test_any_runs_give_ordered_bounds_and_fits_only_inside_the_quota(drawn, size, room):
    svd = long_svd()
    model = svd.forecast().cost
    quota = {TIME: room * model.of(TIME).high, MEMORY: round(room * model.of(MEMORY).high)}
    recorded = [
        svd.run(day, time, memory, shape=grown(svd.shape, factor), outcome=outcome, quota=quota)
        for day, (time, memory, factor, outcome) in enumerate(drawn)
    ]
    result = svd.forecast(*recorded, shape=grown(svd.shape, size), quota=quota)
    cost = result.cost
    for estimate in (cost.of(TIME), cost.of(CPU), cost.of(MEMORY)):
        assert 0 <= estimate.low <= estimate.expected <= estimate.high
    if result.verdict == "fits":
        assert cost.of(TIME).high <= quota.get(TIME)
        assert cost.of(MEMORY).high <= quota.get(MEMORY)
