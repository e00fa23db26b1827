"""A ticket is a private temporary folder, through which the server and the gate's runner talk.

The runner may be sandboxed away from the state folder and the network, so the folder holds all that it
needs (ticket.json, from the server) and takes all that it finds (progress.json).
"""

from __future__ import annotations

import os
import stat
from typing import TypedDict, cast

from board_mcp.board.code.content import Code
from board_mcp.board.gate.records import CheckResult, Run
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import JsonFile

PREFIX = "board-mcp-"
LIFETIME = 2 * clock.HOUR
NAMES_FOLDER = "tickets"  # in the state folder: links from the names that a team server knows tickets by


class Binding(TypedDict):
    """What a ticket is bound to."""

    card: str
    claim: str
    root: str
    steps: list[list[str]]
    gate: str
    code: Code
    outputs: list[str]
    renew: str  # the call that gives a new ticket
    isServed: bool  # whether a server holds the claim


class Terms(Binding):
    lines: list[str]  # for the agent's terminal, one for each step
    expiresAt: int


class Progress(TypedDict, total=False):
    code: Code  # what the ticket is bound to now
    passed: list[CheckResult]  # the steps that have passed on that code so far
    runs: list[Run]
    outputs: list[str]
    log: str
    startedAt: int


class Ticket:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.terms_file = JsonFile(os.path.join(folder, "ticket.json"))
        self.progress_file = JsonFile(os.path.join(folder, "progress.json"))

    @property
    def terms(self) -> Terms:
        return cast(Terms, self.terms_file.read())

    @property
    def progress(self) -> Progress:
        recorded = cast(Progress, self.progress_file.read())
        return recorded or {"code": self.terms["code"], "passed": [], "runs": [], "outputs": []}


def open_ticket(folder: str | None) -> Ticket | None:
    """None unless it is a ticket that only this user could have written."""
    if not folder or not os.path.basename(folder).startswith(PREFIX) or not os.path.lexists(folder):
        return None
    status = os.lstat(folder)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        return None
    ticket = Ticket(folder)
    return ticket if ticket.terms else None


def find_ticket(home: str, name: str | None) -> Ticket | None:
    """By what its claim has: its folder or, on a team server, a name that stands for it."""
    if not name or os.path.isabs(name):
        return open_ticket(name)
    link = os.path.join(home, NAMES_FOLDER, os.path.basename(name))
    return open_ticket(os.readlink(link)) if os.path.islink(link) else None
