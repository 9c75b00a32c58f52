import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.web.axis import Axis


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


def labels(unit, *values):
    return [
        f"{label} {day}".strip() for _, label, day in Axis.covering(unit, values, 0, 100).ticks()
    ]


def test_ticks_are_round_in_the_units_people_read():
    assert labels(TIME, 1800) == ["0", "10m", "20m", "30m"]
    assert labels(MEMORY, 7 * 2**30) == ["0", "2 GiB", "4 GiB", "6 GiB"]
    assert labels("count", 1_500_000) == ["0", "500k", "1M", "1.5M"]


def test_dates_are_local_and_an_hour_comes_with_its_day(in_berlin):
    assert labels("date", 20 * 3600, 26 * 3600) == ["22:00 Jan 1", "00:00 Jan 2", "02:00"]
    clocks_go_forward = 1774746000
    around = labels("date", clocks_go_forward - 2 * 3600, clocks_go_forward + 3600)
    assert around == ["00:00 Mar 29", "01:00", "03:00", "04:00"]
    assert labels("date", 0, 3 * 86400) == ["Jan 1", "Jan 2", "Jan 3", "Jan 4"]
    assert labels("date", 9 * 86400, 180 * 86400) == ["Feb 1970", "Apr 1970", "Jun 1970"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from([TIME, MEMORY, "count", "date"]),
    st.lists(st.integers(0, 4 * 10**9), min_size=1, max_size=4),
)
def test_every_value_is_inside_and_the_ticks_are_few(unit, values):
    axis = Axis.covering(unit, values, 140, 20)
    assert all(20 <= axis.place(value) <= 140 for value in values)
    assert 1 <= len(axis.ticks()) <= 6
