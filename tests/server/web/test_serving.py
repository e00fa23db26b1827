import json
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from board_mcp.board.page.lanes import board_lanes
from board_mcp.board.page.live import board_outline
from board_mcp.toolkit.errors import Refusal
from tests.support.needs import ROOT
from tests.support.team import Browser, Team

WEB = ROOT / "board_mcp/server/web"
FILES = sorted(WEB.rglob("*.*"))


def status_of(address, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(address, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def test_the_page_is_small():
    assert sum(path.stat().st_size for path in FILES) < 300_000


def test_the_command_serves_the_page_from_the_zip_and_keeps_the_token_off_command_lines(
    archive, repo, state, tmp_path, monkeypatch
):
    state.mkdir(mode=0o700)
    (state / "builds").write_text("Nothing can be unpacked here.")
    (tmp_path / "browser").write_text('#!/bin/sh\necho "$1"\n')
    (tmp_path / "browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser"))
    with subprocess.Popen(
        [sys.executable, archive, "--json", "web", "--port", "0"], cwd=repo, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            opened, printed = sorted(process.stdout.readline().strip() for _ in range(2))
            link = json.loads(printed)["url"]
            (private,) = state.glob("web-*.html")
            assert (
                opened == private.as_uri()
                and link in private.read_text()
                and private.stat().st_mode & 0o077 == 0
            )
            origin, _, rest = link.partition("/?")
            assert rest.startswith("board=b_")
            for path in FILES:
                with urllib.request.urlopen(f"{origin}/static/{path.relative_to(WEB)}") as response:
                    assert response.read() == path.read_bytes()
                    assert "script-src 'self';" in response.headers["Content-Security-Policy"]
            assert status_of(response.url, **{"If-None-Match": response.headers["ETag"]}) == 304
            assert {
                status_of(f"{origin}/static/{name}") for name in ("none.js", "..%2Fpage.py", "page.py")
            } == {404}
        finally:
            process.terminate()
    assert process.returncode == 0 and not private.exists()


def test_a_folder_on_a_team_server_opens_its_board_there(cli, tmp_path, monkeypatch):
    with Team(tmp_path / "server") as team:
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        monkeypatch.setenv("BOARD_MCP_API_KEY", key := team.add_user("dev"))
        board = Browser(team.url, key)("create_board", name="Site")["id"]
        assert cli("--board", "site", "web", "--no-open") == f"{team.url}/?board={board}\n"


def test_the_outline_names_only_what_is_new(agent):
    agent.add()
    event = agent.step(board_outline)["event"]
    assert agent.step(board_outline, since=event)["changes"] == []
    agent("add_comment", card=agent.add(), text="A note")
    changes = agent.step(board_outline, since=event)["changes"]
    assert [(change["key"], change["kind"]) for change in changes] == [
        ("API-2", "commented"),
        ("API-2", "created"),
    ]


@pytest.mark.parametrize("filters", [{}, {"type": "task"}, {"q": "card"}])
def test_cells_are_cut_to_their_limits_with_the_newest_done_card_first(agent, filters):
    keys = [agent.add() for _ in range(5)]
    for key in keys[:2]:
        agent.force_done(key)
    shown = agent.step(board_lanes, limits={"/Todo": 2}, **filters)
    _, todo, _, _, done, _ = shown["lanes"][0]["cells"]
    assert shown["counts"] == [0, 3, 0, 0, 2, 0]
    assert [card["key"] for card in todo["cards"] + done["cards"]] == [keys[2], keys[3], keys[1], keys[0]]
    assert (todo["next"], done["next"]) == (keys[4], None)
    with pytest.raises(Refusal, match="limits"):
        agent.step(board_lanes, limits={"/Todo": "all"})
