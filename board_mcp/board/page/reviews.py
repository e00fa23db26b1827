"""Asking for changes to exactly the version that the page shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from board_mcp.board.cards.card import find_card
from board_mcp.board.inbox.reviews import Reviewed, refuse_if_handed_in_again, review_card
from board_mcp.board.inbox.sending_back import LineComment
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Limit, Markdown, Name, step


@step(effect=Effect.WRITE, only="person")
def ask_for_changes(
    board: Board,
    card: CardRef,
    seen: Name,
    text: Markdown = "",
    comments: Annotated[Sequence[LineComment], Limit(100)] = (),
) -> Reviewed:
    refuse_if_handed_in_again(board, find_card(board, card), seen)
    return review_card(board, card, "changes", text, comments)
