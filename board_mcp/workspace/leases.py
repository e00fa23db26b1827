"""A worktree that `run` has lent to an agent.

`run` holds the claim. Whatever board-mcp the agent starts in that folder acts under the same session and label, for
as long as that session lives. The lease is a file, since clients hide variables from their servers, and it is in the
state folder, where a sandboxed agent cannot write.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import TypedDict

from board_mcp.toolkit.system.files import replace_file
from board_mcp.toolkit.system.jsontext import to_bytes

CARD_VARIABLE = "BOARD_MCP_CARD"


class Lease(TypedDict):
    session: str
    card: str
    root: str
    checks: list[str] | None  # that the server may run; any, for a known client, whose checks it always runs
    setup: list[str]  # the lines that the person has agreed to
    isReview: bool  # whether the agent reads the card's work, and is not its author
    submits: bool  # whether the person has agreed to commits and pushes on the card's branch


def leases(home: str) -> list[Lease]:
    found: list[Lease] = []
    with suppress(OSError):
        for name in os.listdir(os.path.join(home, "leases")):
            with suppress(OSError, ValueError), open(os.path.join(home, "leases", name), "rb") as file:
                found += [json.load(file)] if name.isalnum() else []
    return found


def begin_lease(home: str, lease: Lease) -> None:
    replace_file(os.path.join(home, "leases", lease["session"]), to_bytes(lease))


def end_lease(home: str, session: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(home, "leases", session))


def covers(lease: Lease, folder: str) -> bool:
    """A person who looks into the worktree from a terminal of their own stays a person."""
    is_person = CARD_VARIABLE not in os.environ and any(map(os.isatty, range(3)))
    return not is_person and f"{os.path.realpath(folder)}/".startswith(lease["root"] + "/")


def is_known_clients(lease: Lease | None) -> bool:
    """As against the user's own command. The run then runs every check, and resumes the agent with the result."""
    return lease is not None and lease["checks"] is None
