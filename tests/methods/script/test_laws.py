import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripts import GIB, MIB
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.readings import READINGS
from whitebox_daemon.methods.script.laws.terms import MEMORY_TERMS, sizes_of
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Measure, Trial


def shape(users, items, ratings, user_id=None, item_id=None):
    squares = 3 * ratings**2 / users, 5 * ratings**2 / items
    return Shape(users, items, ratings, *squares, largest_user_id=user_id, largest_item_id=item_id)


TABLE = shape(50_000, 20_000, 5_000_000, 10**6, 10**7)


def trials(shapes, seconds=lambda each: 1, peak=lambda each: 100 * MIB):
    return [
        Trial(each, "done", {TIME: seconds(each), CPU: seconds(each), MEMORY: int(peak(each))})
        for each in shapes
    ]


def scattered(seed):
    random = np.random.default_rng(seed)
    whole = np.array([50_000, 20_000, 1_500_000, 10**6, 10**7])
    return [shape(*map(int, whole * random.uniform(0.02, 0.5, 5))) for _ in range(10)]


def diagonal(*shares):
    return [shape(int(50_000 * s), int(20_000 * s), int(5_000_000 * s * s)) for s in shares]


@given(st.sampled_from(MEMORY_TERMS), st.integers(0, 1000))
def test_each_law_is_recovered_from_its_own_points(term, seed):
    def peak(each):
        return 90 * MIB + 4 * GIB * (term.size(sizes_of([each])) / term.size(sizes_of([TABLE])))[0]

    fit = Fit(READINGS[MEMORY], TABLE, trials(scattered(seed), peak=peak))
    assert fit.law == [term]
    assert fit.estimate(TABLE).expected == pytest.approx(peak(TABLE), rel=0.001)


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=10), st.integers(0, 1000))
def test_any_readings_give_ordered_bounds_and_no_negative_coefficient(readings, seed):
    costs = dict(zip(scattered(seed), readings, strict=False))
    fit = Fit(READINGS[TIME], TABLE, trials(costs, seconds=costs.get))
    estimate = fit.estimate(TABLE)
    assert min(fit.constant, *fit.coefficients) >= 0
    assert 0 < estimate.low <= estimate.expected <= estimate.high < np.inf


def test_bounds_widen_with_the_distance():
    fit = Fit(
        READINGS[TIME], TABLE, trials(scattered(0), seconds=lambda each: 0.4 + each.ratings / 1e5)
    )
    estimates = [fit.estimate(shape(20_000, 8000, 10**power)) for power in (6, 7, 8)]
    widths = [each.high / each.low for each in estimates]
    assert widths[0] < widths[1] < widths[2]


def test_the_bounds_hold_a_steeper_law_that_the_samples_cannot_rule_out():
    """In these samples ratings grow as users squared do. In a sparser table they wouldn't."""
    measured = trials(diagonal(0.02, 0.1, 0.2, 0.3), peak=lambda each: 90 * MIB + 8 * each.users**2)
    sparser = shape(150_000, 20_000, 5_000_000)
    assert Fit(READINGS[MEMORY], TABLE, measured).estimate(sparser).high > 8 * 150_000**2


def test_a_cost_lost_in_the_noise_is_not_taken_for_none():
    def seconds(each):
        return 0.4 + 60 * (each.users / TABLE.users) ** 2

    fit = Fit(READINGS[TIME], TABLE, trials(diagonal(0.005, 0.01, 0.015, 0.02), seconds=seconds))
    assert not fit.law
    assert fit.estimate(TABLE).high > 60


def test_time_spent_waiting_for_other_load_is_left_out():
    waited = (Measure("script", waited_seconds=3),)
    slowed = [
        Trial(each, "done", {TIME: 4, CPU: 1, MEMORY: MIB}, measures=waited)
        for each in scattered(0)
    ]
    assert Fit(READINGS[TIME], TABLE, slowed).estimate(TABLE).expected == pytest.approx(1)
