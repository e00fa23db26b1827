import json
import time

import pytest

from board_mcp.crew import transcripts
from board_mcp.crew.clients import CLIENTS, any_command
from board_mcp.crew.clients.launch import Launch, Powers
from board_mcp.crew.clients.reading import AgentOutput
from board_mcp.crew.clients.roster import Pause

CLAUDE_429 = {
    "type": "result",
    "subtype": "success",
    "is_error": True,
    "api_error_status": 429,
    "result": "No",
}
PLAN_LIMIT = {
    "type": "rate_limit_event",
    "rate_limit_info": {"status": "rejected", "resetsAt": 2_000_000_000},
}


def codex_failure(message):
    return {"type": "turn.failed", "error": {"message": message}}


def read(name, status, *lines):
    client = CLIENTS.get(name) or any_command(name)
    reading = AgentOutput(client.readers)
    for line in lines:
        reading.take(line if isinstance(line, str) else json.dumps(line))
    reading.conclude(status, client.exit_statuses)
    return reading


@pytest.mark.parametrize(
    ("client", "status", "line", "trouble"),
    [
        ("claude-code", 1, CLAUDE_429, "limit"),
        ("claude-code", 1, {**CLAUDE_429, "api_error_status": 401}, "sign-in"),
        ("claude-code", 1, {**CLAUDE_429, "api_error_status": 400}, None),
        ("claude-code", 1, {"type": "result", "subtype": "error_max_budget_usd", "is_error": True}, "budget"),
        ("claude-code", 0, {"type": "result", "is_error": False, "result": "Handled HTTP 429"}, None),
        ("codex", 1, codex_failure("exceeded retry limit, last status: 429 Too Many Requests"), "limit"),
        ("codex", 1, codex_failure("You've hit your usage limit."), "limit"),
        ("codex", 1, codex_failure("unexpected status 401 Unauthorized: no"), "sign-in"),
        ("codex", 0, {"type": "error", "message": "status 429, retrying"}, None),
        ("gemini", 173, "", "limit"),
        ("gemini", 41, "", "sign-in"),
        ("gemini", 145, "", "sign-in"),
        (
            "opencode",
            1,
            {"type": "error", "sessionID": "s", "error": {"name": "E", "data": {"statusCode": 429}}},
            "limit",
        ),
        ("copilot", 1, {"type": "session.error", "data": {"errorType": "rate_limit"}}, "limit"),
        ("wrapper", 1, CLAUDE_429, "limit"),
        ("wrapper", 1, codex_failure("last status: 429"), "limit"),
        ("wrapper", 75, "", "limit"),
        ("wrapper", 1, "Error: 429 Too Many Requests", "limit"),
        ("wrapper", 0, "Error: 429 Too Many Requests", None),
        ("wrapper", 1, 'File "limiter.py", line 429, in rate_limit', None),
        ("wrapper", 1, '{"type": ["result"], "data": 3', None),
    ],
)
def test_trouble_is_judged_by_each_clients_own_signals(client, status, line, trouble):
    assert read(client, status, line).trouble == trouble


def test_a_limit_lasts_until_it_resets_and_backs_off_where_that_is_unknown(monkeypatch):
    pause, now, waits = Pause(), 1000.0, []
    monkeypatch.setattr(time, "time", lambda: now)
    for _ in range(10):
        pause.begin(None)
        pause.begin(None)  # a second agent meets the same limit
        waits.append(pause.until - now)
        now = pause.until
    assert waits == [5, 10, 20, 40, 80, 160, 320, 640, 900, 900]
    pause.begin(read("claude-code", 1, PLAN_LIMIT, CLAUDE_429).resets_at)
    assert pause.until == 2_000_000_000


def test_a_resumed_sessions_totals_replace_the_earlier_ones_and_a_new_sessions_add():
    def result(cost):
        return json.dumps({"type": "result", "is_error": False, "total_cost_usd": cost})

    reading = read("claude-code", 0, result(1))
    reading.restart(resumed=True)
    reading.take(result(3))
    reading.restart(resumed=False)
    reading.take(result(2))
    assert reading.cost == 5


@pytest.mark.parametrize("name", CLIENTS)
def test_no_client_is_let_off_its_permissions(name):
    invocation = CLIENTS[name].start(
        Launch(
            "PROMPT", ["python", "board.pyz"], Powers("listed", ["make test"]), "/worktree", "/scratch", []
        )
    )
    said = " ".join(invocation.words).lower()
    assert [flag for flag in ("bypass", "danger", "yolo", "allow-all-tools", "--auto ") if flag in said] == []
    assert "PROMPT" in (invocation.standard_input, invocation.words[-1])


def test_a_transcript_keeps_its_start_and_its_end(agent, monkeypatch):
    monkeypatch.setattr(transcripts, "MOST_BYTES", 1000)
    kept = transcripts.Transcripts(agent.app.workspace(writing=True))
    for number in range(500):
        kept.append("API-1", 1, [f"line {number}"])
    text = kept.read("API-1", 1)
    assert len(text) <= 1000
    assert text.startswith("line 0\n")
    assert text.endswith("line 499\n")


def test_last_words_are_scrubbed_before_their_beginning_is_cut_off():
    reading = read("./agent", 1, "bad token ghp_" + "S3CRET" * 6 + " x" * 135)
    assert "S3CRET" not in reading.error
