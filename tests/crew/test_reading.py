import json
import time
from datetime import datetime

import pytest

from board_mcp.crew import transcripts
from board_mcp.crew.clients import CLIENTS, any_command
from board_mcp.crew.clients.reading import AgentOutput
from board_mcp.crew.clients.roster import Pause
from board_mcp.crew.clients.trouble import reset_time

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


SPEAKING = {"type": "assistant", "message": {"content": [{"type": "text", "text": "On it"}]}}
RETRYING = {"type": "system", "subtype": "api_retry", "error_status": 500}


def codex_failure(message):
    return {"type": "turn.failed", "error": {"message": message}}


def read(name, status, *lines):
    client = CLIENTS.get(name) or any_command(name)
    reading = AgentOutput(client.readers)
    for line in lines:
        for part in (line if isinstance(line, str) else json.dumps(line)).split("\n"):
            reading.take(part)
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
        ("claude-code", 1, {**CLAUDE_429, "api_error_status": 500}, "outage"),
        (
            "claude-code",
            1,
            {**CLAUDE_429, "api_error_status": None, "result": "Unable to connect to API"},
            "outage",
        ),
        (
            "claude-code",
            1,
            {**CLAUDE_429, "api_error_status": 400, "result": "Credit balance is too low"},
            "credit",
        ),
        (
            "claude-code",
            1,
            {**CLAUDE_429, "api_error_status": 400, "result": "Bad: status 429 in a tool"},
            None,
        ),
        (
            "claude-code",
            1,
            {**CLAUDE_429, "api_error_status": None, "result": "Connection dropped"},
            "outage",
        ),
        ("codex", 1, codex_failure("Your workspace is out of credits."), "credit"),
        ("codex", 1, codex_failure("stream disconnected before completion"), "outage"),
        ("wrapper", 1, "FAILED test_burst - expected status 429 with Retry-After: 3600", None),
        ("wrapper", 1, "AssertionError: 401 Unauthorized", None),
        ("wrapper", 1, "--- FAIL: TestLogin\n    login.go:9: 401 Unauthorized", None),
        ("wrapper", 1, "  1 failing\n  1) limiter:\n     Error: 429 Too Many Requests", None),
        ("wrapper", 1, "3 passed\nError: 429 Too Many Requests", "limit"),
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


@pytest.mark.parametrize(
    ("message", "ends"),
    [
        ("You've hit your usage limit. Upgrade to Pro, or try again at 8:11 PM.", "2027-03-01T20:11"),
        ("try again at 6:00 AM.", "2027-03-02T06:00"),
        ("try again at 5:59 PM.", "2027-03-01T17:59"),
        ("try again at Mar 4th, 2027 8:11 PM.", "2027-03-04T20:11"),
        ("You've hit your limit · resets 11pm (Asia/Tokyo)", "2027-03-02T23:00+09:00"),
        ("You've hit your weekly limit · resets Mar 5 at 9:30am", "2027-03-05T09:30"),
        ("Your quota will reset after 2h3m0s.", "2027-03-01T20:03"),
        ("try again in 1 day 2 hours 5 minutes", "2027-03-02T20:05"),
        ("429, retry after 60", "2027-03-01T18:01"),
    ],
)
def test_a_limit_ends_when_its_message_says(message, ends):
    now = datetime.fromisoformat("2027-03-01T18:00" + ("+00:00" if "Tokyo" in message else ""))
    assert reset_time(message, now.timestamp()) == datetime.fromisoformat(ends).timestamp()


@pytest.mark.parametrize(
    "message", ["try again at 25:00", "resets Feb 30 at 9am", "try again later", "resets 3 rows"]
)
def test_a_message_with_no_real_time_names_none(message):
    assert reset_time(message, 0) is None


@pytest.mark.parametrize(
    ("events", "trouble"),
    [([], "outage"), ([SPEAKING], None), ([SPEAKING, RETRYING], "outage"), ([RETRYING, SPEAKING], None)],
)
def test_an_agent_that_overruns_while_its_provider_does_not_answer_is_not_blamed(events, trouble):
    reading = read("claude-code", 0, *events)
    reading.conclude_overrun(is_known=True)
    assert reading.trouble == trouble


def test_progress_events_stay_out_of_the_transcript():
    assert read("claude-code", 0).take('{"type": "tool_progress", "elapsed_time_seconds": 30}') == ""
