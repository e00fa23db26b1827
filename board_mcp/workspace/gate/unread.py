"""Shows a card's holder what others have said. It counts as read only once an answer carries it."""

from __future__ import annotations

from board_mcp.board.cards.history import Note
from board_mcp.board.gate.steps import ClaimedCard
from board_mcp.board.inbox.unread import mark_read
from board_mcp.board.tracker import Tracker


def take_unread(tracker: Tracker, card: ClaimedCard) -> list[Note]:
    unread = card["unread"]
    if unread is None:
        return []
    tracker.run(mark_read, card=card["key"], claim=card["claim"], up_to=unread["upTo"])
    return unread["notes"]
