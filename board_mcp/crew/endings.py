"""How an agent's turn on a card ended, and whose fault that is. A card pays an attempt only for its own.

| Fault    | As when                                             | What the run does                               |
|----------|-----------------------------------------------------|-------------------------------------------------|
| card     | its agent gives up, crashes or overruns             | counts an attempt, and starts another agent     |
| target   | the checks fail without the card's change too       | pauses until that is mended                     |
| provider | a limit, an outage, no credit, a failed sign-in     | pauses, turns to the next client, or else stops |
| machine  | a full disk, a set-up that fails on untouched code  | takes no more cards                             |

The target's fault is known only once the target has been checked, so such an ending begins as the card's and is then
excused (board/crew/retrying.py).
"""

from __future__ import annotations

import os
import shutil
from typing import Literal, NamedTuple

from board_mcp.board.crew.attempts import Outcome
from board_mcp.crew.clients.reading import LONGEST_ERROR, AgentOutput
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten

AT_ONCE_SECONDS = 30

Fault = Literal["card", "provider", "machine"]
Kind = Literal["handed-in", "asking", "reviewed", "failed", "blocked", "stopped"]

_OUTCOMES: dict[Kind, Outcome] = {"handed-in": "completed", "asking": "asked", "failed": "failed"}
_OTHERS_WERE_FIRST = ("CARD_TAKEN", "CARD_DONE", "CARD_BLOCKED")
_OF_THE_MACHINE = ("DISK_FULL", "PROGRAM_MISSING", "AGENT_NOT_STARTED", "SETUP_FAILED")
_OF_THE_PROVIDER = {
    "limit": "met a limit",
    "outage": "could not reach its provider",
    "credit": "has no credit",
    "sign-in": "is not signed in",
}
_LEAST_FREE_BYTES = 2**20


class Ending(NamedTuple):
    kind: Kind
    why: str = ""  # completes "The agent …"
    fault: Fault | None = None
    failed_at_once: bool = False

    @property
    def outcome(self) -> Outcome:
        """As the board counts it."""
        return _OUTCOMES.get(self.kind, "stopped")


class Exit(NamedTuple):
    """How an agent's process ended."""

    status: int
    seconds: float
    overran: str = ""  # the limit for which it was stopped


def through(fault: Fault, why: str, *, at_once: bool = False) -> Ending:
    if fault == "card":
        return Ending("failed", why, fault, at_once)
    return Ending("stopped", why, fault)


def of_a_refusal(refusal: Refusal) -> Ending:
    """Where no agent could be started."""
    if refusal.code in _OTHERS_WERE_FIRST:
        return Ending("stopped", f"was not started: {refusal.message}")
    why = f"could not be started: {refusal.message.rstrip('.')}"
    if refusal.code in _OF_THE_MACHINE:
        return through("machine", why)
    return through("card", why, at_once=True)


def of_an_unfinished_turn(output: AgentOutput, exit: Exit, root: str, instead: str = "") -> Ending:
    """Where the agent has ended, and the board says that its work is not done. `instead` is what it did do."""
    error = shorten(output.error, LONGEST_ERROR)
    if output.trouble == "budget":
        return Ending("stopped", "was stopped: it had spent its share of the cost")
    if output.trouble:
        return through("provider", f"{_OF_THE_PROVIDER[output.trouble]}{error and ': '}{error}")
    why = exit.overran or instead or f"ended with status {exit.status}"
    if exit.status < 0 and not (exit.overran or instead):
        why = f"was killed by signal {-exit.status}"
    if error:
        why += f" ({error})"
    if os.path.isdir(root) and shutil.disk_usage(root).free < _LEAST_FREE_BYTES:
        return through("machine", f"{why}, and the disk is full")
    if output.denied:
        why += f", after it was denied {shorten(scrub('; '.join(output.denied)), 300)}"
    return through("card", why, at_once=not exit.overran and exit.seconds < AT_ONCE_SECONDS)
