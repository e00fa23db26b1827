import os
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from board_mcp.workspace.presence import Presence
from tests.server.web.reading import sign_in
from tests.support import needs
from tests.support.browser import CHROMIUM, DESKTOP, ON_A_PHONE, chromium, local_board

PATIENCE = int(os.environ.get("TEST_PATIENCE", "30")) * 1000
expect.set_options(timeout=PATIENCE)
# TEST_SCREEN=phone runs the tests that name no screen of their own on a phone's.
SCREEN = ON_A_PHONE if os.environ.get("TEST_SCREEN") == "phone" else {"viewport": DESKTOP}
LATENCY = int(os.environ.get("TEST_LATENCY", "0"))  # milliseconds added to each request
# The page rests for 3 seconds between two loads of a costly screen, and for 2 before it tries again.
SHORTER_PAUSES = """{
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (milliseconds) => timeout(milliseconds <= 3000 ? milliseconds / 20 : milliseconds);
}"""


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
        page.context.add_init_script(SHORTER_PAUSES)
        if LATENCY:
            network = page.context.new_cdp_session(page)
            network.send("Network.enable")
            conditions = {
                "offline": False,
                "latency": LATENCY,
                "downloadThroughput": -1,
                "uploadThroughput": -1,
            }
            network.send("Network.emulateNetworkConditions", conditions)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def local_only(tracker):
    if tracker:
        pytest.skip("Only a machine's own page can do this")


@pytest.fixture
def open_board(new_page, tracker):
    """Opens the board once the test has filled it: the local one or, with TEST_TRACKER, the team server's."""

    def open_page(query="", **options):
        page = new_page(reduced_motion="reduce", **options)
        if tracker:
            return sign_in(page, tracker, Presence("", resident=False).name(), query)
        server, link = stack.enter_context(local_board())
        page.server, page.link = server, link
        page.goto(link.replace("/#", f"/?{query}#"))
        page.wait_for_selector("main")
        return page

    with ExitStack() as stack:
        yield open_page
