"""The one rule for whether a card can be started, and why not.

A card waits for its open dependencies, its ancestors' open dependencies and its own open children.
The answer is kept in `cards.waiting`, so that no view has to walk the graph.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from board_mcp.board.cards.card import Card
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row, in_batches, marks

# Conditions on `cards c` or `card_counts c`. READY is also the condition of the index cards_ready.
READY = "c.state = 'todo' AND c.waiting = 0 AND c.blocked = 0 AND c.type <> 'epic'"
HELD_BACK = "c.closed = 0 AND (c.blocked = 1 OR (c.waiting = 1 AND c.type <> 'epic'))"
WORK_ORDER = "c.priority, c.position, c.id"

MOST_NAMED = 10

# CROSS JOIN fixes the order of the loops, which SQLite cannot estimate for a recursive table.
_OPEN_DEPENDENCIES = """
WITH RECURSIVE line(card_id, member_id, parent_id) AS (
    SELECT id, id, parent_id FROM cards WHERE id IN ({among})
    UNION ALL
    SELECT line.card_id, p.id, p.parent_id FROM line CROSS JOIN cards p WHERE p.id = line.parent_id AND p.closed <> 2
)
SELECT line.card_id, d.needs_id, line.member_id FROM line CROSS JOIN dependencies d CROSS JOIN cards needed
WHERE d.card_id = line.member_id AND needed.id = d.needs_id AND needed.closed = 0
"""
# The outer LIMIT cuts nothing. It makes both engines find each parent's eleventh child only once.
_OPEN_CHILDREN = """
SELECT p.id, c.id, NULL FROM (
    SELECT e.id, (SELECT id FROM cards WHERE parent_id = e.id AND closed = 0 ORDER BY id LIMIT 1 OFFSET 10) AS cut
    FROM cards e WHERE e.id IN ({among}) LIMIT 1000000
) p CROSS JOIN cards c
WHERE c.parent_id = p.id AND c.closed = 0 AND c.id <= COALESCE(p.cut, 9000000000000000000) ORDER BY c.id
"""


class Obstacle(NamedTuple):
    card_id: int
    through: int | None  # the card or ancestor that depends on it; None for an open child


def open_dependencies(board: Board, ids: Collection[int]) -> list[Row]:
    """Rows of a card, an open card that it waits for, and the card or ancestor that depends on that."""
    return board.db.rows_among(_OPEN_DEPENDENCIES, ids)


def obstacles(board: Board, ids: Collection[int]) -> dict[int, list[Obstacle]]:
    """What each card waits for. Of its children, only enough to name some and know that there are more."""
    found: dict[int, list[Obstacle]] = {}
    for query in (_OPEN_DEPENDENCIES, _OPEN_CHILDREN):
        for card_id, obstacle_id, through in board.db.rows_among(query, ids):
            found.setdefault(card_id, []).append(Obstacle(obstacle_id, through))
    return found


def reasons(board: Board, card: Card, waits: list[Obstacle]) -> list[str]:
    def reason(obstacle: Obstacle) -> str:
        key = board.key(obstacle.card_id)
        if obstacle.through is None:
            return f"{key} (child)"
        return key if obstacle.through == card.id else f"{key} (through {board.key(obstacle.through)})"

    return [*map(reason, waits[:MOST_NAMED]), *(["more"] if len(waits) > MOST_NAMED else [])]


def is_ready(card: Card) -> bool:
    return card.state == "todo" and not card.waiting and not card.blocked and card.type != "epic"


def refresh(board: Board, ids: Iterable[int | None]) -> list[int]:
    """Apply the rule again to these cards. Returns the open ones that have stopped waiting."""
    freed: list[int] = []
    for batch in in_batches(sorted({card_id for card_id in ids if card_id})):
        waits = obstacles(board, batch)
        rows = board.db.rows(f"SELECT id, waiting, closed FROM cards WHERE id IN ({marks(batch)})", *batch)
        changed = [row for row in rows if row["waiting"] != (row["id"] in waits)]
        board.db.execute_many(
            "UPDATE cards SET waiting = 1 - waiting WHERE id = ?", [(r["id"],) for r in changed]
        )
        freed += [row["id"] for row in changed if row["waiting"] and not row["closed"]]
    return freed


def with_descendants(board: Board, ids: Collection[int]) -> list[int]:
    """These cards, then their descendants, level by level."""
    family, level = list(ids), list(ids)
    while level := [
        row[0] for row in board.db.rows_among("SELECT id FROM cards WHERE parent_id IN ({among})", level)
    ]:
        family += level
    return family


def refresh_around(board: Board, card: Card) -> list[int]:
    """After a card opened, closed, was deleted or came back."""
    dependents = board.db.column("SELECT card_id FROM dependencies WHERE needs_id = ?", card.id)
    return refresh(board, [*with_descendants(board, [card.id, *dependents]), card.parent_id])
