"""The page, as Chromium shows it."""

import contextlib
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from tests.support.monitoring import program
from tests.support.statuses import GIB, MARKUP, full_status, snapshot_of
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.status import Snapshot, TableStatus, WorkloadStatus
from whitebox_daemon.values.workload import Script, Workload
from whitebox_daemon.web.report import MAX_DETAILED, render_page, render_report
from whitebox_daemon.web.server import serve
from whitebox_daemon.web.settings import WebSettings


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--disable-gpu", "--disable-quic"],
            timeout=120_000,
        )


@pytest.fixture
def page(browser):
    """Fails its test if the page logs an error, as a broken SVG or a blocked load does."""
    with contextlib.closing(browser.new_page()) as tab:
        messages = []
        tab.on("console", lambda message: messages.append(message.text))
        yield tab
        assert not messages


@pytest.fixture
def visit(page):
    with contextlib.ExitStack() as stack:

        def go(snapshot):
            server = serve(WebSettings("127.0.0.1:0"), lambda: snapshot, lambda: True)
            stack.callback(server.close)
            page.goto(f"http://127.0.0.1:{server.port}/")

        yield go


def test_the_worst_comes_first_with_its_plots_and_remedies(page, visit):
    visit(snapshot_of(full_status("fine", "fits", 0.5), full_status("svd", text="Use 12 epochs.")))
    assert page.locator("#workloads a").all_inner_texts() == ["svd", "fine"]
    row = page.locator("#workloads tr").nth(1).inner_text()
    assert all(text in row for text in ("over", "33m20s of 30m", "4 GiB of 8 GiB"))
    card = page.locator("#workload-1")
    assert card.locator("li").first.inner_text() == "Use 12 epochs."
    assert card.locator(".fitted .trial").count() == 4
    assert card.locator(".past .real").count() == card.locator(".past .whisker").count() == 8

    # Memory is projected from below its quota to above it.
    memory = card.locator(".projected svg[aria-label='Peak memory']")
    quota, curve = (memory.locator(part).bounding_box() for part in ("line.quota", ".curve"))
    assert curve["y"] < quota["y"] < curve["y"] + curve["height"]

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_markup_stays_text_in_a_report_that_loads_nothing(page, tmp_path):
    """A file has no Content-Security-Policy to hide a fault in the escaping."""
    status = full_status(MARKUP, text=MARKUP)
    workload = replace(status.workload, table=MARKUP, algorithm=MARKUP, params={MARKUP: MARKUP})
    tables = {
        MARKUP: TableStatus(replace(status.forecast.shape, first_rejected=MARKUP), error=MARKUP)
    }
    report = tmp_path / "report.html"
    report.write_text(render_report(Snapshot(tables, {MARKUP: replace(status, workload=workload)})))
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto(report.as_uri())
    assert page.locator("h2").inner_text() == MARKUP
    assert page.locator("img, script").count() == 0
    assert page.locator("svg").count() == 6
    assert loaded == [report.as_uri()]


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
