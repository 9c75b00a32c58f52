from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.web.axis import Axis


def labels(unit, *values):
    return [label for _, label in Axis.covering(unit, values, 0, 100).ticks()]


def test_ticks_are_round_in_the_units_people_read():
    assert labels(TIME, 1800) == ["0", "10m", "20m", "30m"]
    assert labels(MEMORY, 7 * 2**30) == ["0", "2 GiB", "4 GiB", "6 GiB"]
    assert labels("count", 1_500_000) == ["0", "500k", "1M", "1.5M"]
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
