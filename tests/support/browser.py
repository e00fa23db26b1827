"""Real Chromium, and the local web board in this process."""

import os
import shutil
import tempfile
import threading
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from board_mcp.server.hosting import local_server
from board_mcp.toolkit.settings import Settings

# The shell is the same engine without a browser's windows, and opens a page in a third of the time.
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None
)
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
ON_A_PHONE = {"viewport": PHONE, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        environment = {**os.environ, "HOME": home}
        with closing(
            playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS, env=environment)
        ) as browser:
            yield browser


@contextmanager
def local_board(port=0, **options):
    """Gives the server and its one-time link."""
    server, token = local_server(Settings(options), port)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with closing(server):
        yield server, f"{server.url}/#token={token}"
