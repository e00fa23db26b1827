"""MCP over Streamable HTTP."""

import json
import os
from functools import partial

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from board_mcp.server.calls import callable_operations
from board_mcp.toolkit import manifest
from tests.support.agents import MODERN_META, REPORT, Caller
from tests.support.team import Browser, Serving

MODERN = {"MCP-Protocol-Version": "2026-07-28"}


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


class HttpAgent(Caller):
    def __init__(self, url, key, path="/mcp"):
        self.post = partial(Browser(url, key).send, "POST", path)

    def attempt(self, tool, arguments):
        reply = self.post(message("tools/call", name=tool, arguments=arguments))[2]
        if "error" in reply:
            return {"ok": False, "code": reply["error"]["code"]}, True
        return json.loads(reply["result"]["content"][0]["text"]), reply["result"].get("isError", False)

    def offered(self):
        return {name for toolset in self("find_tools")["toolsets"] for name in toolset["tools"]}


@pytest.fixture
def key(team):
    key = team.add_user("ada")
    Browser(team.url, key)("create_board", name="Shop")
    return key


@pytest.fixture
def ada(team, key):
    return HttpAgent(team.url, key)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_client_plans_claims_and_hands_over(team, key, mode):
    async def work():
        async with (
            httpx2.AsyncClient(headers={"X-API-Key": key}) as http,
            Client(streamable_http_client(f"{team.url}/mcp", http_client=http), mode=mode) as client,
        ):
            listed = [tool.name for tool in (await client.list_tools()).tools]
            assert "get_next_task" in listed and "complete_card" not in listed
            await client.call_tool("create_card", {"title": "First"})
            briefing = (await client.call_tool("get_next_task", {})).structured_content
            assert "machine that has the code" in briefing["toComplete"]
            moved = await client.call_tool("move_card", {"card": "SHOP-1", "column": "review"})
            assert moved.structured_content["column"] == "Review"
            assert "First" in (await client.read_resource("card://SHOP-1")).contents[0].text

    anyio.run(work)


def test_each_request_brings_its_own_key_and_the_hosts_are_not_touched(team, key, ada, monkeypatch):
    monkeypatch.setenv("BOARD_MCP_API_KEY", key)
    for stranger in (Browser(team.url), Browser(team.url, "bmk_wrong"), team.browser("ada")):
        status, headers, _ = stranger.send("POST", "/mcp", message("tools/list"))
        assert (status, headers["WWW-Authenticate"]) == (401, "Bearer")
    bob, card = HttpAgent(team.url, team.add_user("bob")), ada.add(assignee="me")
    assert (ada.keys(mine=True), bob.keys(mine=True), bob("board_status")["user"]) == ([card], [], "bob")
    ada("claim_card", card=card)
    bob.refused("CARD_TAKEN", "claim_card", card=card)
    HttpAgent(team.url, team.add_user("vera", "viewer")).refused("FORBIDDEN", "create_card", title="x")
    assert not list(team.home.glob("*.json"))


def test_only_board_tools_are_offered(ada):
    tools, operations = set(manifest.toolset_of_tool()), set(callable_operations())
    assert ada.offered() - operations == {"board_status", "find_tools", *manifest.CALLERS.values()}
    for name in (tools | operations) - ada.offered():
        for tool, arguments in ((name, {}), ("call_write", {"tool": name}), ("call_guarded", {"tool": name})):
            assert ada.attempt(tool, arguments)[1], name
    for hidden in ({"cwd": "/"}, {"site": {}}, {"baseline": {}}):
        ada.refused("UNKNOWN_ARGUMENT", "get_next_task", **hidden)
    ada.refused("UNKNOWN_ARGUMENT", "add_attachment", card=ada.add(), path="README.md")


def test_completing_is_said_to_need_the_callers_own_machine(ada, member):
    card = ada("claim_card", card=ada.add())["card"]["key"]
    for refusal in (
        ada.refused("WORKSPACE_REQUIRED", "complete_card", card=card, **REPORT),
        ada.refused("GATE_REQUIRED", "move_card", card=card, column="done"),
    ):
        assert "machine that has the code" in refusal["message"] and "next" not in refusal


def test_among_several_boards_the_url_or_the_call_chooses(team, key, ada):
    ada("call_write", tool="create_board", arguments={"name": "Site"})
    assert "/mcp?board=" in ada.refused("BOARD_REQUIRED", "search_cards")["message"]
    assert HttpAgent(team.url, key, "/mcp?board=site").add() == "SITE-1"
    assert ada("call_read", tool="search_cards", board="Site")["total"] == 1


CALL = message("tools/call", name="my_work", _meta=MODERN_META)
CALL_HEADERS = {**MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "my_work"}
FUTURE = message("tools/list", _meta={**MODERN_META, "io.modelcontextprotocol/protocolVersion": "2099-01-01"})


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (CALL, CALL_HEADERS, 200, None),
        (CALL, {**CALL_HEADERS, "Mcp-Name": "=?base64?bXlfd29yaw==?="}, 200, None),
        (CALL, {**CALL_HEADERS, "Mcp-Name": "other"}, 400, -32020),
        (CALL, {**CALL_HEADERS, "Mcp-Method": ""}, 400, -32020),
        (CALL, {**CALL_HEADERS, "MCP-Protocol-Version": ""}, 400, -32020),
        (CALL, {**CALL_HEADERS, "Content-Type": "text/plain"}, 415, -32600),
        (FUTURE, MODERN, 400, -32020),
        (FUTURE, {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
        (message("tools/list"), MODERN, 400, -32602),
        (message("ping", _meta=MODERN_META), {**MODERN, "Mcp-Method": "ping"}, 404, -32601),
        (message("nothing"), {}, 200, -32601),
        (b"{", {}, 400, -32700),
        ({"id": 1}, {}, 400, -32600),
        ([], {}, 400, -32600),
        ([message("ping"), message("ping")], {}, 200, None),
        ({"jsonrpc": "2.0", "method": "notifications/initialized"}, {}, 202, None),
    ],
)
def test_statuses_and_codes(ada, body, headers, status, code):
    answered, _, reply = ada.post(body, headers)
    assert (answered, reply.get("error", {}).get("code") if isinstance(reply, dict) else None) == (
        status,
        code,
    )


def test_http_serves_this_workspace_to_local_clients_with_its_token(program, repo, tmp_path):
    with Serving(program, "--http", 0, cwd=repo) as serving:
        url, token = serving.url.removesuffix("/mcp"), serving.said["token"]
        assert url.startswith("http://127.0.0.1:")
        assert Browser(url).send("POST", "/mcp", message("ping"))[0] == 401
        assert Browser(url, token).send("POST", "/api/call", {"name": "list_boards"})[0] == 404
        agent = HttpAgent(url, token)
        assert agent.post(message("ping"), {"Origin": "http://other.example.com"})[0] == 403
        assert set(manifest.toolset_of_tool()) - agent.offered() == {
            "login",
            "logout",
            "auth_setup",
            "select_board",
        }
        card = agent.add()
        worktree = repo.add_worktree(tmp_path / "second")
        agent.refused("CWD_REQUIRED", "get_next_task")
        agent("get_next_task", cwd=str(worktree))
    with Serving(program, "http", cwd=repo, env={**os.environ, "BOARD_MCP_HTTP_PORT": "0"}) as serving:
        agent = HttpAgent(serving.url.removesuffix("/mcp"), token)
        assert "stalled" not in agent("get_card", card=card)["claim"]
        worktree.edit()
        agent.pass_checks(card, cwd=str(worktree))
        assert agent.complete(card, cwd=str(worktree))["verified"] == "tested"
