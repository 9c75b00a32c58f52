"""Overlaps and start times, held against a plain count of what runs at each start."""

from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whitebox_daemon.forecast.host.calendar import DAY, WEEK, Calendar, Retrain
from whitebox_daemon.forecast.host.start_times import start_times
from whitebox_daemon.forecast.host.timeline import timeline_of
from whitebox_daemon.forecast.schedule import next_run, runs_between
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.workload import Schedule

HOST = 24
TUESDAY = datetime.fromisoformat("2030-01-08T12:00Z").timestamp()


def retrain(name, cron, memory=15, minutes=30, zone="UTC"):
    estimate = Estimate(memory - 1, memory - 2, memory)
    return Retrain(name, cron and Schedule(cron, zone), estimate, 48 * minutes, 60 * minutes)


def calendar(*retrains):
    return Calendar(retrains, HOST, TUESDAY)


def plain_runs(schedule, after, end):
    while (after := next_run(schedule, after)) < end:
        yield after


def plainly_crowded(retrains, span=WEEK):
    runs = [
        (each, start)
        for each in retrains
        for start in plain_runs(each.schedule, TUESDAY - DAY, TUESDAY + span)
    ]
    crowded = set()
    for moment in {max(start, TUESDAY) for _, start in runs}:
        going = [each for each, start in runs if start <= moment < start + each.longest_seconds]
        if len(going) > 1 and sum(each.memory.high for each in going) > HOST:
            crowded |= {each.name for each in going}
    return crowded


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [
        (retrain("b", "0 2 * * *"), True),
        (retrain("b", "29 2 * * *"), True),
        (retrain("b", "30 2 * * *"), False),
        (retrain("b", "0 2 * * *", memory=9), False),
        (retrain("b", "0 22 * * *", minutes=300), True),
        (retrain("b", "0 2 * * 0"), True),
        (retrain("b", "0 2 1 7 *"), True),
        (retrain("b", "0 11 * * *", zone="Asia/Tokyo"), True),
        (retrain("b", "0 2 * * *", zone="Asia/Tokyo"), False),
        (retrain("b", None), False),
    ],
)
def test_each_names_the_other(other, overlaps):
    found = calendar(retrain("a", "0 2 * * *"), other).overlaps
    named = {name: each.others for name, each in found.items()}
    assert named == ({"a": ("b",), "b": ("a",)} if overlaps else {})


def test_a_retrain_that_outlasts_its_interval_meets_itself_and_no_start_helps():
    hourly = calendar(retrain("a", "@hourly", minutes=90))
    assert hourly.overlaps["a"].others == ("a",)
    assert start_times(hourly) == {}


def test_the_times_offered_are_the_first_free_ones_and_keep_clear_of_each_other():
    small = retrain("c", "40 2 * * *", memory=3, minutes=10)
    offers = start_times(calendar(retrain("a", "0 2 * * *"), retrain("b", "0 2 * * 1-5"), small))
    assert {name: each.cron for name, each in offers.items()} == {
        "a": "55 2 * * *",
        "b": "35 3 * * 1-5",
    }


def test_a_frequent_retrain_keeps_its_rhythm_and_may_share_the_host_with_a_small_one():
    always = retrain("c", "* * * * *", memory=3, minutes=1)
    pair = retrain("a", "0 */6 * * *"), retrain("b", "@hourly", minutes=10)
    offers = start_times(calendar(*pair, always))
    assert (offers["a"].cron, offers["b"].cron) == ("15 0,6,12,18 * * *", "30 * * * *")


def test_a_monthly_retrain_is_not_moved_onto_a_weekly_one_that_it_meets_in_a_later_month():
    daily, sundays = retrain("a", "0 2 * * *"), retrain("c", "40 2 * * 0")
    schedule = start_times(calendar(retrain("b", "0 2 1 * *"), daily, sundays))["b"]
    moved = replace(retrain("b", None), schedule=schedule)
    assert plainly_crowded([daily, sundays, moved], span=365 * DAY) == set()


def test_the_timeline_has_the_coming_day_and_the_peak_of_the_week():
    going = retrain("a", "45 11 * * *")
    timeline = timeline_of(calendar(going, retrain("b", "0 12 * * 0"), retrain("c", None, 20)))
    assert [run.start_seconds - TUESDAY for run in timeline.runs] == [-900, DAY - 900]
    assert [load.memory.high for load in timeline.loads] == [15, 15]
    assert (timeline.peak, timeline.peak_seconds) == (Estimate(28, 13, 30), TUESDAY + 5 * DAY)
    alone = timeline_of(calendar(going, retrain("c", None, 20)))
    assert (alone.peak.high, alone.peak_seconds) == (20, None)


CRONS = st.builds(
    "{} {} * * {}".format,
    st.sampled_from(["0", "7", "50", "10,40"]),
    st.sampled_from(["0", "2", "3", "23", "*/8", "1-3"]),
    st.sampled_from(["*", "0", "1-5"]),
)
SIZES = st.tuples(CRONS, st.sampled_from([3, 10, 15, 26]), st.sampled_from([1, 25, 70, 400]))


@settings(max_examples=60)
@given(st.lists(SIZES, min_size=2, max_size=4))
def test_overlaps_are_those_of_a_plain_count_and_every_time_offered_works(sizes):
    retrains = [retrain(str(number), *each) for number, each in enumerate(sizes)]
    crowded, week = plainly_crowded(retrains), calendar(*retrains)
    assert set(week.overlaps) == crowded
    assert {run.workload for run in timeline_of(week).runs if run.clashes} == plainly_crowded(
        retrains, DAY
    )
    for name, schedule in start_times(week).items():
        moved = [replace(e, schedule=schedule) if e.name == name else e for e in retrains]
        assert plainly_crowded(moved) <= crowded - {name}


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 0 * * *", "*/20 * * * *", "15 */5 * * 6,0"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2030-03-29"),
        ("Europe/Berlin", "2030-10-25"),
        ("America/Santiago", "2030-04-05"),
        ("America/Santiago", "2030-09-06"),
        ("America/Havana", "2030-11-01"),
    ],
)
def test_runs_are_crons_own_while_the_clocks_change(cron, zone, day):
    start = datetime.fromisoformat(f"{day}T07:20Z").timestamp()
    span = Schedule(cron, zone), start, start + 4 * DAY
    assert list(runs_between(*span)) == list(plain_runs(*span))
