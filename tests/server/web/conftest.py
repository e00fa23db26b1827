from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support import needs
from tests.support.browser import CHROMIUM, DESKTOP, chromium, local_board

expect.set_options(timeout=20_000)


# Not for the session: Playwright keeps an event loop running, which other tests' asyncio would meet.
@pytest.fixture(scope="package")
def browser():
    needs.require(CHROMIUM, "Chromium")
    with chromium() as started:
        yield started


@pytest.fixture
def new_page(browser):
    """Opens a browser of its own. Any script error or breach of the page's policy fails the test."""
    faults = []

    def open_page(**options):
        page = stack.enter_context(browser.new_context(**{"viewport": DESKTOP, **options})).new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def open_board(new_page):
    """Opens the local board once the test has filled it."""

    def open_page(query="", **options):
        server, link = stack.enter_context(local_board())
        page = new_page(reduced_motion="reduce", **options)
        page.server, page.link = server, link
        page.goto(link.replace("/#", f"/?{query}#"))
        page.wait_for_selector("main")
        return page

    with ExitStack() as stack:
        yield open_page
