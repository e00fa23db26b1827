"""The one rule for whether a card can be started, and why not.

A card waits for its open dependencies, its ancestors' open dependencies, any ancestor that is blocked or
cancelled, its own open children, and the answer to its question or to that of a card that it is split from.
An epic also waits until one of its children is done; if it is still open then, it has criteria or checks of its
own, and is work like any other.
A done card counts as open while it, or a card below it, has not landed from a branch of its own.
The answer is kept in `cards.waiting`, so that no view has to walk the graph.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from board_mcp.board.cards.card import Card, load_cards, set_derived
from board_mcp.board.code.landings import awaited_below
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CLOSED, DELETED, OPEN
from board_mcp.store.database import Row, in_batches, marks

# Conditions on `cards c` or `card_counts c`. READY is also the condition of the index cards_ready.
READY = "c.state = 'todo' AND c.waiting = 0 AND c.blocked = 0"
BLOCKED_OR_WAITING = f"c.closed = {OPEN} AND (c.blocked = 1 OR (c.waiting = 1 AND c.type <> 'epic'))"
WORK_ORDER = "c.priority, c.position, c.id"

MOST_NAMED = 10

# CROSS JOIN fixes the order of the loops, which SQLite cannot estimate for a recursive table.
_LINE = f"""
WITH RECURSIVE line(card_id, member_id, parent_id, state, blocked) AS (
    SELECT id, id, parent_id, state, blocked FROM cards WHERE id IN ({{among}})
    UNION ALL
    SELECT line.card_id, p.id, p.parent_id, p.state, p.blocked FROM line CROSS JOIN cards p
    WHERE p.id = line.parent_id AND p.closed <> {DELETED}
)"""
_IS_NEEDED = f"needed.id = d.needs_id AND needed.closed = {OPEN}"
_ALONG_LINE = f"""FROM line CROSS JOIN dependencies d CROSS JOIN cards needed
WHERE d.card_id = line.member_id AND {_IS_NEEDED}"""
_OPEN_DEPENDENCIES = f" SELECT line.card_id, d.needs_id, line.member_id, 'dependency' {_ALONG_LINE}"
_CLOSED_DEPENDENCIES = _OPEN_DEPENDENCIES.replace(f"closed = {OPEN}", f"closed = {CLOSED}")
_STOPPED_ANCESTORS = """
SELECT card_id, member_id, member_id, CASE WHEN state = 'cancelled' THEN 'cancelled' ELSE 'blocked' END FROM line
WHERE member_id <> card_id AND (state = 'cancelled' OR (blocked = 1 AND state <> 'done'))
"""
_OPEN_QUESTIONS = """
SELECT card_id, member_id, member_id, 'question' FROM line
WHERE EXISTS (SELECT 1 FROM questions q WHERE q.card_id = line.member_id)
AND (member_id = card_id OR EXISTS (SELECT 1 FROM cards p WHERE p.id = line.member_id AND p.type <> 'epic'))
"""
_IS_EPIC_WITH_NO_DONE_CHILD = f"""CASE WHEN c.type <> 'epic' THEN 0 WHEN EXISTS (
    SELECT 1 FROM cards k WHERE k.parent_id = c.id AND k.closed = {CLOSED} AND k.state = 'done'
) THEN 0 ELSE 1 END"""
# The outer LIMIT cuts nothing. It makes both engines find each parent's eleventh child only once.
_OPEN_CHILDREN = f"""
SELECT p.id, c.id, p.id, 'child' FROM (
    SELECT e.id, (SELECT id FROM cards WHERE parent_id = e.id AND closed = {OPEN} ORDER BY id LIMIT 1 OFFSET 10) AS cut
    FROM cards e WHERE e.id IN ({{among}}) LIMIT 1000000
) p CROSS JOIN cards c
WHERE c.parent_id = p.id AND c.closed = {OPEN} AND c.id <= COALESCE(p.cut, 9000000000000000000) ORDER BY c.id
"""


class Obstacle(NamedTuple):
    card_id: int
    through: int  # the card or ancestor that it holds back directly
    # The last two are ancestors
    kind: Literal["question", "dependency", "landing", "child", "blocked", "cancelled"]


def open_dependencies(board: Board, ids: Collection[int]) -> list[Row]:
    """Rows that begin with a card, an open card that it waits for, and the card or ancestor that depends on that."""
    return board.db.rows_among(_LINE + _OPEN_DEPENDENCIES, ids)


def open_needs(board: Board, nested: Collection[int], top_level: Collection[int], columns: str) -> list[Row]:
    """The same pairs for very many cards, as the card's id and these columns of the card `needed`.

    A card that has no parent inherits nothing, and its own dependencies are read in half the time.
    """
    own = "FROM dependencies d CROSS JOIN cards needed WHERE d.card_id IN ({among})"
    return [
        *board.db.rows_among(f"SELECT d.card_id, {columns} {own} AND {_IS_NEEDED}", top_level),
        *board.db.rows_among(f"{_LINE} SELECT line.card_id, {columns} {_ALONG_LINE}", nested),
    ]


def obstacles(board: Board, ids: Collection[int]) -> dict[int, list[Obstacle]]:
    """What each card waits for. Of its children, only enough to name some and know that there are more."""
    found: dict[int, list[Obstacle]] = {}
    for query in (
        f"{_LINE}{_OPEN_QUESTIONS} UNION ALL {_STOPPED_ANCESTORS} UNION ALL {_OPEN_DEPENDENCIES}",
        _OPEN_CHILDREN,
    ):
        for card_id, *obstacle in board.db.rows_among(query, ids):
            found.setdefault(card_id, []).append(Obstacle(*obstacle))
    for card_id, landing in _landings(board, ids):
        found.setdefault(card_id, []).append(landing)
    return found


def _landings(board: Board, ids: Collection[int]) -> Iterator[tuple[int, Obstacle]]:
    awaited = awaited_below(board) if ids else {}
    if not awaited:
        return
    pairs = {
        (card_id, other): card_id for card_id in ids for other in awaited.get(card_id, ()) if other != card_id
    }
    for card_id, needed, through, _ in board.db.rows_among(_LINE + _CLOSED_DEPENDENCIES, ids):
        pairs.update(((card_id, other), through) for other in awaited.get(needed, ()))
    for (card_id, other), through in pairs.items():
        yield card_id, Obstacle(other, through, "landing")


def reasons(board: Board, card: Card, waits: list[Obstacle]) -> list[str]:
    def reason(obstacle: Obstacle) -> str:
        key = board.key(obstacle.card_id)
        if obstacle.kind == "question":
            return "an answer" if obstacle.card_id == card.id else f"an answer on {key}"
        if obstacle.kind == "landing":
            return f"{key} to land"
        if obstacle.kind == "child":
            return f"{key} (child)"
        if obstacle.kind != "dependency":
            return f"{key} ({obstacle.kind} parent)"
        return key if obstacle.through == card.id else f"{key} (through {board.key(obstacle.through)})"

    return [*map(reason, waits[:MOST_NAMED]), *(["more"] if len(waits) > MOST_NAMED else [])]


def is_ready(card: Card) -> bool:
    return card.state == "todo" and not card.waiting and not card.blocked


def refresh(board: Board, ids: Iterable[int | None]) -> list[int]:
    """Apply the rule again to these cards. Returns the open ones that have stopped waiting."""
    freed: list[int] = []
    for batch in in_batches(sorted({card_id for card_id in ids if card_id})):
        waits = obstacles(board, batch)
        query = f"SELECT c.id, c.waiting, c.closed, {_IS_EPIC_WITH_NO_DONE_CHILD} FROM cards c WHERE c.id IN"
        changed = {}
        for card_id, was_waiting, closed, lacks_done_child in board.db.rows(
            f"{query} ({marks(batch)})", *batch
        ):
            is_waiting = int(card_id in waits or lacks_done_child)
            if is_waiting != was_waiting:
                changed[card_id] = is_waiting
                if was_waiting and not closed:
                    freed.append(card_id)
        set_derived(board, "waiting", changed)
    return freed


def refresh_family(board: Board, card: Card) -> list[int]:
    """After a change that its descendants inherit."""
    return refresh(board, with_descendants(board, [card.id]))


def with_descendants(board: Board, ids: Collection[int]) -> list[int]:
    """These cards, then their descendants, level by level."""
    family, level = list(ids), list(ids)
    while level := [
        row[0] for row in board.db.rows_among("SELECT id FROM cards WHERE parent_id IN ({among})", level)
    ]:
        family += level
    return family


def refresh_around(board: Board, card: Card) -> list[int]:
    """After a card entered or left a closed state, or landed."""
    line = [row[0] for row in board.db.rows_among(_LINE + " SELECT member_id FROM line", [card.id])]
    # Those who depend on a closed ancestor may wait for this card to land.
    needed = [card.id, *(other.id for other in load_cards(board, line[1:]) if other.closed)]
    query = "SELECT card_id FROM dependencies WHERE needs_id IN ({among})"
    dependents = [row[0] for row in board.db.rows_among(query, needed)]
    return refresh(board, [*with_descendants(board, [card.id, *dependents]), *line, card.parent_id])
