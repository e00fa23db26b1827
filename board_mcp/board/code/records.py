"""Reading the branches, commits and pull requests that a card records."""

from __future__ import annotations

from board_mcp.board.cards.card import Card
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json


def branches_of(board: Board, card: Card) -> list[Json]:
    """Newest first, as are the other two lists."""
    return _newest(board, card, "repository, name, base FROM card_branches", 20)


def branch_of(board: Board, card: Card) -> str | None:
    return next((branch["name"] for branch in branches_of(board, card)), None)


def commits_of(board: Board, card: Card, limit: int) -> list[Json]:
    return _newest(board, card, "sha, subject, repository FROM card_commits", limit)


def pull_requests_of(board: Board, card: Card) -> list[Json]:
    source = 'repository, number, url, state, problem, head AS "validatedHead" FROM pull_requests'
    return _newest(board, card, source, 20)


def _newest(board: Board, card: Card, source: str, limit: int) -> list[Json]:
    rows = board.db.rows(f"SELECT {source} WHERE card_id = ? ORDER BY at DESC LIMIT ?", card.id, limit)
    return [dict(zip(row.keys(), row)) for row in rows]
