"""One card in full."""

from __future__ import annotations

from typing import Annotated, Any, cast

from board_mcp.board.cards.card import find_card
from board_mcp.board.cards.rows import FIELDS, Fields, chosen_fields, describe
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.claims.claim import claim_on
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, Verbosity, tool
from board_mcp.toolkit.system.text import count_of

_ONLY_IN_DETAIL = ("role", "createdBy", "createdAt", "closedAt", "revision", "history")
CONCISE = [name for name in FIELDS if name not in _ONLY_IN_DETAIL]


class CardDetails(CardView, total=False):
    omitted: str | None
    heldElsewhere: Any  # on Plane: who has claimed it from another machine
    diff: str  # this and the next five only with `diffPage`
    diffPages: int
    changedFiles: list[str] | None
    changedFileCount: int
    worktree: str | None
    next: str | None
    ticket: str | None  # for the workspace half, which reads the newest run from it


@tool(
    toolset="core",
    effect=Effect.READ,
    more='get_card with verbosity "detailed", or with `fields`; `offset` continues a description.',
    sought_as="show read detail",
)
def get_card(
    board: Board,
    card: CardRef,
    verbosity: Verbosity = "concise",
    fields: Annotated[Fields, RARE] = (),
    offset: Annotated[int, Limit(10**9), "Characters of the description to skip", RARE] = 0,
    *,
    machine: str = "",
) -> CardDetails:
    """One card, by key (API-12) or number, with its links, recent comments and evidence.

    `detailed` adds the history, more comments, all changed files and the whole validation log.
    """
    target = find_card(board, card)
    detailed = verbosity == "detailed"
    names = chosen_fields(fields, list(FIELDS) if detailed else CONCISE)
    view = cast(CardDetails, describe(board, target, names, whole=detailed or bool(fields)))
    if not (detailed or fields):
        view["omitted"] = _omitted(view)
    if offset and view.get("description"):
        view["description"] = view["description"][offset:]
    claim = claim_on(board, target) if machine and "validation" in names else None
    if claim and claim.machine == machine:
        view["ticket"] = claim.ticket
    return view


def _omitted(view: CardView) -> str:
    """What the concise form lacks."""
    completion = view["completion"] or {}
    hidden = {
        "comment": (view["commentCount"] or 0) - len(view["comments"]),
        "child card": (view["childCount"] or 0) - len(view["children"]),
        "dependent": (view["dependentCount"] or 0) - len(view["dependents"]),
        "changed file": completion.get("changedFileCount", 0) - len(completion.get("changedFiles", ())),
    }
    parts = ["history", *(count_of(count, f"more {noun}") for noun, count in hidden.items() if count > 0)]
    logs = ["the whole log"] if view["validation"] else []
    diff = "; the diff: diffPage 1" if view["review"] or completion.get("changedFiles") else ""
    return f"{', '.join([*parts, *logs])}: see verbosity detailed{diff}"
