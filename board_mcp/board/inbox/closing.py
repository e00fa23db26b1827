"""What closing a card does to all that waits on it."""

from __future__ import annotations

from board_mcp.board.cards.card import Card
from board_mcp.board.inbox.files import forget_files
from board_mcp.board.inbox.holds import drop_hold, hold_on
from board_mcp.board.transaction import Board
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call


def before_closing(board: Board, card: Card, state: str) -> None:
    """Cancelling or deleting a held card would free its dependents and hide the hold, so only a person may."""
    if state != "done" and not board.is_person and hold_on(board, card):
        raise Refusal(
            "CARD_HELD",
            f"{card.key} is held for a person, so only a person can cancel or delete it.",
            next=next_call("ask_user", card=card.key, question="…"),
        )
    board.db.execute("DELETE FROM awaited_approvals WHERE board_id = ? AND card_id = ?", board.id, card.id)
    if state != "deleted":  # a restored card comes back with them
        drop_hold(board, card)
        board.db.execute("DELETE FROM questions WHERE card_id = ?", card.id)
        forget_files(board, card)
