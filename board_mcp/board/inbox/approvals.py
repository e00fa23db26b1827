"""That an agent waits for an approval. What it would run, and the decision, stay on its machine."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.claims.claim import Claim, claim_on
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock

Id = Annotated[str, Limit(64)]


class Awaited(TypedDict):
    id: Id
    card: Name
    capability: Id
    lifetime: Annotated[int, Limit(7 * clock.DAY)]  # what is left of it; the two clocks may differ


@step(effect=Effect.WRITE)
def await_approvals(board: Board, machine: Id, requests: Annotated[list[Awaited], Limit(200)]) -> None:
    board.db.execute(
        "DELETE FROM awaited_approvals WHERE board_id = ? AND expires_at < ?", board.id, board.now
    )
    for request in requests:
        card: Card | None = None
        with suppress(Refusal):  # it may be for several cards, or for none
            card = find_card(board, request["card"])
        claim = card and claim_on(board, card)
        label = claim.label if claim and claim.in_this_process else board.signature
        if board.db.execute(
            "INSERT INTO awaited_approvals (board_id, user_id, machine, uid, card_id, agent, capability, at,"
            " expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(board.id, board.user_id, machine, request["id"], card and card.id, label or None),
            *(request["capability"], board.now, board.now + request["lifetime"]),
        ):
            board.record(card.id if card else None, "approval_awaited", capability=request["capability"])


@step(effect=Effect.WRITE)
def settle_approvals(board: Board, ids: Annotated[list[Id], Limit(200)], decision: Id = "") -> None:
    own = "FROM awaited_approvals WHERE board_id = ? AND user_id = ? AND uid = ?"
    for uid in ids:
        for row in board.db.rows(f"SELECT * {own}", board.id, board.user_id, uid):
            board.db.execute(f"DELETE {own}", board.id, board.user_id, uid)
            board.record(
                row["card_id"], "approval_settled", capability=row["capability"], decision=decision or None
            )


def forget_request_to_land(board: Board, card: Card) -> None:
    """For a card that was reopened or has landed, so that there is nothing left to approve."""
    query = "DELETE FROM awaited_approvals WHERE board_id = ? AND card_id = ? AND capability = 'git_land'"
    board.db.execute(query, board.id, card.id)


def awaits_approval(board: Board, card_id: int) -> bool:
    query = "SELECT 1 FROM awaited_approvals WHERE board_id = ? AND card_id = ? AND expires_at > ?"
    return bool(board.db.value(query, board.id, card_id, board.now))


def holder_state(board: Board, card: Card, claim: Claim) -> str:
    states = {
        "asking": claim.is_asking,
        "blocked": card.blocked,
        "waiting_approval": awaits_approval(board, card.id),
        "stalled": claim.is_stalled,
        "in_review": card.state == "review",
    }
    return next((state for state, applies in states.items() if applies), "working")
