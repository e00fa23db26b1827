"""What an agent client runs at the start of a conversation and when its agent stops.

A client waits for it at every turn, so it is reached without the command line's parser.
"""

from __future__ import annotations

import json
import mmap
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.settings import Settings
from board_mcp.workspace.leases import Lease
from board_mcp.workspace.presence import Presence

if TYPE_CHECKING:
    from board_mcp.board.claims.reminder import CardInHand, Reminder
    from board_mcp.toolkit.declare import Json

START, STOPS = "SessionStart", ("Stop", "AfterAgent")
_MOST_SECONDS = 5  # for a team server that does not answer
_WAITS_FOR = {"asking": "an answer", "waiting_approval": "an approval", "blocked": "a person to unblock it"}


def run_hook(settings: Settings, client: str = "", client_process: str = "") -> int:
    """Whatever goes wrong, it says nothing and succeeds: to some clients, a failure means "do not stop"."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_MOST_SECONDS)
    with suppress(Exception):
        event = json.load(sys.stdin.buffer)
        os.chdir(event.get("cwd") or ".")
        presence = Presence(settings.home, resident=False)
        presence.started_in = os.getcwd()
        session = _own_session(presence, client_process or str(os.getppid()))
        answer = None
        if lease := presence.lease():
            answer = _under_a_run(settings, client, lease, event)
        elif event["hook_event_name"] == START:
            answer = _at_start(settings, client, session, event)
        elif event["hook_event_name"] in STOPS:
            answer = _at_stop(settings, session, event)
        if answer:
            print(json.dumps(answer), flush=True)
    return 0


def _own_session(presence: Presence, client_process: str) -> str:
    """That of the one server which the hook's client has started. Empty when in doubt."""
    sessions = presence.started_by(client_process)
    return sessions[0] if len(sessions) == 1 else ""


def _at_start(settings: Settings, client: str, session: str, event: Json) -> Json | None:
    found = _reminder(settings, session)
    if found is None:
        return None
    lines = [_card_line(card) for card in found["cards"]] or [_board_line(found)]
    return _as_context(client, "\n".join(lines))


def _as_context(client: str, text: str) -> Json:
    context = {"additionalContext": text}
    return context if client == "copilot" else {"hookSpecificOutput": {"hookEventName": START, **context}}


def _at_stop(settings: Settings, session: str, event: Json) -> Json | None:
    if not session or not _is_first_stop(event):
        return None
    found = _reminder(settings, session)
    for card in found["cards"] if found else ():
        # A labelled claim may be a subagent's, which shares the server.
        is_this_agents = card["isOwn"] and not card["agent"] and _has_met(event, card["key"])
        if is_this_agents and card["state"] == "working":
            reason = (
                f"{card['key']} ({card['title']}) is still in doing.{_left(card)} Finish it with validate and"
                " complete_card, ask with ask_user, or hand it back with release_card. If you are waiting for"
                " the user, just stop again."
            )
            return {"decision": "block", "reason": reason}
    return None


def _is_first_stop(event: Json) -> bool:
    return event.get("stop_hook_active") is False and not event.get("background_tasks")


def _under_a_run(settings: Settings, client: str, lease: Lease, event: Json) -> Json | None:
    """The prompt has told the agent all, unless that has been summed up since."""
    from board_mcp.workspace.errands import Errands

    key = lease["card"]
    if lease["isReview"] or not settings.is_under_run:
        return None
    if event["hook_event_name"] == START and event.get("source") == "compact":
        return _as_context(
            client, f"Task board: {key} is your card. get_card shows it; finish it with complete_card."
        )
    if event["hook_event_name"] not in STOPS or not _is_first_stop(event):
        return None
    if Errands(settings.home, lease["session"]).are_untold():  # it was told to end its turn
        return None
    found = _reminder(settings, lease["session"])
    for card in found["cards"] if found else ():
        if card["key"] == key and card["state"] == "working":
            reason = (
                f"{key} is still in doing.{_left(card)} Finish it with complete_card, or ask with ask_user."
            )
            return {"decision": "block", "reason": reason}
    return None


def _has_met(event: Json, key: str) -> bool:
    """One client process may carry several conversations. This one's transcript must name the card."""
    if not event.get("transcript_path"):
        return True
    with (
        open(event["transcript_path"], "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text,
    ):
        return text.rfind(key.encode()) >= 0


def _reminder(settings: Settings, session: str) -> Reminder | None:
    """None where there is no board."""
    from board_mcp.app import App
    from board_mcp.board.claims.reminder import reminder

    workspace = App(settings, Catalog(settings), resident=False).workspace(writing=False)
    if workspace.is_unknown:
        return None
    found = workspace.tracker.run(reminder, site=workspace.site(), session=session)
    return found if any(found.values()) else None


def _card_line(card: CardInHand) -> str:
    named = f"{card['key']} ({card['title']})"
    if card["state"] in _WAITS_FOR:
        return f"Task board: {named} waits for {_WAITS_FOR[card['state']]}."
    whose = f"is held by your agent {card['agent']}" if card["agent"] else "is your card"
    if not card["isOwn"]:
        whose = "was begun here, and no running agent holds it"
    briefing = next_call("claim_card", card=card["key"], agent=card["agent"] or None)
    return f"Task board: {named} {whose}.{_left(card)} For its briefing: {briefing}"


def _left(card: CardInHand) -> str:
    criteria = "; ".join(card["unticked"])
    return f" Unticked criteria: {criteria[:600].rstrip('.')}." if criteria else ""


def _board_line(found: Reminder) -> str:
    return (
        f"Task board: {found['ready']} ready (get_next_task claims one);"
        f" {found['inbox']} waiting for the user (`board-mcp inbox`)."
    )
