"""What an agent of `run` is doing just now. It is no event: only the newest is kept, for the page."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Limit, step
from board_mcp.toolkit.system import clock


class AgentProgress(NamedTuple):
    heard_at: int
    doing: str
    words: str


@step(effect=Effect.WRITE)
def record_progress(
    board: Board,
    card: CardRef,
    silence: Annotated[int, Limit(10**13)],
    doing: Annotated[str, Limit(2000)] = "",
    words: Annotated[str, Limit(2000)] = "",
) -> None:
    """`silence` is in milliseconds, since the two clocks may differ."""
    target = find_card(board, card)
    query = "DELETE FROM agent_progress WHERE board_id = ? AND (card_id = ? OR at < ?)"
    board.db.execute(query, board.id, target.id, board.now - 7 * clock.DAY)
    board.db.insert(
        "agent_progress",
        card_id=target.id,
        board_id=board.id,
        at=board.now,
        heard_at=board.now - silence,
        doing=doing,
        words=words,
    )


def progress_of(board: Board, card: Card) -> AgentProgress | None:
    row = board.db.row("SELECT heard_at, doing, words FROM agent_progress WHERE card_id = ?", card.id)
    return AgentProgress(*row) if row else None
