import json
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from board_mcp.store import runtime
from board_mcp.toolkit.system import clock
from tests.support.repos import Repo
from tests.support.team import Team
from tests.support.waiting import wait_until


def stored(state, sql):
    return runtime.read_only(str(state / "runtime.db"), sql)


def change(state, sql, *parameters):
    with closing(sqlite3.connect(state / "runtime.db")) as db, db:
        db.execute(sql, parameters)


def history(agent, state):
    agent.close()
    return [tuple(row.values()) for row in stored(state, "SELECT tool, state, card FROM events ORDER BY id")]


def test_states_follow_the_loop(agent, repo, state):
    agent("get_next_task")
    agent.add("A secret title")
    agent("get_next_task")
    agent("get_card", card="1")
    repo.edit()
    agent.pass_checks("api-1")
    agent("call_write", tool="add_comment", arguments={"card": 1, "text": "A secret note"})
    agent.complete("API-1")
    assert history(agent, state) == [
        ("get_next_task", "claiming", None),
        ("get_next_task", "idle", None),
        ("create_card", "idle", "API-1"),
        ("get_next_task", "claiming", None),
        ("get_next_task", "working", "API-1"),
        ("get_card", "working", "API-1"),
        ("validate", "validating", "API-1"),
        ("validate", "validating", "API-1"),
        ("add_comment", "working", "API-1"),
        ("complete_card", "completing", "API-1"),
        ("complete_card", "idle", "API-1"),
        (None, "closed", None),
    ]
    assert b"secret" not in (state / "runtime.db").read_bytes()
    assert (state / "runtime.db").stat().st_mode & 0o777 == 0o600


def test_blocked_lasts_until_a_write_succeeds_and_moving_claims_or_lets_go(agent, state):
    agent.claimed()
    agent("release_card", card="1", blocked="No design yet")
    agent.refused("CARD_NOT_FOUND", "get_card", card="the secret card")
    agent.refused("CARD_BLOCKED", "claim_card", card="API-1")
    agent("update_card", card="1", blocked="")
    agent("move_card", card="1", column="doing")
    agent("move_card", card="1", position=1)
    agent("move_card", card="1", column="todo")
    assert history(agent, state)[3:-1] == [
        ("release_card", "blocked", "API-1"),
        ("get_card", "blocked", None),
        ("claim_card", "claiming", "API-1"),
        ("claim_card", "blocked", "API-1"),
        ("update_card", "idle", "API-1"),
        ("move_card", "working", "API-1"),
        ("move_card", "working", "API-1"),
        ("move_card", "idle", "API-1"),
    ]


def test_a_session_waits_for_approvals(agent, repo, state):
    card = agent.claimed()
    repo.edit()
    agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True)
    agent.pass_checks(card)
    agent.complete(card)
    agent("commit_card", card=card)
    events = history(agent, state)
    assert ("validate", "waiting_approval", card) in events
    assert events[-3:-1] == [("commit_card", "committing", card), ("commit_card", "waiting_approval", card)]


def test_commands_show_live_closed_and_stale_sessions(start_server, cli, repo, state, tmp_path):
    assert cli("sessions", "list") == "No sessions.\n"
    start_server(repo).tool_names()
    assert not (state / "runtime.db").exists()
    live, killed, ended = (start_server(repo) for _ in range(3))
    elsewhere = start_server(Repo.with_tests(tmp_path / "other"))
    for server in (live, killed, ended, elsewhere):
        server.claimed()
    wait_until(lambda: len(stored(state, "SELECT * FROM sessions WHERE state = 'working'")) == 4)
    killed.close()
    ended.process.send_signal(signal.SIGTERM)
    ended.process.wait()
    # A reused process id must not bring it back to life.
    change(state, "UPDATE sessions SET pid = ? WHERE card = 'API-2'", live.process.pid)
    sessions = cli.json("sessions", "list")["sessions"]
    assert {s["card"]: s["state"] for s in sessions} == {
        "API-1": "working",
        "API-2": "stale",
        "API-3": "closed",
    }
    first = sessions[0]
    assert (first["pid"], first["root"], first["client"]) == (live.process.pid, str(repo), "test")
    assert len(cli.json("sessions", "list", "--all-workspaces")["sessions"]) == 4
    assert "claim_card API-1" in cli("sessions", "show", first["id"][:8].upper())
    cli.refused("SESSION_NOT_FOUND", "activity", "list", "--session", "nobody")
    (event,) = cli.json("activity", "list", "--session", first["id"], "--limit", 1)["events"]
    assert event == {
        "id": event["id"],
        "at": event["at"],
        "session": first["id"],
        "state": "working",
        "tool": "claim_card",
        "card": "API-1",
    }

    remote = {s["card"]: s for s in cli.json("sessions", "list", "--remote")["sessions"]}
    assert (remote["API-1"]["id"], remote["API-1"]["state"], remote["API-2"]["state"]) == (
        first["id"],
        "working",
        "stale",
    )
    assert set(remote["API-1"]) == {"id", "client", "user", "state", "card", "heartbeatAt"}

    change(state, "UPDATE sessions SET heartbeat_at = heartbeat_at - ?", 6 * clock.MINUTE)
    assert cli.json("sessions", "show", first["id"])["state"] == "stale"


def test_a_team_server_tells_sessions_without_their_machines(start_server, cli, repo, tmp_path, monkeypatch):
    with Team(tmp_path / "team") as team:
        monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("ana"))
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        start_server(repo).claimed()
        team.sql("UPDATE claims SET seen_at = 0")
        (session,) = cli.json("sessions", "list", "--remote")["sessions"]
        assert session["user"] == f"ana (test-{session['id'][:4]})"
        assert (session["state"], session["card"]) == ("working", "API-1")
        assert (
            clock.timestamp(clock.now() - clock.HOUR) < session["heartbeatAt"] <= clock.timestamp(clock.now())
        )
        assert not any(str(repo).encode() in file.read_bytes() for file in team.home.glob("*.db*"))


def test_follow_prints_calls_as_they_come(agent, program):
    with subprocess.Popen([*program, "activity", "follow", "--json"], stdout=subprocess.PIPE) as follower:
        try:
            for tool in ("my_work", "list_columns"):
                agent(tool)
                assert json.loads(follower.stdout.readline())["tool"] == tool
        finally:
            follower.send_signal(signal.SIGINT)


def test_a_quiet_session_keeps_its_heartbeat(agent, state, monkeypatch):
    monkeypatch.setattr(runtime, "HEARTBEAT_SECONDS", 0.02)
    agent("my_work")
    first = wait_until(lambda: stored(state, "SELECT heartbeat_at FROM sessions"))
    wait_until(lambda: stored(state, "SELECT heartbeat_at FROM sessions") != first)
    assert len(stored(state, "SELECT * FROM events")) == 1


def test_history_is_bounded_in_number_and_age(start_agent, repo, state):
    first = start_agent(repo)
    watch = first.app.toolbox.watchers[0]
    for total in range(500, 11_000, 500):
        for _ in range(500):
            watch({"name": "my_work", "effect": "read"}, {}, None)({})
        wait_until(lambda total=total: stored(state, f"SELECT 1 FROM events WHERE id = {total}"))
        assert len(stored(state, "SELECT id FROM events")) <= 10_000
    assert (state / "runtime.db-wal").stat().st_size < 20_000_000
    assert 9900 <= len(history(first, state)) <= 10_000
    change(state, "UPDATE events SET at = at - ?", 31 * clock.DAY)
    change(state, "UPDATE sessions SET heartbeat_at = heartbeat_at - ?", 31 * clock.DAY)
    second = start_agent(repo)
    second("board_status")
    assert [event[0] for event in history(second, state)] == ["board_status", None]
    assert len(stored(state, "SELECT * FROM sessions")) == 1


def test_a_locked_log_holds_up_no_call_and_loses_no_event(agent, state):
    agent.add()
    wait_until(lambda: stored(state, "SELECT * FROM events"))
    with closing(sqlite3.connect(state / "runtime.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert [agent.add(), agent.add()] == ["API-2", "API-3"]
    wait_until(lambda: len(stored(state, "SELECT * FROM events")) == 3)


@pytest.mark.parametrize("damage", ["garbage", "folder"])
def test_a_broken_log_or_watcher_fails_no_call(agent, cli, state, damage):
    log = state / "runtime.db"
    log.mkdir() if damage == "folder" else log.write_text("garbage" * 100)
    agent.app.toolbox.watchers += [lambda *_: 1 / 0, lambda *_: lambda _: 1 / 0]
    assert agent.claimed() == "API-1"
    assert str(log) in cli.refused("STORE_DAMAGED", "sessions", "list")["message"]
