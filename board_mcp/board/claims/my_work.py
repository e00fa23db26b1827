"""The caller's own work."""

from __future__ import annotations

from typing import Annotated, Any, TypedDict, cast

from board_mcp.board.cards.card import Card, select_cards
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.claims.claim import claims_of, select_claims
from board_mcp.board.claims.next_card import ready_cards, unowned
from board_mcp.board.links.readiness import WORK_ORDER
from board_mcp.board.sprints.metrics import progress
from board_mcp.board.sprints.shapes import SprintProgress
from board_mcp.board.sprints.sprint import active_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN, Agent
from board_mcp.toolkit.declare import RARE, Effect, step, tool

_MOST_LISTED = 200
_MOST_BLOCKED = 20
_BRIEF = ("key", "title", "column", "priority", "waitsFor")


class OwnCard(CardView, total=False):
    heldByAnotherAgent: bool


class SprintInBrief(SprintProgress):
    name: str
    endDate: str | None


class Unowned(TypedDict):
    total: int
    cards: list[CardView]


class _OnPlane(TypedDict, total=False):
    startedElsewhere: list[dict[str, Any]]  # as Plane names them


class MyWork(_OnPlane):
    active: list[OwnCard]
    stalled: list[OwnCard]
    blocked: list[CardView]
    ready: list[CardView]
    assigned: list[CardView]
    sprint: SprintInBrief | None
    unowned: Unowned | None


@tool(
    toolset="core",
    effect=Effect.READ,
    keep=("active", "stalled", "blocked"),
    more="search_cards with `mine`.",
)
def my_work(board: Board, agent: Annotated[Agent, "Only this agent's claims", RARE] = "") -> MyWork:
    """Your active, stalled, blocked and assigned cards, the sprint, and what is ready or unowned.

    Each list is by priority, and a card that cannot go on has `blocked` or `waitsFor`.
    """
    blocked = select_cards(
        board,
        f"WHERE c.board_id = ? AND c.blocked = 1 AND c.closed + 0 = {OPEN}"
        f" AND COALESCE(c.assignee_id, ?) = ? ORDER BY {WORK_ORDER} LIMIT ?",
        *(board.id, board.user_id, board.user_id, _MOST_BLOCKED),
    )
    claimed = cards_claimed_by_caller(board, agent, _MOST_LISTED)
    rows = cast("list[OwnCard]", describe_all(board, claimed))
    claims = claims_of(board, [card.id for card in claimed])
    for card, row in zip(claimed, rows):
        if board.caller.session and claims[card.id].in_another_process:
            row["heldByAnotherAgent"] = True
    ready, sprint = ready_cards(board, 5), active_sprint(board)
    total, cards = unowned(board, 5 + len(ready))
    others = [card for card in cards if card.id not in {shown.id for shown in ready}][:5]
    return {
        "active": [row for card, row in zip(claimed, rows) if not claims[card.id].is_stalled],
        "stalled": [row for card, row in zip(claimed, rows) if claims[card.id].is_stalled],
        "blocked": describe_all(board, blocked),
        "ready": describe_all(board, ready, ("key", "title", "priority")),
        "assigned": describe_all(board, assigned_cards(board, 10), (*_BRIEF, "due", "blocked")),
        "sprint": {"name": sprint.name, "endDate": sprint.end_day, **progress(board, sprint)}
        if sprint
        else None,
        "unowned": {"total": total, "cards": describe_all(board, others, _BRIEF)} if total else None,
    }


def cards_claimed_by_caller(board: Board, agent: str, limit: int) -> list[Card]:
    return select_cards(
        board,
        "WHERE c.id IN (SELECT card_id FROM claims WHERE board_id = ? AND user_id = ? AND ? IN ('', agent))"
        f" ORDER BY {WORK_ORDER} LIMIT ?",
        *(board.id, board.user_id, agent, limit),
    )


def assigned_cards(board: Board, limit: int) -> list[Card]:
    """The caller's open cards that no one has claimed."""
    return select_cards(
        board,
        f"WHERE c.assignee_id = ? AND c.board_id = ? AND c.closed = {OPEN}"
        f" AND NOT EXISTS (SELECT 1 FROM claims WHERE card_id = c.id) ORDER BY {WORK_ORDER} LIMIT ?",
        *(board.user_id, board.id, limit),
    )


class CardInProgress(TypedDict):
    key: str
    worktree: str
    stalled: bool


@step(effect=Effect.READ)
def cards_in_progress(board: Board, machine: str) -> list[CardInProgress]:
    """The caller's claims, on this machine, on cards that are being worked on."""
    claims = select_claims(
        board,
        "AND h.machine = ? AND h.user_id = ? AND (SELECT state FROM cards WHERE id = h.card_id) = 'doing'"
        " ORDER BY h.card_id LIMIT ?",
        *(machine, board.user_id, _MOST_LISTED),
    )
    return [{"key": claim.key, "worktree": claim.worktree, "stalled": claim.is_stalled} for claim in claims]
