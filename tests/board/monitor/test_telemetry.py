import json
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.board.monitor.events import batch, span
from tests.support.loopback import Loopback
from tests.support.postgres import free_port
from tests.support.team import Browser, Team


def dsn_of(url):
    return {"BOARD_MCP_MONITOR_DSN": url.replace("://", "://key@") + "/1"}


def leave(server):
    server.process.stdin.close()
    assert server.process.wait() == 0


def test_calls_are_reported_at_exit_and_stay_out_of_the_applications_figures(
    agent, app, start_server, repo, cli
):
    app.send(batch(span(ms=40_000)))
    server = start_server(repo, env={"BOARD_MCP_MONITOR_DSN": app.dsn})
    server("call_write", tool="create_card", arguments={"title": "Private title"})
    server.refused("CARD_NOT_FOUND", "get_card", card="99", verbosity="detailed")
    leave(server)
    cli("call", "my_work", env={"BOARD_MCP_MONITOR_DSN": app.dsn})
    overview = agent("monitor_overview")
    assert (overview["requests"]["count"], overview["errors"]["count"]) == (1, 0)
    assert [row["route"] for row in agent("monitor_endpoints")["endpoints"]] == ["GET /orders"]
    samples = {
        row["route"]: row for row in agent("monitor_transactions", platform="board-mcp")["transactions"]
    }
    assert samples["mcp.tool/create_card"]["attributes"] == {
        "mcp.outcome": "ok",
        "mcp.answer_bytes": len('{"key":"API-1"}'),
        "mcp.toolset": "core",
        "mcp.transport": "stdio",
        "mcp.verbosity": "concise",
        "mcp.board": "api",
    }
    mistake = samples["mcp.tool/get_card"]
    assert mistake["failed"] is False and mistake["attributes"]["mcp.outcome"] == "refused"
    assert samples["mcp.tool/my_work"]["attributes"]["mcp.transport"] == "cli"


@pytest.mark.embedded_only  # it breaks the local store
def test_calls_go_in_batches_and_a_fault_as_an_error_without_arguments(agent, start_server, repo, state):
    agent.add()
    arrived = threading.Semaphore(0)
    with Loopback(lambda request: (arrived.release(), (200, {}))[1]) as receiver:
        server = start_server(repo, env={**dsn_of(receiver.url), "BOARD_MCP_MONITOR_BATCH": "3"})
        for _ in range(3):
            server("search_cards", q="Private words")
        arrived.acquire()
        with closing(sqlite3.connect(state / "boards.db")) as db:
            db.execute("DROP TABLE decisions")
        assert "error" in server.request("tools/call", name="call_read", arguments={"tool": "list_decisions"})
        leave(server)
    first, fault, last = ([json.loads(line) for line in r.body.splitlines()] for r in receiver.requests)
    assert first[1]["item_count"] == 3 and last[2]["items"][0]["status"] == "error"
    assert fault[2]["exception"]["values"][0]["type"] == "OperationalError"
    assert not any(
        b"Private" in request.body or str(repo).encode() in request.body for request in receiver.requests
    )


def test_a_hanging_dead_or_mistyped_receiver_fails_no_call(start_server, repo):
    released = threading.Event()
    with Loopback(lambda request: released.wait() and None) as hanging:
        slow = {**dsn_of(hanging.url), "BOARD_MCP_MONITOR_BATCH": "1", "BOARD_MCP_MONITOR_TIMEOUT_MS": "300"}
        for env in (slow, dsn_of(f"http://127.0.0.1:{free_port()}"), {"BOARD_MCP_MONITOR_DSN": "nonsense"}):
            server = start_server(repo, env=env)
            assert len({server.add() for _ in range(5)}) == 5
            leave(server)
        released.set()


def test_a_team_servers_mcp_gives_its_own_dsn_and_reports_its_calls(tmp_path, monkeypatch):
    arrived = threading.Event()
    with (
        Loopback(lambda request: (arrived.set(), (200, {}))[1]) as receiver,
        Team(tmp_path / "server") as team,
    ):
        for name, value in {**dsn_of(receiver.url), "BOARD_MCP_MONITOR_BATCH": "1"}.items():
            monkeypatch.setenv(name, value)
        client = Browser(team.url, team.add_user("Ana", "owner"))
        client("create_board", name="Shop")
        call = {"name": "call_write", "arguments": {"tool": "monitor_setup"}}
        reply = client.post("/mcp?board=Shop", jsonrpc="2.0", id=1, method="tools/call", params=call)
        assert json.loads(reply["result"]["content"][0]["text"])["dsn"].endswith(f"@{team.url[7:]}/1")
        arrived.wait()
    attributes = json.loads(receiver.requests[0].body.splitlines()[2])["items"][0]["attributes"]
    assert (attributes["mcp.transport"]["value"], attributes["mcp.board"]["value"]) == ("http", "Shop")


def test_without_the_variable_none_of_it_is_imported(cli):
    def imports(**env):
        return cli.run("call", "my_work", env={"PYTHONVERBOSE": "1", **env}).stderr

    assert "connectors.telemetry" not in imports()
    assert "connectors.telemetry" in imports(BOARD_MCP_MONITOR_DSN="nonsense")
