"""A page waits for the next change."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from board_mcp.server.page import watching
from board_mcp.server.page.watching import Watcher
from tests.server.web.reading import tile
from tests.support.engines import on_both_engines
from tests.support.team import Browser, Team


def test_an_idle_page_has_one_request_open_and_makes_no_other(agent, open_board):
    agent.add()
    page = open_board()
    asked = []
    with page.expect_request("**/api/changes"):
        key = agent.add()
    page.on("request", lambda request: asked.append(request.url))
    expect(tile(page, key)).to_be_visible()
    page.clock.install()
    page.clock.run_for(60_000)
    assert len(asked) <= 1


@on_both_engines
def test_a_change_through_one_replica_wakes_a_page_on_another(team, tmp_path, monkeypatch):
    team.add_user("owner")
    team.add_user("dev")
    owner = team.browser("owner")
    board = owner("create_board", name="API")["id"]
    database = team.service.database or team.store.path
    with Team(tmp_path / "replica", database=database) as replica, ThreadPoolExecutor() as pool:
        page = replica.browser("dev")

        def signs_changed_by(name, **arguments):
            seen = page.post("/api/changes", board=board)["signs"]
            waiting = pool.submit(page.post, "/api/changes", board=board, seen=seen)
            while not (replica.service.watcher._waiting or waiting.done()):
                threading.Event().wait(0.005)
            owner(name, **arguments)
            return [name for name, sign in waiting.result()["signs"].items() if sign != seen[name]]

        assert signs_changed_by("create_card", title="New") == ["event"]
        assert signs_changed_by("remove_member", user="dev") == ["accounts"]
        assert page.code("/api/changes", board=board) == "BOARD_NOT_FOUND"
        assert Browser(replica.url).code("/api/changes", board=board) == "AUTH_REQUIRED"

        monkeypatch.setattr(watching, "LONGEST_WAIT_SECONDS", 0.1)
        seen = owner.post("/api/changes", board=board)["signs"]
        assert owner.post("/api/changes", board=board, seen=seen)["signs"] == seen


@pytest.mark.parametrize(("is_busy", "woken"), [(False, 8), (True, 1)])
def test_one_reading_serves_all_pages_and_they_take_turns_while_agents_keep_the_server_busy(is_busy, woken):
    readings = []
    watcher = Watcher(lambda boards, in_full: readings.append(boards) or {"b": {"event": 2}}, is_shared=True)
    pages = [watching._Page("b", {"event": 1}) for _ in range(50)]
    watcher._waiting = dict.fromkeys(pages)
    for _ in range(10_000 if is_busy else 1):
        watcher.count_work(25)
    watcher._wake_those_behind(in_full=False)
    assert readings == [{"b"}]
    assert sum(page.woken.is_set() for page in pages) == woken
