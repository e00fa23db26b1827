"""The board's fixed words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from board_mcp.toolkit.declare import Limit, Line

CardType = Literal["task", "bug", "feature", "chore", "research", "epic"]
Priority = Literal["urgent", "high", "medium", "low"]
Role = Literal["backlog", "todo", "doing", "review", "done", "cancelled"]
Method = Literal["measured", "tested", "reviewed", "unverified"]
Severity = Literal["critical", "major", "minor", "trivial"]
Ground = Literal["receipt", "merge", "children", "override", "import"]

CardRef = Annotated[str, Limit(300, 1)]  # long enough for the address of a task in Plane
Agent = Annotated[str, Limit(60)]  # an argument named `agent` becomes `board.agent` as the call begins
Title = Annotated[str, Limit(500, 1)]
Lines = Annotated[list[Line], Limit(100)]
Ticks = Annotated[list[int], Limit(1000)]  # a card of a plan may have that many tasks

# The lists of notes that a card and a completion's report can have, with their headings.
NOTES = {
    "unverifiedClaims": "Not verified",
    "residualRisks": "Residual risks",
    "knownLimitations": "Known limitations",
    "securityNotes": "Security notes",
}

CARD_TYPES: tuple[CardType, ...] = get_args(CardType)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)  # stored as the place in this list
ROLES: tuple[Role, ...] = get_args(Role)

# Values of cards.closed
OPEN, CLOSED, DELETED = 0, 1, 2
CLOSEDNESS = {"done": CLOSED, "cancelled": CLOSED, "deleted": DELETED}

# A card's id is its board's id times this, plus the number in its key.
CARDS_PER_BOARD = 1_000_000_000


def place_of(finding: Mapping[str, Any]) -> str:
    """`file:line` of a finding or of a comment on code, as far as it has them."""
    return str(finding.get("file", "")) + (f":{finding['line']}" if "line" in finding else "")
