"""Who is working on this machine, and what they have called. All of it only reads."""

from __future__ import annotations

import os
import time

from board_mcp.board.claims.sessions import STALL_AFTER, claim_sessions
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number, switch, text
from board_mcp.cli.style import Line, table
from board_mcp.store.runtime import KEPT_FOR, MOST_EVENTS, RUNTIME_FILE, read_only
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json, camel_case
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.checkout.worktrees import worktrees
from board_mcp.workspace.sessions import recorded_root

_POLL_SECONDS = 0.25
_COLOURS = {
    "stale": "red",
    "blocked": "red",
    "waiting_approval": "yellow",
    "asking": "yellow",
    "closed": "dim",
    "idle": "",
}
_SESSION = text("only this session; the start of its id is enough")


@command(
    "sessions list",
    options={
        "allWorkspaces": switch("not only those of this repository"),
        "remote": switch("from the board's claims, which include other machines"),
        "limit": number("default 50", 1, 1000),
    },
)
def list_sessions(console: Console, arguments: Json) -> None:
    """List the servers that agents run, live ones first, with what each is doing."""
    workspace, limit = console.workspace(writing=False), arguments.get("limit", 50)
    columns = ["id", "state", "card", "client", "heartbeatAt", "user" if arguments.get("remote") else "root"]
    if arguments.get("remote"):
        sessions: list[Json] = list(map(dict, workspace.tracker.run(claim_sessions, limit=limit)))
    else:
        sessions = _sessions(console)
        if not arguments.get("allWorkspaces"):
            roots = {recorded_root(checkout.root) for checkout in worktrees(workspace.checkout).values()}
            sessions = [session for session in sessions if session["root"] in roots]
        sessions.sort(key=lambda session: session["state"] in ("stale", "closed"))
    answer = pruned({"sessions": sessions[:limit], "more": len(sessions[limit:]) or None}, ["sessions"])
    console.show(answer, lambda _: _table(answer["sessions"], columns) or [["No sessions."]])


@command("sessions show", "id")
def show_session(console: Console, arguments: Json) -> None:
    """Show a session and its last 20 events. The start of its id is enough."""
    session = _find(console, arguments["id"])
    events = _events(console, session["id"], 20)
    facts = table([[(name, "dim"), str(value)] for name, value in session.items()], None)
    console.show({**session, "events": events}, lambda _: [*facts, [], *map(_event_line, events)])


@command("activity list", options={"session": _SESSION, "limit": number("default 50", 1, MOST_EVENTS)})
def list_activity(console: Console, arguments: Json) -> None:
    """List the latest tool calls on this machine, oldest first."""
    events = _events(console, _chosen(console, arguments), arguments.get("limit", 50))
    console.show({"events": events}, lambda _: list(map(_event_line, events)) or [["No activity."]])


@command("activity follow", options={"session": _SESSION})
def follow_activity(console: Console, arguments: Json) -> None:
    """Show tool calls as they happen, until Ctrl-C. With --json, one object a line."""
    session = _chosen(console, arguments)
    limit, last = 10, 0
    while True:
        for event in _events(console, session, limit, last):
            console.show(event, lambda shown: [_event_line(shown)])
            last = event["id"]
        console.write([])  # flushes
        limit = MOST_EVENTS
        time.sleep(_POLL_SECONDS)


def _read(console: Console, sql: str, *parameters: object) -> list[Json]:
    path = os.path.join(console.settings.home, RUNTIME_FILE)
    return read_only(path, sql, clock.now() - KEPT_FOR, *parameters)


def _shown(row: Json) -> Json:
    return {
        camel_case(name): clock.timestamp(value) if name.endswith("at") else value
        for name, value in pruned(row).items()
    }


def _sessions(console: Console) -> list[Json]:
    rows = _read(console, "SELECT * FROM sessions WHERE heartbeat_at >= ? ORDER BY heartbeat_at DESC")
    is_running = console.app.machine.presence.is_running
    for row in rows:
        is_silent = clock.now() - row["heartbeat_at"] > STALL_AFTER
        if row["state"] != "closed" and (is_silent or not is_running(row["id"])):
            row["state"] = "stale"
    return list(map(_shown, rows))


def _find(console: Console, wanted: str) -> Json:
    found = [session for session in _sessions(console) if session["id"].startswith(wanted.strip().lower())]
    if len(found) == 1:
        return found[0]
    raise Refusal(
        "SESSION_AMBIGUOUS" if found else "SESSION_NOT_FOUND",
        f"{'More than one' if found else 'No'} session's id begins with {excerpt(wanted)}.",
        candidates=[session["id"] for session in found[:30]],
        next=command_line("sessions", "list", "--all-workspaces"),
    )


def _chosen(console: Console, arguments: Json) -> str:
    return str(_find(console, arguments["session"])["id"]) if "session" in arguments else ""


def _events(console: Console, session: str, limit: int, after: int = 0) -> list[Json]:
    sql = "SELECT * FROM events WHERE at >= ? AND id > ? AND ? IN ('', session) ORDER BY id DESC LIMIT ?"
    return list(map(_shown, reversed(_read(console, sql, after, session, limit))))


def _event_line(event: Json) -> Line:
    state = f"{event['state']:<18}", _COLOURS.get(event["state"], "green")
    call = f"{event.get('tool', '')} {event.get('card', '')}".strip()
    return [(f"{event['at']}  {event['session'][:8]}  ", "dim"), state, call]


def _table(sessions: list[Json], columns: list[str]) -> list[Line]:
    rows: list[Line] = [
        [
            (session.get(name, ""), _COLOURS.get(session[name], "green") if name == "state" else "")
            for name in columns
        ]
        for session in sessions
    ]
    return rows and table([[(name.removesuffix("At"), "dim") for name in columns], *rows], None)
