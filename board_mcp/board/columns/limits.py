"""A column's limit on work in progress."""

from __future__ import annotations

from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import OPEN
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import count_of


def wip_limits(board: Board) -> dict[int, int]:
    rows = board.db.rows("SELECT id, wip_limit FROM columns WHERE board_id = ? AND wip_limit > 0", board.id)
    return {row[0]: row[1] for row in rows}


def why_full(board: Board, column: Column) -> str | None:
    """Epics are not work, and take no place."""
    limit = wip_limits(board).get(column.id)
    query = (
        "SELECT COALESCE(SUM(count), 0) FROM card_counts"
        f" WHERE board_id = ? AND column_id = ? AND closed = {OPEN} AND type <> 'epic'"
    )
    if limit and board.db.value(query, board.id, column.id) >= limit:
        return (
            f"{column.name} is at its limit of {count_of(limit, 'card')}. Finish or move one of them first."
        )
    return None


def refuse_if_full(board: Board, column: Column, card_type: str) -> None:
    if card_type != "epic" and (reason := why_full(board, column)):
        raise Refusal("WIP_LIMIT", reason, next=next_call("search_cards", column=column.name))
