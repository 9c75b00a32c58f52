from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripts import GIB
from whitebox_daemon.execution.memory.host import available_bytes
from whitebox_daemon.execution.obstacles import (
    GuardSettings,
    QuietWindow,
    announce_retrain,
    obstacle,
)
from whitebox_daemon.values.errors import WhiteboxError

FREE = GuardSettings(min_free_memory_bytes=1)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("22:00-06:00", ["Mon 22:00", "Tue 05:59"], ["Mon 21:59", "Tue 06:00"]),
        ("Fri 22:00 - 6:00", ["Fri 23:00", "Sat 05:00"], ["Fri 05:00", "Sat 23:00"]),
        ("Sun 23:00-01:00", ["Mon 00:30"], ["Sun 00:30"]),
        ("mon-FRI 09:00-17:00", ["Wed 12:00"], ["Sat 12:00", "Wed 17:00"]),
        ("Saturday, Sunday", ["Sat 00:00", "Sun 23:59"], ["Mon 00:00"]),
        ("Fri-Mon 00:00-24:00", ["Sun 12:00", "Mon 23:59"], ["Tue 00:00"]),
    ],
)
def test_a_window_covers_what_it_says(text, inside, outside):
    def at(moment):
        day = "Mon Tue Wed Thu Fri Sat Sun".index(moment[:3]) // 4
        return datetime.fromisoformat(f"2024-01-0{day + 1}T{moment[4:]}")

    window = QuietWindow.parse(text)
    assert [each for each in inside + outside if window.covers(at(each))] == inside


@pytest.mark.parametrize("text", ["", "22:00", "25:00-03:00", "1:00-1:00", "S 1:00-2:00", "night"])
def test_a_bad_window_is_refused_with_an_example(text):
    with pytest.raises(WhiteboxError, match="write it like 22:00-06:00"):
        QuietWindow.parse(text)


@given(st.integers(0, 1439), st.integers(0, 1439), st.datetimes())
def test_a_window_and_its_reverse_share_out_the_day(start, end, moment):
    one, other = (f"{minute // 60}:{minute % 60:02}" for minute in (start, end))
    if one != other:
        windows = QuietWindow.parse(f"{one}-{other}"), QuietWindow.parse(f"{other}-{one}")
        assert sum(window.covers(moment) for window in windows) == 1


def test_windows_follow_their_time_zone_through_summer_time():
    windows = (QuietWindow.parse("02:00-03:00"),)
    settings = GuardSettings(windows, "America/New_York", min_free_memory_bytes=1)
    winter, summer = (datetime(2024, month, 5, 7, 30, tzinfo=UTC).timestamp() for month in (1, 7))
    assert obstacle(settings, None, winter) == "02:00-03:00 is a quiet window"
    assert obstacle(settings, None, summer) is None
    with pytest.raises(WhiteboxError, match="time_zone 'Mars/Olympus' is unknown"):
        GuardSettings(time_zone="Mars/Olympus")


def test_trials_wait_for_the_last_of_several_retrains(tmp_path):
    assert obstacle(FREE, tmp_path / "not made yet", 0) is None
    with announce_retrain(tmp_path):
        with announce_retrain(tmp_path):
            assert obstacle(FREE, tmp_path, 0) == "a retrain is running"
        assert obstacle(FREE, tmp_path, 0) == "a retrain is running"
    assert obstacle(FREE, tmp_path, 0) is None


def test_short_memory_is_an_obstacle():
    assert "of memory is free" in obstacle(GuardSettings(min_free_memory_bytes=1 << 50), None, 0)


@pytest.mark.parametrize(
    ("cgroup", "files", "free_gib"),
    [
        ("0::/", {}, 10),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 4, "a/memory.current": 3}, 2),
        ("0::/a", {"a/memory.max": 15, "a/memory.current": 1}, 10),
        # A container is told its path on the host, and has that folder mounted as the root.
        (
            "4:memory:/docker/abc",
            {"memory/memory.limit_in_bytes": 3, "memory/memory.usage_in_bytes": 1},
            3,
        ),
    ],
)
def test_available_memory_is_the_least_of_the_host_and_every_cgroup(
    tmp_path, cgroup, files, free_gib
):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/meminfo").write_text(
        f"MemTotal: {16 << 20} kB\nMemAvailable: {10 << 20} kB\n"
    )
    (tmp_path / "proc/self/cgroup").write_text(f"1:cpu:/\n{cgroup}\n")
    for name, value in files.items():
        path = tmp_path / "sys/fs/cgroup" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(value if value == "max" else value * GIB))
        path.with_name("memory.stat").write_text(
            f"inactive_file {GIB}\ntotal_inactive_file {GIB}\n"
        )
    assert available_bytes(tmp_path) == free_gib * GIB
