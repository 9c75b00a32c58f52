import math
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import DAY, NOW, history, running_shapes, shape_of
from whitebox_daemon.forecast.growth.future_shape import changes, fit_growth
from whitebox_daemon.forecast.growth.scaling import scaled
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import DatedShape

DAILY = range(-120, 1)


def growth_of(points, now=NOW):
    latest = max(
        (p for p in points if p.timestamp_seconds <= now), key=lambda p: p.timestamp_seconds
    )
    return fit_growth(changes(points, latest.shape, now), now)


def daily_gain(points, days=60):
    growth = growth_of(points)
    return (growth.at(NOW + days * DAY).expected.ratings - growth.shape.ratings) / days


def steady(day):
    return 500_000 + 1000 * day


def walk(gain_on, days=DAILY, start=400_000):
    totals = {}
    for day in days:
        start += gain_on(day)
        totals[day] = start
    return history(totals.get, days)


def test_steady_growth_is_carried_on_in_every_count():
    shapes = growth_of(history(steady, DAILY)).at(NOW + 60 * DAY)
    truth = shape_of(steady(60))
    assert (shapes.expected.ratings, shapes.expected.items) == (truth.ratings, truth.items)
    for name in ("users", "user_degree_squares", "item_degree_squares"):
        assert getattr(shapes.expected, name) == pytest.approx(getattr(truth, name), rel=0.002)
        assert getattr(shapes.low, name) < getattr(truth, name) < getattr(shapes.high, name)


def test_the_busiest_user_gets_busier():
    """SVDpp's memory follows it."""
    points = [
        replace(point, shape=replace(point.shape, largest_user_degree=point.shape.ratings // 100))
        for point in history(steady, DAILY)
    ]
    assert growth_of(points).at(NOW + 60 * DAY).expected.largest_user_degree == 5600
    assert scaled(points, [2])[0].expected.largest_user_degree == pytest.approx(10_000, rel=0.01)


def test_compound_growth_is_not_taken_for_a_straight_line():
    growth = growth_of(history(lambda day: 500_000 * math.exp(0.01 * day), DAILY))
    # A line through today's rate would take 82 days to get there.
    sooner, later = (growth.at(NOW + days * DAY).expected.ratings for days in (48, 72))
    assert sooner < 500_000 * math.exp(0.01 * 60) < later


@pytest.mark.parametrize("step", [300_000, -200_000, 20_000])
@pytest.mark.parametrize("when", [-50, -10, -1, 0])
@pytest.mark.parametrize("spacing", [1, 10])
def test_one_import_or_purge_leaves_the_rate_alone(step, when, spacing):
    points = history(lambda day: steady(day) + step * (day >= when), DAILY[::spacing])
    assert daily_gain(points) == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_jump_among_noisy_days_is_left_out(seed):
    rng = random.Random(seed)
    when = rng.randrange(-80, 1)
    points = walk(lambda day: rng.uniform(500, 1500) + 200_000 * (day == when))
    assert daily_gain(points) == pytest.approx(1000, rel=0.12)


def test_one_jump_in_a_flat_table_is_no_growth():
    rng = random.Random(0)
    points = history(lambda day: 100_000 + 80_000 * (day > -20) + rng.randrange(50), DAILY)
    assert growth_of(points).is_flat


@pytest.mark.parametrize("period", [7, 31])
@pytest.mark.parametrize("trickle", [0, 10])
def test_loads_that_recur_are_growth(period, trickle):
    days = range(-300, 1)
    points = walk(lambda day: trickle + 1000 * period * (day % period == period - 3), days)
    assert daily_gain(points) == pytest.approx(1000, rel=0.15)


def test_high_allows_for_a_batch_that_is_about_to_arrive():
    points = history(steady, range(-6 - 7 * 12, 0, 7))
    tomorrow = growth_of(points).at(NOW + DAY)
    assert tomorrow.expected.ratings < steady(1) <= tomorrow.high.ratings


def test_a_file_caught_half_rewritten_is_passed_over():
    torn = [DatedShape(NOW + day * DAY - 30, shape_of(9000 - 40 * day)) for day in range(-60, 1, 3)]
    assert daily_gain(history(steady, DAILY) + torn) == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_rolling_window_is_flat_although_its_timestamps_show_growth(seed):
    rng = random.Random(seed)
    back_filled = history(lambda day: 1000 * (day + 95), range(-93, -4, 2))
    watched = history(lambda day: 90_000 + rng.randrange(-150, 150), range(-4, 1))
    assert growth_of(back_filled + watched).is_flat


def test_a_new_pace_is_followed_within_days():
    assert daily_gain(walk(lambda day: 5000 if day > -5 else 1000)) == pytest.approx(5000, rel=0.05)


def test_a_burst_like_earlier_ones_is_no_new_pace():
    points = walk(lambda day: 6000 if day % 45 > 40 else 1000, range(-360, 0))
    assert daily_gain(points, 90) == pytest.approx(1000 + 5000 * 4 / 45, rel=0.15)


def test_the_bounds_of_a_new_pace_allow_for_the_old_one():
    growth = growth_of(walk(lambda day: 100 if day > -5 else 1000))
    expected, _, high = growth.at(NOW + 30 * DAY)
    assert expected.ratings - growth.shape.ratings == pytest.approx(3000, rel=0.05)
    assert high.ratings - growth.shape.ratings > 20_000


def test_last_years_busy_season_is_foreseen():
    def gain(day):
        return 1000 + 600 * math.sin(2 * math.pi * day / 364)

    truth = sum(map(gain, range(1, 92))) / 91
    assert daily_gain(walk(gain, range(-800, 1)), 91) == pytest.approx(truth, rel=0.05)


def test_a_bursty_past_gives_wider_bounds_than_a_steady_one():
    def width(points):
        growth = growth_of(points)
        _, low, high = growth.at(NOW + 28 * DAY)
        return (high.ratings - growth.shape.ratings) / (low.ratings - growth.shape.ratings)

    rng = random.Random(0)
    bursty = walk(lambda day: 500 + 10_000 * (rng.random() < 0.05), range(-360, 1))
    assert width(bursty) > 2 * width(history(steady, range(-360, 1)))


def test_a_shrinking_table_is_not_expected_to_shrink_further():
    growth = growth_of(history(lambda day: 500_000 - 1000 * day, DAILY))
    assert growth.is_flat
    assert growth.at(NOW + 60 * DAY).low.ratings == 500_000


@pytest.mark.parametrize("minutes", [2, 600])
def test_minutes_of_history_say_nothing(minutes):
    days = [-minute / 1440 for minute in range(minutes)]
    assert growth_of(history(lambda day: 500_000 + 300_000 * day, days)) is None


def test_a_short_history_reaches_a_short_way():
    growth = growth_of(history(steady, [-hour / 24 for hour in range(49)]))
    assert growth.reach_seconds == pytest.approx(20 * DAY)
    assert growth.at(NOW + 400 * DAY) == growth.at(NOW + 20 * DAY)


def test_an_export_that_ended_long_ago_is_flat():
    assert growth_of(history(lambda day: steady(day + 3000), range(-3400, -3000, 10))).is_flat


def test_growth_after_a_standstill_is_judged_by_itself():
    old = history(lambda day: steady(day + 3000), range(-3400, -2999, 10))
    assert daily_gain(old + history(lambda day: 501_000 + 50 * day, range(-9, 1))) == pytest.approx(
        50
    )


def test_a_month_unwatched_does_not_lose_the_trend():
    assert daily_gain(history(steady, [*range(-120, -40), 0])) == pytest.approx(1000)


def test_growth_that_stopped_a_fortnight_ago_has_stopped():
    assert growth_of(history(steady, range(-120, -14))).is_flat


def test_timestamps_in_the_future_are_ignored():
    points = [*history(steady, DAILY), DatedShape(NOW + 9000 * DAY, shape_of(9e6))]
    assert daily_gain(points) == pytest.approx(1000)


def test_a_generated_table_is_foreseen_within_its_bounds():
    shape_at = running_shapes(generate_ratings(4000, 3000, 60_000, start_timestamp=0))
    now = 200 * DAY
    points = [DatedShape(now * step / 48, shape_at(now * step / 48)) for step in range(1, 49)]
    shapes, truth = growth_of(points, now).at(now + 60 * DAY), shape_at(now + 60 * DAY)
    for name in ("ratings", "users", "items", "user_degree_squares", "item_degree_squares"):
        assert getattr(shapes.expected, name) == pytest.approx(getattr(truth, name), rel=0.1)
        assert getattr(shapes.low, name) <= getattr(truth, name) <= getattr(shapes.high, name)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.floats(-4000, 0), st.integers(0, 10**9)), min_size=1, max_size=40))
def test_any_history_gives_ordered_bounds_that_start_at_the_table(dated):
    growth = growth_of([DatedShape(NOW + day * DAY, shape_of(count)) for day, count in dated])
    if growth:
        expected, low, high = growth.at(NOW + 30 * DAY)
        assert growth.shape.ratings <= low.ratings <= expected.ratings <= high.ratings
        assert growth.at(NOW).expected.ratings == growth.shape.ratings
