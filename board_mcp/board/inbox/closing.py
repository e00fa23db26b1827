"""What closing a card does to all that waits on it."""

from __future__ import annotations

from board_mcp.board.cards.card import Card
from board_mcp.board.inbox.files import forget_files
from board_mcp.board.inbox.holds import drop_hold, hold_on
from board_mcp.board.transaction import Board
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call


def before_closing(board: Board, card: Card, state: str) -> None:
    """Only a person may cancel a held card, or delete one that others wait for: that would free them.

    Deleting any other frees nothing, is a guarded call, and leaves the hold for when the card is restored.
    """
    passes_the_hold = state == "cancelled" or (state == "deleted" and _is_awaited(board, card))
    if passes_the_hold and not board.is_person and hold_on(board, card):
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


def _is_awaited(board: Board, card: Card) -> bool:
    return bool(
        card.parent_id or board.db.value("SELECT 1 FROM dependencies WHERE needs_id = ? LIMIT 1", card.id)
    )
