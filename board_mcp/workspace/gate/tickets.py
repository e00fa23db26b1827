"""A ticket is a private temporary folder, through which the server and the gate's runner talk.

The runner may be sandboxed away from the state folder and the network, so the folder holds all that it
needs (ticket.json, from the server) and takes all that it finds (progress.json).
"""

from __future__ import annotations

import fcntl
import os
import stat
from contextlib import suppress
from typing import TypedDict, cast

from board_mcp.board.code.content import Code
from board_mcp.board.gate.records import CheckResult, Run, TrialResult
from board_mcp.board.transaction import Target
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import JsonFile, open_private, try_lock
from board_mcp.workspace.proof.plan import ProofPlan

PREFIX = "board-mcp-"
LIFETIME = 2 * clock.HOUR
# In the state folder: a link to each ticket, by the name that a team server knows it by
NAMES_FOLDER = "tickets"


class Address(TypedDict):
    """Where a ticket's card is."""

    server: str
    target: Target


class Conditions(TypedDict, total=False):
    """Under which a checkout's checks run. A check is named by its identity."""

    clones: list[str]  # the project's other clones, whose code a check must not use
    port: int  # the first of its own
    locks: str  # the folder in which checks take turns
    exclusive: list[str]
    known: dict[str, list[str]]  # each check's accepted failures
    flaky: list[str]  # tests that have failed and then passed on the same code
    ownTests: list[str] | None  # those that get no second run; None where no test does


class Binding(TypedDict):
    """What a ticket is bound to."""

    card: str
    claim: str
    root: str
    steps: list[list[str]]
    gate: str
    code: Code
    extent: str  # of a sparse checkout
    outputs: list[str]
    possibleOutputs: list[str]
    conditions: Conditions
    proof: ProofPlan | None
    untried: list[list[str]]  # newly detected steps, which have never passed on this machine
    setup: list[str]  # the lines that install what the checks need
    generating: list[list[str]]  # the set-up's steps that make files from the source, to run before the first
    board: Address
    options: dict[str, str]  # with which the runner reaches that board, if no server watches the ticket
    renew: str  # the call that gives a new ticket
    isServed: bool  # whether a server holds the claim


class TicketTerms(Binding):
    lines: list[str]  # for the agent's terminal, one for each step
    expiresAt: int


class TicketProgress(TypedDict, total=False):
    code: Code  # what the ticket is bound to now
    passed: list[CheckResult]  # the steps that have passed on that code so far
    trials: list[TrialResult]  # what those steps have shown of the card's tests
    runs: list[Run]
    outputs: list[str]
    possibleOutputs: list[str]
    log: str
    refusal: Json | None  # the answer with which the last line was refused
    startedAt: int


class Ticket:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.terms_file = JsonFile(os.path.join(folder, "ticket.json"))
        self.progress_file = JsonFile(os.path.join(folder, "progress.json"))

    @property
    def terms(self) -> TicketTerms:
        return cast(TicketTerms, self.terms_file.read())

    @property
    def progress(self) -> TicketProgress:
        recorded = cast(TicketProgress, self.progress_file.read())
        return recorded or {"code": self.terms["code"], "passed": [], "runs": [], "outputs": []}

    @property
    def possible_outputs(self) -> list[str]:
        return self.progress.get("possibleOutputs", self.terms.get("possibleOutputs", []))

    def open_watch_lock(self) -> int | None:
        """The file that a server locks while it watches this ticket."""
        return open_private(os.path.join(self.folder, "watched.lock")) if os.path.isdir(self.folder) else None

    def is_watched(self) -> bool:
        lock = self.open_watch_lock()
        if lock is None:
            return False
        with open(lock, "rb"):
            return not try_lock(lock, fcntl.LOCK_SH)


def open_ticket(folder: str | None) -> Ticket | None:
    """None unless it is a ticket that only this user could have written."""
    if not folder or not os.path.basename(folder).startswith(PREFIX) or not os.path.lexists(folder):
        return None
    status = os.lstat(folder)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        return None
    ticket = Ticket(folder)
    return ticket if ticket.terms else None


def tickets_of(home: str) -> list[Ticket]:
    links = os.path.join(home, NAMES_FOLDER)
    names = os.listdir(links) if os.path.isdir(links) else []
    return [ticket for name in names if (ticket := find_ticket(home, name))]


def find_ticket(home: str, name: str | None) -> Ticket | None:
    """By what its claim has: its folder or, on a team server, a name that stands for it."""
    if not name or os.path.isabs(name):
        return open_ticket(name)
    link = os.path.join(home, NAMES_FOLDER, os.path.basename(name))
    return open_ticket(os.readlink(link)) if os.path.islink(link) else None


IF_SANDBOXED = (
    "If this terminal's sandbox is in the way, call validate with `run: true`, and the server runs them."
)
_STOPPED_BY_A_SANDBOX = (
    "Operation not permitted",
    "operation not permitted",
    "Read-only file system",
    "EPERM",
    "EROFS",
)


def looks_sandboxed(log: str) -> bool:
    return any(words in log for words in _STOPPED_BY_A_SANDBOX)


def is_running_a_line(ticket: Ticket) -> bool:
    with suppress(FileNotFoundError), open(os.path.join(ticket.folder, "running.lock"), "rb") as lock:
        return not try_lock(lock.fileno(), fcntl.LOCK_SH)
    return False


def line_still_running() -> Refusal:
    message = "A line of the checks is still running. Edit nothing, wait until it ends, and then go on."
    return Refusal("VALIDATION_RUNNING", message)
