"""The groups of cards that several reports share, each as a count and the first cards behind it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypedDict

from board_mcp.board.cards.card import Card, load_cards
from board_mcp.board.code.landings import Landing
from board_mcp.board.links.readiness import WORK_ORDER
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CLOSED, DELETED, ROLES
from board_mcp.toolkit.system.text import shorten

STATES = (*ROLES, "deleted")
# Empty for a card's creation. Spelled as in the index events_of_flow, which needs both states named to find a time.
FORMER_STATE = "COALESCE(e.from_state, '')"

# Clauses on `cards c` that take the board's id and a moment.
CLOSED_SINCE = f"cards c WHERE c.board_id = ? AND c.closed_at >= ? AND c.closed + 0 = {CLOSED}"
BUGS_OPENED_SINCE = (
    f"events e CROSS JOIN cards c WHERE e.board_id = ? AND e.at >= ? AND e.to_state IN {STATES}"
    f" AND {FORMER_STATE} = '' AND c.id = e.card_id AND c.type = 'bug' AND c.closed <> {DELETED}"
)
# Takes the board's first and last id. The pattern is also the condition of the index bodies_with_notes.
HAS_NOTES = """c.id + 0 IN (
    SELECT card_id FROM card_bodies WHERE card_id BETWEEN ? AND ? AND lists LIKE '%"unverifiedClaims":%')"""


class CardFacts(TypedDict, total=False):
    """A card in a report, with what that report has to say of it."""

    key: str
    title: str
    column: str
    priority: str
    due: str | None
    daysLate: int
    days: int  # in its column
    waitsFor: list[str] | None
    blocked: str
    why: str  # it is stuck
    by: str | None
    lastSeen: str
    verified: str | None
    proof: str | None
    reason: str
    landing: Landing | None
    noted: list[str]
    moreNoted: int | None
    unverifiedClaims: list[str]
    next: str


class CardGroup(TypedDict):
    total: int
    cards: list[CardFacts]


Facts = Callable[[Card], CardFacts]


def brief(card: Card) -> CardFacts:
    return {"key": card.key, "title": shorten(card.title, 100)}


def listing(board: Board, total: int, ids: Sequence[int], facts: Facts) -> CardGroup:
    return {"total": total, "cards": [{**brief(card), **facts(card)} for card in load_cards(board, ids)]}


def group(
    board: Board, limit: int, facts: Facts, source: str, *parameters: object, order: str = WORK_ORDER
) -> CardGroup:
    """`source` is what follows FROM. Its first parameter is the board's id."""
    ids = board.db.column(f"SELECT c.id FROM {source} ORDER BY {order}", board.id, *parameters)
    return listing(board, len(ids), ids[:limit], facts)
