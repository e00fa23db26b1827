"""What a client's hook reminds an agent of: its cards, or else what is ready."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards.card import load_body, load_card
from board_mcp.board.claims.claim import Claim, Site, select_claims
from board_mcp.board.claims.returning import is_within_reach
from board_mcp.board.inbox.approvals import holder_state
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Limit, step

_MOST_CARDS = 5


class CardInHand(TypedDict):
    key: str
    title: str
    agent: str
    state: str  # as `holder_standing` names it
    isOwn: bool  # held by the given session; otherwise no process holds it
    unticked: list[str]


class Reminder(TypedDict):
    cards: list[CardInHand]
    ready: int
    inbox: int


@step(effect=Effect.READ)
def reminder(board: Board, site: Site, session: Annotated[str, Limit(64)]) -> Reminder:
    """With cards in hand, nothing else is counted."""
    claims = select_claims(
        board,
        "AND h.user_id = ? AND h.machine = ? AND (SELECT state FROM cards WHERE id = h.card_id) = 'doing'"
        " ORDER BY h.claimed_at DESC",
        *(board.user_id, site["machine"]),
    )
    own = [claim for claim in claims if claim.session == session]
    left_here = [claim for claim in claims if is_within_reach(claim, site) and not claim.in_another_process]
    if cards := [_in_hand(board, claim, session) for claim in (own or left_here)[:_MOST_CARDS]]:
        return {"cards": cards, "ready": 0, "inbox": 0}
    # Slow to import, and a hook must be quick.
    from board_mcp.board.inbox.sources import inbox_count
    from board_mcp.board.search.filters import Selection

    return {"cards": [], "ready": Selection(board, {"ready": True}).total(), "inbox": inbox_count(board)}


def _in_hand(board: Board, claim: Claim, session: str) -> CardInHand:
    card = load_card(board, claim.card_id)
    criteria = load_body(board, card).lists.get("criteria", ())
    return {
        "key": card.key,
        "title": card.title,
        "agent": claim.agent,
        "state": holder_state(board, card, claim),
        "isOwn": claim.session == session,
        "unticked": [criterion["text"] for criterion in criteria if not criterion["done"]],
    }
