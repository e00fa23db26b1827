"""What others have said on a card since its holder last read it."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.cards.history import Note, event_view, recent_comments
from board_mcp.board.claims.changes import set_read_to
from board_mcp.board.claims.claim import Claim, claim_on
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes

_FEWEST_BRIEFED, _MOST_BRIEFED = 5, 30
_MOST_BYTES = 6000  # so that no answer is cut, and what is marked as read was shown


class Unread(TypedDict):
    notes: list[Note]  # oldest first
    upTo: int  # the last of them, for mark_read
    mustBeRead: bool  # a person spoke, a question was answered, or the work was sent back


def unread_by(board: Board, claim: Claim) -> Unread | None:
    events = board.db.rows(
        "SELECT * FROM events WHERE card_id = ? AND kind IN ('commented', 'answered', 'sent_back') AND id > ?"
        " AND NOT (COALESCE(user_id, 0) = ? AND COALESCE(agent, '') = ?) ORDER BY id + 0",
        *(claim.card_id, claim.read_to, board.user_id, board.signature),
    )
    if not events:
        return None
    notes = [event_view(board, events[0])]
    for event in events[1:]:
        note = event_view(board, event)
        if len(to_bytes([*notes, note])) > _MOST_BYTES:
            break
        notes.append(note)
    must_be_read = any(event["kind"] != "commented" or not event["agent"] for event in events)
    return {"notes": notes, "upTo": events[len(notes) - 1]["id"], "mustBeRead": must_be_read}


def unread_refusal(key: str, unread: Unread) -> Refusal:
    message = (
        f"This was said on {key} since you last read it. Act on it, or ask about it with ask_user."
        " If nothing has to change, repeat this call."
    )
    return Refusal("COMMENT_UNREAD", message, unread=unread["notes"])


def read_with_briefing(board: Board, card: Card) -> list[Note]:
    """The comments for a briefing: the last few, and any that its holder has missed. All is then read."""
    claim, missed = claim_on(board, card), 0
    if claim:
        query = "SELECT COUNT(*) FROM events WHERE card_id = ? AND kind = 'commented' AND id > ?"
        missed = board.db.value(query, card.id, claim.read_to) if claim.read_to else 0
        set_read_to(
            board, claim, board.db.value("SELECT MAX(id) FROM events WHERE board_id = ?", board.id) or 0
        )
    return recent_comments(board, card, min(max(missed, _FEWEST_BRIEFED), _MOST_BRIEFED))


@step(effect=Effect.WRITE, as_holder=True)
def mark_read(board: Board, card: CardRef, claim: str, up_to: int) -> None:
    own = claim_on(board, find_card(board, card))
    if own and (own.uid, own.user_id) == (claim, board.user_id):
        set_read_to(board, own, max(up_to, own.read_to))
