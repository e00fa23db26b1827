import json
import os
import shutil
import subprocess
import time

import jsonschema
import pytest

from board_mcp.mcp.messages import MAX_MESSAGE_BYTES, Peer
from board_mcp.mcp.server import Exchange, Server
from tests.support.agents import MODERN_META
from tests.support.needs import shared_json

LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


def conforms(value, revision, name):
    schema = shared_json(f"reference/mcp-schema/{revision}.json")
    jsonschema.validate(
        value, {**schema, "$ref": f"#/{'$defs' if '$defs' in schema else 'definitions'}/{name}"}
    )
    return value


@pytest.fixture
def server(start_server, repo):
    return start_server(repo)


@pytest.mark.parametrize("revision", [*LEGACY, "2026-07-28"])
def test_replies_meet_the_official_schema(start_server, repo, revision):
    meta = {} if revision in LEGACY else {"_meta": MODERN_META}
    server = start_server(
        repo, "--toolsets", "full", "--structured", "always", revision=None if meta else revision
    )
    if meta:
        conforms(server.request("server/discover", **meta)["result"], revision, "DiscoverResult")
    else:
        assert (
            conforms(server.introduction["result"], revision, "InitializeResult")["protocolVersion"]
            == revision
        )
    tool = conforms(server.request("tools/list", **meta)["result"], revision, "ListToolsResult")["tools"][0]
    assert ("annotations" in tool, "outputSchema" in tool) == (revision > LEGACY[0], revision > LEGACY[1])
    for arguments in ({"title": "x"}, {}):
        result = server.request("tools/call", name="create_card", arguments=arguments, **meta)["result"]
        conforms(result, revision, "CallToolResult")
        assert ("structuredContent" in result) == (bool(arguments) and revision > LEGACY[1])
    conforms(server.request("nothing", **meta), revision, "JSONRPCMessage")


def test_the_era_is_decided_for_each_message(start_server, repo):
    server = start_server(repo, "--list-ttl-ms", "5", revision=None)
    modern = server.request("tools/list", _meta=MODERN_META)["result"]
    assert (modern["resultType"], modern["ttlMs"], modern["cacheScope"]) == ("complete", 5, "public")
    assert (
        server.request("initialize", protocolVersion="2026-07-28")["result"]["protocolVersion"]
        == "2025-11-25"
    )
    assert set(server.request("tools/list", _meta={"progressToken": 1})["result"]) == {"tools"}
    discovered = server.request("server/discover", _meta=MODERN_META)["result"]
    assert discovered["supportedVersions"] == ["2026-07-28"] and len(discovered["instructions"]) < 500
    assert server.request("ping")["result"] == {}


def test_every_mistake_gets_its_error_and_the_server_goes_on(server):
    def request(method, **params):
        return {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}

    version = "io.modelcontextprotocol/protocolVersion"
    for message, code in [
        (b"{not json", -32700),
        (b"\xff\xfe", -32700),
        (b'{"jsonrpc":"2.0","id":NaN,"method":"ping"}', -32700),
        (b"[" * 100_000, -32700),
        (b'{"a":' * 100 + b"1" + b"}" * 100, -32700),
        (b'"' + b"x" * MAX_MESSAGE_BYTES + b'"', -32600),
        (7, -32600),
        ([], -32600),
        ([request("initialize")], -32600),
        ([request("tools/list", _meta=MODERN_META)], -32600),
        ({"jsonrpc": "2.0", "id": None, "method": "ping"}, -32600),
        ({"jsonrpc": "2.0", "id": 0, "method": ["ping"]}, -32600),
        ({"id": 0, "method": "ping"}, -32600),
        ({**request("ping"), "params": [1]}, -32602),
        (request("nothing"), -32601),
        (request("ping", _meta=MODERN_META), -32601),
        (request("server/discover"), -32602),
        (request("tools/list", _meta={version: "2026-07-28"}), -32602),
        (request("tools/list", _meta={**MODERN_META, version: "2025-11-25"}), -32022),
        (request("tools/list", cursor="x"), -32602),
        (request("tools/call", name="nothing"), -32602),
        (request("tools/call", name={}), -32602),
    ]:
        server.send(message)
        reply = server.receive()
        assert reply["error"]["code"] == code, str(message)[:200]
        assert reply.get("id", "none") == (0 if isinstance(message, dict) and message["id"] == 0 else "none")
    assert server.add() == "API-1"


def test_notifications_replies_and_blank_lines_get_no_answer(server):
    for message in (
        {"method": "anything"},
        {"id": 5, "result": {}},
        {"method": "notifications/cancelled", "params": {"requestId": 0}},
    ):
        server.send({"jsonrpc": "2.0", **message})
    server.send(b"  \r")
    assert server.request("ping")["result"] == {}


def test_a_batch_gets_an_array(start_server, repo):
    server = start_server(repo, revision="2025-03-26")
    call = {"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": {"name": "my_work"}}
    server.send([{"jsonrpc": "2.0", "method": "notifications/x"}])
    server.send(
        [
            {"jsonrpc": "2.0", "id": "a", "method": "ping"},
            {"jsonrpc": "2.0", "method": "notifications/x"},
            call,
            1,
        ]
    )
    assert [(reply["id"], "result" in reply) for reply in server.receive()] == [
        ("a", True),
        ("b", True),
        (None, False),
    ]


def test_text_is_utf_8_whatever_the_locale(start_server, repo):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    server = start_server(repo.write("ação.py", ""), env=ascii_only)
    params = {"name": "create_card", "arguments": {"title": "ação 🚀 \u2028"}}
    server.send(
        json.dumps(
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, ensure_ascii=False
        ).encode()
    )
    server.receive()
    assert server("get_next_task")["card"]["title"] == "ação 🚀 \u2028"
    server.refused("INVALID_ARGUMENT", "create_card", title="lone \ud800")
    server.refused("UNKNOWN_ARGUMENT", "create_card", **{"\ud800": 1})


def test_piped_calls_run_in_order_and_are_answered_before_the_end(program, repo):
    calls = [{"name": "create_card", "arguments": {"title": str(number)}} for number in range(1, 51)]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": at, "method": "tools/call", "params": call})
        for at, call in enumerate(calls, 1)
    ]
    done = subprocess.run(program, cwd=repo, input="\n".join(lines), capture_output=True, text=True)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr, sorted(reply["id"] for reply in replies)) == (
        0,
        "",
        list(range(1, 51)),
    )
    assert {reply["result"]["structuredContent"]["key"] for reply in replies} == {
        f"API-{n}" for n in range(1, 51)
    }


def test_a_slow_call_blocks_no_other_and_cancelling_ends_its_child(start_server, repo, tmp_path):
    slow_git = tmp_path / "bin/git"
    slow_git.parent.mkdir()
    slow_git.write_text(f"#!/bin/sh\ncat; echo $$ >> {tmp_path}/pids; exec {shutil.which('sleep')} 100\n")
    slow_git.chmod(0o755)
    server = start_server(repo, env={"PATH": f"{slow_git.parent}:{os.environ['PATH']}"})
    key = server.add()
    slow = server.ask("tools/call", name="get_next_task")
    assert server("get_card", card=key)["column"] == "Todo"
    while not (tmp_path / "pids").exists() or len(pids := (tmp_path / "pids").read_text().split()) < 2:
        time.sleep(0.01)
    server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}})
    while subprocess.run(["ps", "-p", ",".join(pids)], capture_output=True).returncode == 0:
        time.sleep(0.01)
    assert server("get_card", card=key)["column"] == "Todo"


def test_progress_rises_and_is_sent_only_when_asked_for(start_server, repo):
    server = start_server(repo)
    key = server.add()
    server.ask("tools/call", name="claim_card", arguments={"card": key}, _meta={"progressToken": "t"})
    notes = []
    while "id" not in (message := server.receive()):
        notes.append(conforms(message, "2025-11-25", "ProgressNotification")["params"])
    assert notes and all(note["progressToken"] == "t" for note in notes)
    assert [note["progress"] for note in notes] == sorted({note["progress"] for note in notes})
    assert server("claim_card", card=key)["resumed"]


def test_a_fault_is_an_internal_error_without_a_traceback(agent, capsys):
    server = Server(agent.app.toolbox.catalog, lambda: 1 / 0, "")
    reply = server.reply(
        Exchange({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "my_work"}}, Peer())
    )
    assert reply["error"]["code"] == -32603 and "Traceback" not in json.dumps(reply)
    assert "ZeroDivisionError" in capsys.readouterr().err
