"""Who is at work, what each is doing, and who has stopped."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards.card import Card, load_cards
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.claims.claim import RUN_LABEL, Claim, Holder, newest_claims
from board_mcp.board.crew.attempts import MICRODOLLARS, attempts_on
from board_mcp.board.crew.progress import progress_of
from board_mcp.board.inbox.approvals import holder_state
from board_mcp.board.inbox.stalls import stall_of
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.clock import timestamp

_MOST_CLAIMED = 200
_IN_AN_AGENTS_ROW = ("key", "title", "column", "claim", "criteria", "validation", "blocked", "usage")


class HolderRow(Holder):
    key: str
    state: str


class AgentRow(CardView):
    state: str
    lastSeenAt: str
    stall: str | None
    doing: str | None  # this and the rest of an agent that `run` watches
    words: str | None
    estimatedUsd: float | None  # for its present attempt, where its client tells the cost only at the end


class AgentRows(TypedDict):
    cards: list[AgentRow]


def _claimed(board: Board) -> list[tuple[Card, Claim]]:
    claims = newest_claims(board, _MOST_CLAIMED)
    return list(zip(load_cards(board, [claim.card_id for claim in claims]), claims))


def _state_of(board: Board, card: Card, claim: Claim) -> str:
    """A stall that needs no person is `died` or `resting`: the next agent or run goes on with it."""
    state = holder_state(board, card, claim)
    if state != "stalled" or (stall := stall_of(board, claim)).needs_a_person:
        return state
    return "died" if stall.was_cut_off else "resting"


def holder_rows(board: Board) -> list[HolderRow]:
    return [
        {"key": card.key, **claim.holder(), "state": _state_of(board, card, claim)}
        for card, claim in _claimed(board)
    ]


@step(effect=Effect.READ)
def claimed_cards(board: Board) -> AgentRows:
    claimed = _claimed(board)
    views = describe_all(board, [card for card, _ in claimed], _IN_AN_AGENTS_ROW)
    return {"cards": [_agent_row(board, view, *pair) for view, pair in zip(views, claimed)]}


def _agent_row(board: Board, view: CardView, card: Card, claim: Claim) -> AgentRow:
    last_run = board.db.value("SELECT MAX(at) FROM events WHERE card_id = ? AND kind = 'validated'", card.id)
    progress = progress_of(board, card) if claim.agent == RUN_LABEL else None
    seen_at = max(claim.seen_at, claim.claimed_at, last_run or 0, progress.heard_at if progress else 0)
    return {
        **view,
        "state": _state_of(board, card, claim),
        "lastSeenAt": timestamp(seen_at),
        "stall": stall_of(board, claim).text if claim.is_stalled else None,
        "doing": progress.doing if progress and claim.is_live else None,
        "words": progress.words if progress else None,
        "estimatedUsd": _estimated_cost(board, card) if progress else None,
    }


def _estimated_cost(board: Board, card: Card) -> float | None:
    """Its tokens so far, at what that client's tokens have cost on this board in the last days."""
    attempts = attempts_on(board, card)
    if not attempts or attempts[-1]["microdollars"] is not None or not attempts[-1]["input_tokens"]:
        return None
    present = attempts[-1]
    cost, tokens = board.db.rows(
        "SELECT SUM(microdollars), SUM(input_tokens + output_tokens) FROM agent_attempts"
        " WHERE board_id = ? AND at >= ? AND client = ? AND microdollars > 0 AND input_tokens > 0",
        *(board.id, board.now - 7 * clock.DAY, present["client"]),
    )[0]
    if not tokens:
        return None
    used: int = present["input_tokens"] + present["output_tokens"]
    return round(used * int(cost) / int(tokens) / MICRODOLLARS, 4)
