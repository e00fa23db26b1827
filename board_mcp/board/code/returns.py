"""Why a card came back from landing or from its pull request, read from its history."""

from __future__ import annotations

import json

from board_mcp.board.cards.card import Card
from board_mcp.board.transaction import Board

LANDING_CONFLICT = "LANDING_CONFLICT"
PULL_REQUEST = "PULL_REQUEST"
_LAST_REOPENING = (
    "SELECT data FROM events WHERE card_id = ? AND from_state = 'done' AND to_state NOT IN ('done', 'deleted')"
    " ORDER BY id + 0 DESC LIMIT 1"
)


def came_back_from_landing(board: Board, card: Card) -> bool:
    """As against being reopened by someone who wants other work."""
    return "cause" in json.loads(board.db.value(_LAST_REOPENING, card.id) or "{}")


def conflicting_files(board: Board, card: Card) -> list[str]:
    """Those of the conflict for which it was last reopened, if it was for one."""
    facts = json.loads(board.db.value(_LAST_REOPENING, card.id) or "{}")
    files: list[str] = facts.get("files", [])
    return files if facts.get("cause") == LANDING_CONFLICT else []


def came_back_from_its_pull_request(board: Board, card: Card) -> bool:
    query = "SELECT data FROM events WHERE card_id = ? AND kind = 'sent_back' ORDER BY id + 0 DESC LIMIT 1"
    is_open = board.db.value("SELECT 1 FROM pull_requests WHERE card_id = ? AND state = 'open'", card.id)
    return bool(is_open and json.loads(board.db.value(query, card.id) or "{}").get("cause") == PULL_REQUEST)


def count_rounds(board: Board, card: Card, since: int) -> int:
    """How often its pull request has sent it back. What joins a round that is under way is no new one."""
    query = "SELECT data FROM events WHERE card_id = ? AND kind = 'sent_back' AND at >= ? AND from_state = 'review'"
    causes = [json.loads(data or "{}").get("cause") for data in board.db.column(query, card.id, since)]
    return causes.count(PULL_REQUEST)


def count_conflicts(board: Board, card: Card, since: int) -> int:
    query = "SELECT data FROM events WHERE card_id = ? AND kind = 'sent_back' AND at >= ?"
    causes = [json.loads(data or "{}").get("cause") for data in board.db.column(query, card.id, since)]
    return causes.count(LANDING_CONFLICT)
