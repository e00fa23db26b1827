"""Real Firefox, through geckodriver. Playwright drives only its own build of it."""

import os
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager

from tests.support.team import Browser

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = os.environ.get("TEST_GECKODRIVER") or shutil.which("geckodriver")
ENTER, ESCAPE, LEFT, DOWN = "\ue007", "\ue00c", "\ue012", "\ue015"
_PATIENCE_MS = 30_000


class Firefox:
    """Elements are found by XPath. Each search waits until there is one."""

    def __init__(self, driver):
        self._driver, self._session = driver, ""
        options = {"binary": FIREFOX, "args": ["-headless", "-width=1440", "-height=900"]}
        wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": _PATIENCE_MS}}
        self._session = "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def send(self, path, method="POST", **body):
        status, _, answer = self._driver.send(method, f"/session{self._session}{path}", body or b"{}")
        assert status == 200, answer
        return answer["value"]

    def find(self, xpath):
        (element,) = self.send("/element", using="xpath", value=xpath).values()
        return element

    def click(self, xpath):
        self.send(f"/element/{self.find(xpath)}/click")

    def type(self, xpath, text):
        self.send(f"/element/{self.find(xpath)}/value", text=text)


@contextmanager
def firefox():
    with subprocess.Popen(
        [GECKODRIVER, "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as driver:
        try:
            port = re.search(rb":(\d+)$", driver.stdout.readline().strip())[1].decode()
            threading.Thread(target=driver.stdout.read, daemon=True).start()
            browser = Firefox(Browser(f"http://127.0.0.1:{port}"))
            try:
                yield browser
            finally:
                browser.send("", "DELETE")
        finally:
            driver.terminate()
