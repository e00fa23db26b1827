"""Brings a ticket's runs to the board as soon as the runner has recorded them.

The runner may be sandboxed, so the server that issued the ticket watches it. Where no server does, as for a
ticket from the command line, the runner tries itself. The next gate call brings whatever is left.
"""

from __future__ import annotations

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from board_mcp.board.gate.records import Run
from board_mcp.board.gate.steps import record_runs
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import signature, try_lock
from board_mcp.workspace.gate.issuing import discard_ticket, tickets_for
from board_mcp.workspace.gate.privacy import without_local_names
from board_mcp.workspace.gate.tickets import Ticket
from board_mcp.workspace.presence import Presence
from board_mcp.workspace.workspace import Workspace

_LOOK_SECONDS = 0.2
_RETRY_SECONDS = 5


def deliver(ticket: Ticket, tracker: Tracker) -> list[Run] | None:
    """The claim's runs, newest first; None if the ticket has none. A run is kept once, however often it is sent."""
    terms, runs = ticket.terms, ticket.progress["runs"]
    if not runs:
        return None
    if tracker.is_shared:
        runs = [without_local_names(run, terms["root"]) for run in runs]
    return tracker.run(record_runs, card=terms["card"], claim=terms["claim"], runs=runs)


def watch(ticket: Ticket, tracker: Tracker, presence: Presence) -> None:
    """Deliver each run until the ticket or this server ends, unless another thread or server does so already."""
    if presence.session_id and (lock := ticket.open_watch_lock()) is not None:
        if try_lock(lock, fcntl.LOCK_EX):
            arguments = Ticket(ticket.folder), tracker, presence, lock
            threading.Thread(target=_keep_delivering, args=arguments, daemon=True).start()
        else:
            os.close(lock)


def _keep_delivering(ticket: Ticket, tracker: Tracker, presence: Presence, lock: int) -> None:
    seen, delivered = None, ""
    # A ticket that is removed while it is read has lost its keys.
    with open(lock, "rb"), suppress(KeyError, OSError):
        # A check may begin just before its ticket expires.
        ends_at = 2 * ticket.terms["expiresAt"] - clock.now()
        while clock.now() < ends_at:
            time.sleep(_LOOK_SECONDS)
            if not os.path.isdir(ticket.folder) or not presence.is_running(presence.session_id or ""):
                return
            current = signature(ticket.progress_file.path)
            try:
                if current != seen and (runs := ticket.progress["runs"]) and runs[-1]["uid"] != delivered:
                    deliver(ticket, tracker)
                    delivered = runs[-1]["uid"]
                seen = current
            except Refusal as refusal:
                if refusal.code in ("CLAIM_REQUIRED", "CARD_NOT_FOUND"):
                    return
                time.sleep(_RETRY_SECONDS)


@contextmanager
def ending_ticket(workspace: Workspace, key: str) -> Iterator[None]:
    """Around the end of a claim: its last runs reach the card before, and its ticket is removed after."""
    tickets = tickets_for(workspace, key)
    for ticket in tickets:
        with suppress(Refusal):
            deliver(ticket, workspace.tracker)
    yield
    for ticket in tickets:
        discard_ticket(ticket)
