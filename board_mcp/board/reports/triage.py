"""What needs someone's attention, each with the call that gives it."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims.claim import stalled_claims
from board_mcp.board.claims.next_card import unowned
from board_mcp.board.links.readiness import is_ready
from board_mcp.board.monitor.triage import AlertSection, ErrorSection, errors_without_card, fired_alerts
from board_mcp.board.reports.groups import HAS_NOTES, CardFacts, brief, group, listing
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import PRIORITIES
from board_mcp.toolkit.declare import RARE, Effect, Limit, tool
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.text import shorten

# An amendment that says how the work was checked settles it.
_CLOSED_UNVERIFIED = f"""cards c WHERE c.board_id = ? AND c.state = 'done'
AND (c.verified IN ('unverified', 'override', 'no checks', 'no tests') OR {HAS_NOTES})
AND NOT EXISTS (SELECT 1 FROM events e WHERE e.card_id = c.id AND e.kind = 'amended' AND e.at >= c.closed_at
    AND e.data NOT LIKE '%"method":"unverified"%')"""


class CardSection(TypedDict):
    total: int
    items: list[CardFacts]


class Triage(TypedDict):
    unowned: CardSection
    stalled: CardSection
    closedUnverified: CardSection
    errors: ErrorSection
    alerts: AlertSection


def _unowned(board: Board, limit: int) -> CardSection:
    def item(card: Card) -> CardFacts:
        if is_ready(card):
            call = next_call("claim_card", card=card.key)
        elif card.state == "backlog":
            call = next_call("move_card", card=card.key, column="todo")
        else:
            call = next_call("update_card", card=card.key, assignee="me")
        return {
            **brief(card),
            "column": board.columns[card.column_id].name,
            "waitsFor": describe(board, card, ("waitsFor",))["waitsFor"],
            "priority": PRIORITIES[card.priority],
            "next": call,
        }

    total, cards = unowned(board, limit)
    return {"total": total, "items": list(map(item, cards))}


def _stalled(board: Board, limit: int) -> CardSection:
    claims = stalled_claims(board)

    def facts(card: Card) -> CardFacts:
        claim = claims[card.id]
        call = next_call("release_card" if card.blocked else "claim_card", card=card.key)
        return {"by": claim.holder_name, "lastSeen": timestamp(claim.seen_at), "next": call}

    return {"total": len(claims), "items": listing(board, 0, list(claims)[:limit], facts)["cards"]}


def _unverified(board: Board, limit: int) -> CardSection:
    def facts(card: Card) -> CardFacts:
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


@tool(toolset="reports", effect=Effect.READ)
def triage_inbox(board: Board, limit: Annotated[int, Limit(100, 1), "In each section", RARE] = 8) -> Triage:
    """Unowned cards, stalled claims, unverified closings, production errors and alerts, each with a `next` call."""
    return {
        "unowned": _unowned(board, limit),
        "stalled": _stalled(board, limit),
        "closedUnverified": _unverified(board, limit),
        "errors": errors_without_card(board, limit),
        "alerts": fired_alerts(board, limit),
    }
