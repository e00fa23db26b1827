"""Shows a card's holder what others have said. It counts as read only once an answer carries it."""

from __future__ import annotations

from board_mcp.board.gate.steps import HeldCard
from board_mcp.board.inbox.unread import mark_read
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.declare import Json


def take_unread(tracker: Tracker, held: HeldCard) -> list[Json]:
    unread = held["unread"]
    if unread is None:
        return []
    tracker.run(mark_read, card=held["key"], claim=held["claim"], up_to=unread["upTo"])
    return unread["notes"]
