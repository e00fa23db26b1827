"""The sessions that a board knows of, from its claims alone."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards.card import Card, load_cards
from board_mcp.board.claims.claim import Claim, select_claims
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, PageSize, step
from board_mcp.toolkit.system import clock

STALL_AFTER = 5 * clock.MINUTE  # without a heartbeat, after which a session is stale


class ClaimSession(TypedDict):
    id: str | None
    client: str | None
    user: str | None
    state: str
    card: str
    heartbeatAt: str


@step(effect=Effect.READ)
def claim_sessions(board: Board, limit: PageSize = 50) -> list[ClaimSession]:
    """One row for each claim, the latest used first."""
    claims = select_claims(board, "ORDER BY h.seen_at DESC, h.card_id LIMIT ?", limit)
    cards = load_cards(board, [claim.card_id for claim in claims])
    return [
        {
            "id": claim.session,
            "client": claim.client,
            "user": claim.holder_name,
            "state": _state(claim, card),
            "card": claim.key,
            "heartbeatAt": clock.timestamp(_last_sign_of_life(board, claim)),
        }
        for claim, card in zip(claims, cards)
    ]


def _last_sign_of_life(board: Board, claim: Claim) -> int:
    query = "SELECT expires_at FROM heartbeats WHERE user_id = ? AND session = ?"
    expires_at: int = board.db.value(query, claim.user_id, claim.session) or 0
    return max(claim.seen_at, expires_at - STALL_AFTER)


def _state(claim: Claim, card: Card) -> str:
    if claim.is_stalled:
        return "stale"
    if claim.is_asking:
        return "asking"
    if card.blocked:
        return "blocked"
    if card.state != "doing":
        return "idle"
    return "validating" if claim.ticket else "working"
