"""Which ready card comes next, and which cards no one has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from board_mcp.board.cards.card import Card, load_bodies, select_cards
from board_mcp.board.claims.overlap import Occupied
from board_mcp.board.links.readiness import WORK_ORDER
from board_mcp.board.search.filters import Selection
from board_mcp.board.sprints.sprint import active_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import in_batches

_MOST_PASSED_OVER = 1000


def ready_cards(board: Board, limit: int, scope: Mapping[str, str] | None = None) -> list[Card]:
    """What `get_next_task` would hand this user, in order. Cards that share files with a live claim come last."""
    occupied = Occupied(board)
    if not occupied.claimed:
        return _in_order(board, limit, scope or {})
    for depth in (limit + 10, _MOST_PASSED_OVER):
        cards = _in_order(board, depth, scope or {})
        clear: list[Card] = []
        for card in _clear_of(board, occupied, cards):
            clear.append(card)
            if len(clear) == limit:
                return clear
        if len(cards) < depth:
            break
    return [*clear, *(card for card in cards if card not in clear)][:limit]


def unowned(board: Board, limit: int) -> tuple[int, list[Card]]:
    """How many open cards, other than epics, have no assignee; and the most urgent of them."""
    where = f"WHERE c.board_id = ? AND c.closed = {OPEN} AND c.assignee_id IS NULL AND c.type"
    epics = board.db.value(f"SELECT COUNT(*) FROM cards c {where} = 'epic'", board.id)
    total = Selection(board, {"assignee": "none", "open": True}).total() - epics
    return total, select_cards(
        board, f"{where} <> 'epic' ORDER BY {WORK_ORDER} LIMIT ?", board.id, min(limit, total)
    )


def _clear_of(board: Board, occupied: Occupied, cards: list[Card]) -> Iterator[Card]:
    for batch in in_batches(cards, 50):
        bodies = load_bodies(board, [card.id for card in batch], descriptions=False)
        for card in batch:
            if not occupied.clashes(card.id, card.repository, bodies[card.id].lists.get("files", ())):
                yield card


def _in_order(board: Board, limit: int, scope: Mapping[str, str]) -> list[Card]:
    """The active sprint's cards, then the others."""
    active = None if scope.get("sprint") else active_sprint(board)
    cards = _best(board, limit, {**scope, "sprint": "current"}) if active else []
    if len(cards) < limit:
        taken = {card.id for card in cards}
        cards += [card for card in _best(board, limit, scope) if card.id not in taken]
    return cards[:limit]


def _best(board: Board, limit: int, scope: Mapping[str, str]) -> list[Card]:
    """By priority, then in board order: column by column, top to bottom."""
    counts = Selection(board, {"ready": True}).totals_by("column_id")
    cards: list[Card] = []
    for column_id in filter(counts.__contains__, board.columns):
        ready = Selection(board, {**scope, "ready": True})
        # `closed` follows from being ready, and lets a sprint's index give the order.
        in_sprint = f" AND c.closed = {OPEN}" if scope.get("sprint") else ""
        mine = f"c.column_id + 0 = ? AND COALESCE(c.assignee_id, ?) = ?{in_sprint}"
        ready.narrow(mine, column_id, board.user_id, board.user_id)
        matches = Selection(board, {"label": scope["label"]}).total() if scope.get("label") else 0
        clauses = f"WHERE {ready.sql(0 if scope.get('epic') else matches)} ORDER BY {WORK_ORDER} LIMIT ?"
        cards += select_cards(board, clauses, *ready.parameters, limit)
    return sorted(cards, key=lambda card: card.priority)[:limit]
