import os
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support import needs
from tests.support.browser import CHROMIUM, DESKTOP, ON_A_PHONE, chromium, local_board

PATIENCE = int(os.environ.get("TEST_PATIENCE", "30")) * 1000
expect.set_options(timeout=PATIENCE)
# TEST_SCREEN=phone runs the tests that name no screen of their own on a phone's.
SCREEN = ON_A_PHONE if os.environ.get("TEST_SCREEN") == "phone" else {"viewport": DESKTOP}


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
        page = stack.enter_context(browser.new_context(**{**SCREEN, **options})).new_page()
        page.set_default_timeout(PATIENCE)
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
