from datetime import datetime

import pytest

from whitebox_daemon.forecast.schedule import coming_run, next_run
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Schedule


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("0 3 * * 0", "UTC", "2026-01-05T00:00Z", "2026-01-11T03:00Z"),
        ("0 3 * * 7", "UTC", "2026-01-05T00:00Z", "2026-01-11T03:00Z"),
        ("@daily", "Asia/Tokyo", "2026-01-05T00:00Z", "2026-01-05T15:00Z"),
        # Day of the month or of the week, not both.
        ("0 0 13 * fri", "UTC", "2026-01-05T00:00Z", "2026-01-09T00:00Z"),
        # Clocks go forward past 02:30, and back over it.
        ("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00Z", "2026-03-29T03:00+02:00"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T02:31+02:00", "2026-10-26T02:30+01:00"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
    ],
)
def test_schedules_are_read_as_cron_reads_them(cron, zone, after, expected):
    assert next_run(Schedule(cron, zone), at(after)) == at(expected)


@pytest.mark.parametrize("cron", ["", "nightly", "61 2 * * *", "0 0 30 2 *", "@reboot", "* * *"])
def test_a_bad_expression_is_named(cron):
    with pytest.raises(WhiteboxError, match="is not a cron schedule"):
        next_run(Schedule(cron), 0)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../etc", "UTC+2"])
def test_a_bad_zone_is_named(zone):
    with pytest.raises(WhiteboxError, match="is not a time zone"):
        next_run(Schedule("@daily", zone), 0)


def test_a_run_that_has_just_come_due_is_still_the_coming_one_until_it_ends():
    monthly, due = Schedule("0 2 1 * *", "UTC"), at("2026-02-01T02:00Z")
    assert coming_run(monthly, due + 5, last_finished=0) == due
    assert coming_run(monthly, due + 600, last_finished=due + 500) == at("2026-03-01T02:00Z")
    assert coming_run(monthly, due + 7200, last_finished=0) == at("2026-03-01T02:00Z")
