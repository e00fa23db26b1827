"""What a card is linked to, and how far an epic has come."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards.card import EPICS_WITHIN, Card, select_cards
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, OPEN

# How a stored relation reads from the card that has it, and from the other one.
_READS_AS = {
    "relates": ("relates", "relates"),
    "duplicates": ("duplicates", "duplicatedBy"),
    "discovered-from": ("discoveredFrom", "discovered"),
}
_RELATED = f"""
SELECT c.*, r.kind, 0 AS side FROM relations r JOIN cards c ON c.id = r.other_id
WHERE r.card_id = ? AND c.closed <> {DELETED}
UNION ALL
SELECT c.*, r.kind, 1 AS side FROM relations r JOIN cards c ON c.id = r.card_id
WHERE r.other_id = ? AND c.closed <> {DELETED}
ORDER BY closed, id LIMIT ?
"""
_UNDER_EPIC = f"""
SELECT state, COUNT(*), COALESCE(SUM(points), 0) FROM cards
WHERE epic_id IN ({EPICS_WITHIN}) AND type <> 'epic' AND state NOT IN ('cancelled', 'deleted') GROUP BY state
"""


class Progress(TypedDict, total=False):
    done: int
    total: int
    percent: int
    pointsDone: float
    points: float


def related(board: Board, card: Card, limit: int) -> dict[str, list[Card]]:
    found: dict[str, list[Card]] = {}
    for row in board.db.rows(_RELATED, card.id, card.id, limit):
        found.setdefault(_READS_AS[row["kind"]][row["side"]], []).append(Card(board, row))
    return found


def neighbours(board: Board, card: Card, limit: int) -> list[Card]:
    """The most urgent other open cards of its area."""
    clauses = (
        f"WHERE c.board_id = ? AND c.area = ? AND c.closed = {OPEN} AND c.id <> ?"
        " ORDER BY c.priority, c.position, c.id LIMIT ?"
    )
    return select_cards(board, clauses, board.id, card.area, card.id, limit) if card.area else []


def plain(number: float) -> float:
    """As a sum of points is shown."""
    rounded = round(float(number), 2)
    return int(rounded) if rounded % 1 == 0 else rounded


def epic_progress(board: Board, epic: Card) -> Progress:
    """Over all the work under it, at any depth. Cancelled cards do not count."""
    states = {state: (cards, points) for state, cards, points in board.db.rows(_UNDER_EPIC, epic.id)}
    done, points_done = states.get("done", (0, 0))
    total, points = sum(cards for cards, _ in states.values()), sum(points for _, points in states.values())
    estimates: Progress = {"pointsDone": plain(points_done), "points": plain(points)} if points else {}
    return {"done": done, "total": total, "percent": 100 * done // (total or 1), **estimates}
