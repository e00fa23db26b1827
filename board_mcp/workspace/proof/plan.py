"""What the runner needs to try a card's tests on the code without its change. The server puts it into the ticket."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, TypedDict

from board_mcp.workspace.checkout.changes import blob_of

EARLIER_FOLDER = "before"


# Source and prose are put back as they were. The others stay as the card left them.
Role = Literal["source", "prose", "tests", "support", "settings"]


class ProofPlan(TypedDict):
    change: str  # tells this change from another with the same result
    before: dict[str, str]  # each changed file's entry on the base
    roles: dict[str, Role]
    tests: dict[str, list[str]]  # the files of tests that it adds or edits, each with its new tests
    editsTests: bool  # also their data and helpers, and tests that stand in a source file
    newWords: list[str]  # in the lines that it adds to the source, and in the names of new files
    lacking: list[str]  # files whose earlier content is not on this machine
    isOff: bool  # then it serves only to try a new check on the base
    searches: bool  # whether, with no test of its own, all tests are tried: it may have mended one


def with_role(plan: ProofPlan, *roles: Role) -> list[str]:
    return [name for name, role in plan["roles"].items() if role in roles]


def earlier_content(ticket_folder: str, entry: str) -> Path:
    return Path(ticket_folder, EARLIER_FOLDER, os.path.basename(blob_of(entry)))


def needs_runs(plan: ProofPlan) -> bool:
    """A card that changes no source needs no proof, but its new tests must still run."""
    if with_role(plan, "source"):
        return plan["editsTests"] or plan["searches"]
    return any(plan["tests"].values())
