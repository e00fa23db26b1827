"""What needs someone's attention, each with the call that gives it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims.claim import stalled_claims
from board_mcp.board.claims.next_card import unowned
from board_mcp.board.links.readiness import is_ready
from board_mcp.board.monitor.triage import errors_without_card, fired_alerts
from board_mcp.board.reports.groups import HAS_NOTES, brief, group, listing
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import PRIORITIES
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, tool
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.text import shorten

# An amendment that says how the work was checked settles it.
_CLOSED_UNVERIFIED = f"""cards c WHERE c.board_id = ? AND c.state = 'done'
AND (c.verified IN ('unverified', 'override', 'no checks', 'no tests') OR {HAS_NOTES})
AND NOT EXISTS (SELECT 1 FROM events e WHERE e.card_id = c.id AND e.kind = 'amended' AND e.at >= c.closed_at
    AND e.data NOT LIKE '%"method":"unverified"%')"""


def _unowned(board: Board, limit: int) -> Json:
    def item(card: Card) -> Json:
        if is_ready(card):
            call = next_call("claim_card", card=card.key)
        elif card.state == "backlog":
            call = next_call("move_card", card=card.key, column="todo")
        else:
            call = next_call("update_card", card=card.key, assignee="me")
        return {
            **brief(card),
            **describe(board, card, ("column", "waitsFor")),
            "priority": PRIORITIES[card.priority],
            "next": call,
        }

    total, cards = unowned(board, limit)
    return {"total": total, "items": list(map(item, cards))}


def _stalled(board: Board, limit: int) -> Json:
    claims = stalled_claims(board)

    def facts(card: Card) -> Json:
        claim = claims[card.id]
        call = next_call("release_card" if card.blocked else "claim_card", card=card.key)
        return {"by": claim.holder_name, "lastSeen": timestamp(claim.seen_at), "next": call}

    return {"total": len(claims), "items": listing(board, 0, list(claims)[:limit], facts)["cards"]}


def _unverified(board: Board, limit: int) -> Json:
    def facts(card: Card) -> Json:
        claims = describe(board, card, ("unverifiedClaims",))["unverifiedClaims"] or ()
        call = next_call("amend_execution_report", card=card.key, text="…", method="measured")
        return {
            "verified": card.verified,
            "unverifiedClaims": [shorten(text, 100) for text in claims[:2]],
            "next": call,
        }

    ids = board.first_id, board.last_id
    found = group(board, limit, facts, _CLOSED_UNVERIFIED, *ids, order="c.closed_at DESC, c.id DESC")
    return {"total": found["total"], "items": found["cards"]}


SECTIONS: dict[str, Callable[[Board, int], Json]] = {
    "unowned": _unowned,
    "stalled": _stalled,
    "closedUnverified": _unverified,
    "errors": errors_without_card,
    "alerts": fired_alerts,
}


@tool(toolset="reports", effect=Effect.READ)
def triage_inbox(board: Board, limit: Annotated[int, Limit(100, 1), "In each section", RARE] = 8) -> Json:
    """Unowned cards, stalled claims, unverified closings, production errors and alerts, each with a `next` call."""
    return {name: section(board, limit) for name, section in SECTIONS.items()}
