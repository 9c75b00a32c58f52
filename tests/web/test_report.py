"""The page, as Chromium shows it."""

import time
from dataclasses import replace
from datetime import date

import pytest

from tests.support.statuses import (
    DAY,
    GIB,
    MARKUP,
    changed,
    full_status,
    script_status,
    snapshot_of,
    timeline_of,
)
from whitebox_daemon.values.breach import Outlook, word_breach
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.status import Snapshot, TableStatus, WorkloadStatus
from whitebox_daemon.values.workload import Script, Workload
from whitebox_daemon.web.report import MAX_DETAILED, render_page, render_report


def test_the_worst_comes_first_with_its_plots_and_remedies(page, visit):
    visit(snapshot_of(full_status("fine", "fits", 0.5), full_status("svd", text="Use 12 epochs.")))
    assert page.locator("#workloads a").all_inner_texts() == ["svd", "fine"]
    row = page.locator("#workloads tr").nth(1).inner_text()
    assert all(text in row for text in ("over", "33m20s of 30m", "4 GiB of 8 GiB"))
    card = page.locator("#workload-svd")
    assert card.locator("li").first.inner_text() == "Use 12 epochs."
    assert card.locator(".fitted .trial").count() == 4
    assert card.locator(".past .real").count() == card.locator(".past .whisker").count() == 8

    # Memory is projected from below its quota to above it.
    memory = card.locator(".projected svg[aria-label='Peak memory']")
    quota, curve = (memory.locator(part).bounding_box() for part in ("line.quota", ".curve"))
    assert curve["y"] < quota["y"] < curve["y"] + curve["height"]


def test_links_go_by_name_and_the_title_has_the_verdicts(page, visit):
    visit(snapshot_of(full_status("a b"), full_status("c", "at_risk"), full_status("d", "at_risk")))
    assert page.title().startswith("1 over, 2 at risk · Whitebox")
    links = [link.get_attribute("href") for link in page.locator("#workloads a").all()]
    assert links == ["?workload=a+b", "?workload=c", "?workload=d"]
    page.locator("#workloads a").first.click()
    page.wait_for_url("**/?workload=*")
    assert page.title().startswith("over: a b · Whitebox")


def test_a_phone_shows_every_figure_of_the_top_table_and_breaks_no_word(page):
    name = "similar_items_for_the_checkout_page_of_every_shop_nightly"
    statuses = script_status(name, ("x" * 200, 5, 9)), full_status("recommendations")
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(render_page(snapshot_of(*statuses, timeline=timeline_of(24, (name, 1, 1, 9)))))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    cells = [cell.bounding_box() for cell in page.locator("#workloads td").all()]
    assert all(box["x"] + box["width"] <= 390 for box in cells)
    assert page.locator(f"#row-{name} [data-label='Peak memory'] .bar.over").is_visible()
    lines_of_each_word = """links => links.flatMap(link => [...link.childNodes])
        .filter(node => node.nodeType === Node.TEXT_NODE)
        .map(word => (span = new Range(), span.selectNode(word), span.getClientRects().length))"""
    assert set(page.locator("#workloads a").evaluate_all(lines_of_each_word)) == {1}


def test_the_top_table_says_what_the_bars_cannot(page):
    kill = "This quota isn't safe: the retrain of 2026-01-05 was killed."
    killed = changed(full_status("killed", "at_risk", 0.5), cause=kill)
    fine = changed(full_status("fine", "fits", 0.5), retrain_due=None)
    small_host = changed(full_status("big", "over", 0.8), host=Host(2 * GIB))
    page.set_content(render_page(snapshot_of(killed, fine, small_host)))
    assert page.inner_text("#row-killed .cause").strip() == kill
    assert page.locator("#row-killed .bar.fits").count() == 0
    assert "retrain due" in page.inner_text("#row-killed")
    assert page.locator("#row-fine .bar.fits").count() == 2
    assert page.locator("#row-fine :is(.cause, .due)").count() == 0
    assert "3.2 GiB of the host's 2 GiB" in page.inner_text("#row-big td:has(.bar.over)")


def test_a_breach_is_worded_as_in_the_terminal_and_safe_differs_from_unknown(page):
    monthly = changed(full_status("monthly", "over"), next_run_seconds=time.time() + 30 * DAY)
    young = changed(full_status("young", "fits", 0.5), breaches=())
    flat = changed(full_status("flat", "fits", 0.5), breaches=(), outlook=Outlook("flat"))
    page.set_content(render_page(snapshot_of(monthly, young, flat)))
    cells = page.locator("[data-label='Outgrows its quota']").all_inner_texts()
    breach = monthly.forecast.breaches[0]
    early, late = map(date.fromtimestamp, (breach.earliest_seconds, breach.latest_seconds))
    assert cells == [f"{early} to {late} memory", "unknown", "none in sight"]
    assert word_breach(monthly.forecast).text in page.inner_text("#workload-monthly")
    band, mark = (page.locator(f".projected .{each}").bounding_box() for each in ("range", "mark"))
    assert (mark["x"] - band["x"]) / band["width"] == pytest.approx(2 / 7, abs=0.03)


def test_markup_stays_text_in_a_report_that_loads_nothing(page, tmp_path):
    """A file has no Content-Security-Policy to hide a fault in the escaping."""
    cost = script_status(MARKUP, (MARKUP, 1, 1)).forecast.cost
    status = changed(full_status(MARKUP, text=MARKUP), cost=cost, cause=MARKUP)
    workload = replace(status.workload, table=MARKUP, algorithm=MARKUP, params={MARKUP: MARKUP})
    tables = {
        MARKUP: TableStatus(replace(status.forecast.shape, first_rejected=MARKUP), error=MARKUP)
    }
    report = tmp_path / "report.html"
    workloads = {MARKUP: replace(status, workload=workload)}
    timeline = timeline_of(24, (MARKUP, 1, 1, 1, f"{MARKUP} 2"))
    report.write_text(render_report(Snapshot(tables, workloads, timeline=timeline)))
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto(report.as_uri())
    assert page.locator("h2").last.inner_text() == page.inner_text("code") == MARKUP
    assert page.locator("img, script").count() == 0
    assert page.locator("svg").count() == 9
    assert loaded == [report.as_uri()]
    page.locator("#workloads a").click()
    assert page.locator(":target h2").inner_text() == MARKUP


def test_workloads_past_the_first_are_a_click_away(page, visit):
    many = [full_status(f"w{number}") for number in range(MAX_DETAILED)]
    visit(snapshot_of(*many, full_status(f"{MARKUP}#+", "fits")))
    assert page.locator("h2").count() == MAX_DETAILED
    page.locator("#workloads a").last.click()
    page.wait_for_url("**/?workload=*")
    assert page.locator("h2").all_inner_texts() == [f"{MARKUP}#+"]


def test_troubles_and_gaps_are_said_in_words(page, visit):
    knn = Workload("knn", "t", "surprise.KNNBasic", quota={TIME: 60, MEMORY: GIB})
    forecast = Forecast(
        1, "", None, Cost("", least={MEMORY: 503 * GIB}), knn.quota, "over", "Too wide."
    )
    workloads = {
        "knn": WorkloadStatus(knn, forecast, 1, stale=True),
        "new": WorkloadStatus(Workload("new", "t")),
    }
    visit(Snapshot({"t": TableStatus(error="it is gone")}, workloads, config_ok=False))
    text = page.inner_text("body")
    for words in ("at least 503 GiB", "stale", "No forecast yet", "it is gone", "was refused"):
        assert words in text
    assert "None" not in text
    assert "No workloads yet" in render_page(Snapshot())


def test_a_scripts_arguments_and_environment_are_not_shown():
    status = full_status()
    script = Script(("train", "--token", "hunter2"))
    workload = replace(status.workload, algorithm=None, script=script, env={"KEY": "hunter2"})
    text = render_page(snapshot_of(replace(status, workload=workload)))
    assert "own script" in text
    assert "hunter2" not in text
