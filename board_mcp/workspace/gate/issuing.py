"""Making tickets and clearing them away."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from contextlib import suppress

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock, installation
from board_mcp.workspace.gate.tickets import LIFETIME, PREFIX, Binding, Ticket, open_ticket, tickets_of
from board_mcp.workspace.workspace import Workspace

_KEPT_AFTER_EXPIRY = 7 * clock.DAY  # a receipt waits in its ticket until the card's next gate call


def issue_ticket(terms: Binding) -> Ticket:
    _sweep(tempfile.gettempdir())
    ticket = Ticket(tempfile.mkdtemp(prefix=PREFIX))
    run = [*installation.program(), "validation", "run", ticket.folder, "--"]
    lines = [shlex.join([*run, *words]) for words in terms["steps"]]
    with ticket.terms_file.edit() as content:
        content.update(terms, lines=lines, expiresAt=clock.now() + LIFETIME)
    return ticket


def tickets_for(workspace: Workspace, key: str) -> list[Ticket]:
    """A card's tickets on this machine, found without asking its board."""
    address = {"server": workspace.server, "target": workspace.target}
    return [
        ticket
        for ticket in tickets_of(workspace.machine.settings.home)
        if (ticket.terms.get("card"), ticket.terms.get("board")) == (key, address)
    ]


def discard_ticket(ticket: Ticket | None) -> None:
    if ticket:
        shutil.rmtree(ticket.folder, ignore_errors=True)


def _sweep(temporary_folder: str) -> None:
    oldest_kept = (clock.now() - LIFETIME - _KEPT_AFTER_EXPIRY) / clock.SECOND
    with suppress(OSError, Refusal), os.scandir(temporary_folder) as entries:
        for entry in entries:
            if entry.name.startswith(PREFIX) and entry.stat(follow_symlinks=False).st_mtime < oldest_kept:
                discard_ticket(open_ticket(entry.path))
