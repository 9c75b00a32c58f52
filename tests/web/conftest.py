import contextlib

import pytest
from playwright.sync_api import sync_playwright

from tests.support.monitoring import program
from whitebox_daemon.web.server import serve
from whitebox_daemon.web.settings import WebSettings


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--disable-gpu", "--disable-quic", "--disable-background-networking"],
            timeout=120_000,
        )


@pytest.fixture
def page(browser):
    """Fails its test if the page logs an error, as a broken SVG or a blocked script does."""
    with contextlib.closing(browser.new_page()) as tab:
        messages = []
        tab.on("console", lambda message: messages.append(message.text))
        tab.on("pageerror", messages.append)
        yield tab
        assert not [text for text in messages if "Internal Server Error" not in str(text)]


@pytest.fixture
def visit(page):
    """Opens the live page. Returns a list, whose last snapshot is the one that is served."""
    with contextlib.ExitStack() as stack:

        def go(snapshot):
            snapshots = [snapshot]
            server = serve(WebSettings("127.0.0.1:0"), lambda: snapshots[-1], lambda: True)
            stack.callback(server.close)
            page.goto(f"http://127.0.0.1:{server.port}/")
            return snapshots

        yield go
