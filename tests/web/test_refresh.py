"""The live page keeps up with the daemon, and keeps the reader's place."""

from playwright.sync_api import expect

from tests.support.statuses import full_status, snapshot_of


def test_a_refresh_keeps_open_sections_and_the_focus_as_workloads_change_places(page, visit):
    page.clock.install()
    snapshots = visit(snapshot_of(full_status("a"), full_status("b", "fits", 0.5)))
    summary = page.locator("#workload-b summary")
    summary.click()
    place = summary.bounding_box()["y"]

    snapshots.append(snapshot_of(full_status("a", "fits", 0.5), full_status("b"), full_status("c")))
    page.clock.fast_forward(60_000)
    expect(page.locator("h2")).to_have_text(["b", "c", "a"])
    assert page.title().startswith("2 over, 1 fits")
    assert page.locator("details[open]").count() == 1
    expect(page.locator("#workload-b details")).to_have_attribute("open", "")
    expect(summary).to_be_focused()
    assert abs(summary.bounding_box()["y"] - place) < 2

    is_as_served = """async () => {
        const text = await (await fetch("/")).text();
        const served = new DOMParser().parseFromString(text, "text/html");
        const plots = page => page.querySelector("#workload-b .plots");
        return plots(served).isEqualNode(plots(document));
    }"""
    assert page.evaluate(is_as_served)


def test_a_page_that_cannot_refresh_says_so_until_it_can(page, visit):
    page.clock.install()
    snapshots = visit(snapshot_of(full_status("a", "fits", 0.5)))
    notice = page.get_by_text("This page is out of date")
    expect(notice).to_be_hidden()

    working = snapshots.pop()
    page.clock.fast_forward(60_000)
    expect(notice).to_be_visible()
    assert "fits" not in page.title()

    snapshots.append(working)
    page.clock.fast_forward(60_000)
    expect(notice).to_be_hidden()
    assert page.title().startswith("fits: a")
