"""Whatever arrives gets an answer or a refusal, never a fault. `TEST_ROUNDS` sets how much arrives."""

import json
import os
import random
import resource
import time

import pytest

from board_mcp.mcp.messages import INTERNAL_ERROR
from board_mcp.toolkit import manifest
from board_mcp.toolkit.system.jsontext import to_bytes
from tests.support.agents import MODERN_META

ROUNDS = int(os.environ.get("TEST_ROUNDS", 1500))
MOST_SECONDS, MOST_BYTES = 10, 2**31
# These stay within the board and the repository.
TOOLSETS = ("core", "cards", "planning", "reports", "monitor")
LEFT_OUT = ("cwd", "wait")  # one leaves the repository, and the other is meant to take long
WORDS = """0 1 2 3 -1 １ ² API-1 API-2 api-3 API-0 E-1 me none current S1 S0 todo done cancelled Review card İß [bug]
2027-01-31 0001-01-01 9999-12-31 31/02/2027 today 7d 0d 99999999d +25:00 UTC app.py src/** [ {a,b}
' " % _ * \\ - -- .. /"""
TEXTS = [
    *WORDS.split(),
    *("", " ", "\0", "\n", "\ud800", "NEAR(a b)", 'a "b'),
    *("🙂" * 50, "9" * 30, "API-" + "9" * 19, "x" * 60, "ab " * 30),
]
NUMBERS = [0, 1, 2, 3, -1, 100, 0.5, 2**31, 2**63, 1e308, 1e-320]


def fitting(schema, chance):
    """A value that mostly passes the schema, so that it reaches the tool."""
    if "enum" in schema:
        return chance.choice(schema["enum"])
    kind = schema.get("type")
    if kind == "object":
        given = schema.get("properties", {})
        wanted = [
            name
            for name in given
            if name in schema.get("required", ()) or chance.random() < 2 / (len(given) + 2)
        ]
        return {name: fitting(given[name], chance) for name in wanted if name not in LEFT_OUT}
    if kind == "array":
        return [fitting(schema.get("items", {}), chance) for _ in range(chance.randint(0, 3))]
    if kind in ("integer", "number"):
        return chance.choice([*NUMBERS, schema.get("maximum", 1)])
    if kind == "string" and schema.get("maxLength") == 60 and chance.random() < 0.8:
        return str(chance.randint(1, 6))  # a card that exists
    return chance.choice([True, False] if kind == "boolean" else TEXTS)


@pytest.mark.parametrize("seed", range(2))
def test_every_tool_answers_or_refuses_odd_arguments(agent, seed):
    chance = random.Random(seed)
    tools = sorted(name for name, toolset in manifest.toolset_of_tool().items() if toolset in TOOLSETS)
    tools = [name for name in tools if name not in (*manifest.CALLERS.values(), "monitor_configure")]
    agent(
        "create_cards_bulk", cards=[{"title": f"Card {number}", "criteria": ["One"]} for number in range(6)]
    )
    answered = set()
    for _ in range(ROUNDS):
        tool = chance.choice(tools)
        arguments, began = fitting(manifest.entry(tool)["input"], chance), time.monotonic()
        try:
            answer, refused = agent.attempt(tool, arguments)
        except Exception as fault:
            raise AssertionError(ascii((tool, arguments))) from fault
        assert time.monotonic() - began < MOST_SECONDS and len(to_bytes(answer)) < 50_000, (tool, arguments)
        assert not refused or (answer["message"] and answer["code"] != "SERVER_FAULT"), (tool, arguments)
        answered.update([] if refused else [tool])
    assert len(answered) > 0.6 * len(tools)


MESSAGES = [
    (
        "initialize",
        {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}},
    ),
    ("server/discover", {"_meta": MODERN_META}),
    ("tools/list", {"cursor": "", "_meta": MODERN_META}),
    ("tools/call", {"name": "get_card", "arguments": {"card": "1"}, "_meta": {"progressToken": 1}}),
    ("tools/call", {"name": "call_read", "arguments": {"tool": "get_plan", "arguments": {"epic": "1"}}}),
    ("resources/read", {"uri": "card://API-1"}),
    ("prompts/get", {"name": "plan-feature", "arguments": {"feature": "Search"}}),
    (
        "completion/complete",
        {
            "ref": {"type": "ref/prompt", "name": "work-next-card"},
            "argument": {"name": "board", "value": "a"},
            "context": {"arguments": {"board": "api"}},
        },
    ),
    ("notifications/cancelled", {"requestId": 1}),
]
SPLINTERS = [
    b"[" * 5000,
    b'{"a":' * 5000,
    b"9" * 5000,
    b"NaN",
    b"1e999",
    b"\xff",
    b"\0",
    b"\\u",
    b"\\ud800",
    b"\r",
    b'"',
]


def with_one_change(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.85:
        name = chance.choice(sorted(value))
        return {**value, name: with_one_change(value[name], chance)}
    return chance.choice(
        [None, True, [], {}, [value], [[]], {"a": value}, chance.choice(TEXTS), chance.choice(NUMBERS)]
    )


def test_the_server_answers_any_line_and_goes_on(start_server, repo):
    chance, server = random.Random(1), start_server(repo)
    server.add()
    if hasattr(resource, "prlimit"):
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for number in range(ROUNDS):
        method, params = chance.choice(MESSAGES)
        message = {"jsonrpc": "2.0", "id": "fuzzed", "method": method, "params": params}
        line = json.dumps(with_one_change(message, chance)).encode()
        if chance.random() < 0.3:
            at = chance.randrange(len(line))
            line = line[:at] + chance.choice(SPLINTERS) + line[at + chance.choice([0, 1, 5, 500]) :]
        server.send(line)
        marker = server.ask("tools/call", name="get_card", arguments={"card": "1"})
        while (
            not isinstance(reply := server.receive(MOST_SECONDS), dict)
            or reply.get("id") != marker
            or "Todo" not in str(reply)
        ):
            assert str(INTERNAL_ERROR) not in str(reply), (number, line[:500])
    assert server("search_cards")["total"] == 1
