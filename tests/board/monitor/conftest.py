import os
import threading
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from board_mcp.server.hosting import local_server
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.system import clock
from tests.board.monitor.events import envelope
from tests.support.agents import Caller
from tests.support.team import Browser, Team


class Reporter:
    """An application with a DSN."""

    def __init__(self, dsn):
        self.dsn, parts = dsn, urlsplit(dsn)
        self._client = Browser(f"http://{parts.hostname}:{parts.port}")
        self.path = f"/api{parts.path}/envelope/?sentry_version=7&sentry_key={parts.username}"

    def post(self, body, path=None, method="POST", **headers):
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        return self._client.send(method, path or self.path, body, sent)

    def send(self, *items, **header):
        status, _, answer = self.post(envelope(*items, **header))
        assert (status, answer) == (200, {})


class Member(Caller):
    def __init__(self, team, name):
        self.team, self._browser = team, team.browser(name)

    def attempt(self, tool, arguments):
        reply = self._browser.attempt(tool, arguments)
        return (pruned(reply["answer"], ("errors", "events")), False) if reply["ok"] else (reply, True)


@pytest.fixture(params=["sqlite", "postgres"])
def owner(request, tmp_path):
    """Of a board on a team server, on each engine."""
    is_postgres = request.param == "postgres"
    options = {"database": request.getfixturevalue("postgres").new_database()} if is_postgres else {}
    with Team(tmp_path / "server", **options) as team:
        team.add_user("Ana", "owner")
        member = Member(team, "Ana")
        member("create_board", name="Shop")
        yield member


@pytest.fixture
def shop(owner):
    return Reporter(owner("monitor_setup", url=owner.team.url)["dsn"])


@pytest.fixture
def app(agent):
    """Reports to the agent's own board, as through `web` or its team server."""
    if os.environ.get("TEST_TRACKER"):
        yield Reporter(agent("monitor_setup")["dsn"])
        return
    with closing(local_server(agent.app.machine.settings)[0]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Reporter(agent("monitor_setup", url=server.url)["dsn"])


@pytest.fixture
def wait(monkeypatch):
    """Stops the server's clock a little ahead of the real one, and moves it on by minutes."""
    moment = [clock.now() + 2000]
    monkeypatch.setattr(clock, "now", lambda: moment[0])

    def forward(minutes):
        moment[0] += int(minutes * clock.MINUTE)

    return forward
