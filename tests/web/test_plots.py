"""A workload's plots and tables, and the host's timeline, as Chromium shows them."""

import time
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.statuses import (
    GIB,
    changed,
    full_status,
    script_status,
    snapshot_of,
    timeline_of,
)
from whitebox_daemon.values.cost import Cost, Step
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.web.blocks import LEAST_PERCENT, steps_plot
from whitebox_daemon.web.report import render_page, render_report
from whitebox_daemon.web.timeline import coming_day


def boxes(locator):
    return sorted((each.bounding_box() for each in locator.all()), key=lambda box: box["x"])


def words(locator):
    return " ".join(locator.inner_text().split())


def test_every_run_is_in_a_table_and_a_kill_without_figures_has_a_mark(page):
    status, now = full_status(), time.time()
    runs = (
        *status.real_runs,
        RealRun(now - 7200, "killed", Scope(), None, {TIME: 500}, id=8),
        RealRun(now - 60, "out_of_memory", Scope(), None, {}, id=9),
    )
    page.set_content(render_page(snapshot_of(replace(status, real_runs=runs))))
    rows = page.locator(".runs tr:has(td)")
    assert rows.count() == len(runs)
    assert words(rows.nth(0)).endswith("run 9 out of memory - -")
    assert words(rows.nth(1)).endswith("run 8 killed at least 8m20s -")
    assert words(rows.nth(2)).endswith("35m predicted 33m20s 4 GiB predicted 4 GiB")
    plots = page.locator(".past svg").all()
    assert [plot.locator(".cross").count() for plot in plots] == [1, 2]

    page.set_content(render_page(snapshot_of(replace(status, real_runs=runs[-1:]))))
    assert page.locator(".past .cross").count() == 2


def test_stacked_plots_share_their_dates(page):
    status = full_status()
    only_timed = RealRun(time.time() - 90 * 86400, "succeeded", Scope(), None, {TIME: 500})
    status = replace(status, real_runs=(only_timed, *status.real_runs))
    page.set_content(render_page(snapshot_of(status)))
    upper, lower = (axis.inner_html() for axis in page.locator(".past .x-axis").all())
    assert upper == lower


def test_a_quota_far_off_the_scale_has_neither_line_nor_label(page):
    page.set_content(render_page(snapshot_of(full_status(scale=0.001))))
    assert page.locator(".projected svg").count() == 2
    assert page.locator(".projected .quota").count() == 0
    assert page.locator(".past text.quota").all_text_contents() == ["quota 30m", "quota 8 GiB"]


def test_a_scripts_steps_are_drawn_to_scale_and_listed(page):
    status = script_status("job", ("load()", 60, 2), ("m.toarray()", 0.01, 10), ("fit()", 180, 4))
    page.set_content(render_report(snapshot_of(status)))
    load, dense, fit = (
        page.locator(".steps rect.expected").nth(rank).bounding_box() for rank in (0, 2, 1)
    )
    assert load["x"] < dense["x"] < fit["x"]
    assert fit["width"] == pytest.approx(3 * load["width"], rel=0.02)
    assert dense["height"] == pytest.approx(5 * load["height"], rel=0.01)
    assert dense["width"] > 1
    assert dense["y"] < page.locator(".steps line.quota").bounding_box()["y"] < fit["y"]
    assert boxes(page.locator(".steps rect.expected.over")) == [dense]
    row = page.locator(".steps tr:has(.warn.over)")
    assert words(row) == "2 train.py:20 m.toarray() 0.01s 0.01s to 0.01s 10 GiB 9 GiB to 11 GiB"


def test_steps_without_a_time_are_still_listed(page):
    cost = Cost("", steps=(Step("train.py:3", {TIME: None, MEMORY: None}, "fit()"),))
    page.set_content(render_report(snapshot_of(changed(full_status(), cost=cost))))
    assert words(page.locator(".steps tr").last) == "1 train.py:3 fit() unknown unknown"
    assert page.locator(".steps svg").count() == 0


@given(st.lists(st.floats(0.001, 1e5), min_size=1, max_size=12))
def test_every_step_shows_and_no_number_covers_another(times):
    steps = script_status("job", *(("", each, 1) for each in times)).forecast.cost.steps
    plot = steps_plot(steps, None)
    spans = [block.span for block in plot.blocks]
    assert (spans[0].left, spans[-1].right) == (0, 100)
    assert all(span.width >= LEAST_PERCENT for span in spans)
    places = plot.label_places()
    assert 0 <= places[0] <= places[-1] <= 100
    assert all(after - before > 5 for before, after in pairwise(places))


def test_the_timeline_shows_when_retrains_together_pass_the_host(page):
    timeline = timeline_of(
        24,
        ("begun", -1, 2, 1),
        ("als", 6, 3, 15, "bpr"),
        ("bpr", 8, 3, 15, "als"),
        ("late", 23, 5, 1),
    )
    snapshot = snapshot_of(*map(full_status, ("als", "bpr", "begun", "late")), timeline=timeline)
    page.set_content(render_page(snapshot))
    assert page.locator(".lane a").all_inner_texts() == ["begun", "als", "bpr", "late"]
    assert words(page.locator("#lane-als p")).endswith("3h · 15 GiB overlaps bpr")
    assert "30 GiB of 24 GiB" in words(page.locator("#timeline dd"))

    day = page.locator("#timeline svg").first.bounding_box()

    def hours(selector):
        (box,) = boxes(page.locator(selector))
        return [24 * (x - day["x"]) / day["width"] for x in (box["x"], box["x"] + box["width"])]

    assert hours("#lane-begun .expected") == pytest.approx([0, 1], abs=0.05)
    assert hours("#lane-als .expected.at_risk") == pytest.approx([6, 9], abs=0.05)
    assert hours("#lane-late .expected") == pytest.approx([23, 24], abs=0.05)
    assert hours("#timeline .expected.over") == pytest.approx([8, 9.3], abs=0.05)

    page.set_content(render_page(snapshot, "als"))
    assert page.locator(".lane a").all_inner_texts() == ["als", "bpr"]
    assert 'id="timeline"' not in render_page(
        replace(snapshot, timeline=replace(timeline, runs=()))
    )


def test_a_run_every_minute_makes_few_shapes_and_hides_no_peak():
    often = [("often", minute / 60, 0.001, 1) for minute in range(1440)]
    day = coming_day(timeline_of(24, *often, ("brief", 12.0005, 0.0001, 20)), ["often"])
    assert len(day.lanes[0].spans["expected "]) == 1
    assert len(day.plot.blocks) < 250
    assert max(block.memory.expected for block in day.plot.blocks) == 21 * GIB
