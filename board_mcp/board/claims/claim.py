"""Who holds a card, and whether that claim still stands."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock

IDLE_LIMIT = 8 * clock.HOUR  # for a claim with no process behind it


class Site(TypedDict):
    """Where a caller works. The ids are opaque: no path or host name reaches a board."""

    machine: str
    worktree: str
    branch: str


NOWHERE: Site = {"machine": "", "worktree": "", "branch": ""}


def claims_of(board: Board, ids: Collection[int]) -> dict[int, Row]:
    return {
        row["card_id"]: row
        for row in board.db.rows_among("SELECT * FROM claims WHERE card_id IN ({among})", ids)
    }


def claim_on(board: Board, card: Card) -> Row | None:
    return claims_of(board, [card.id]).get(card.id)


def is_live(board: Board, claim: Row) -> bool:
    if claim["session"] is None:
        return bool(board.now - claim["seen_at"] < IDLE_LIMIT)
    return claim["session"] == board.caller.session or board.caller.is_alive(claim)


def holder(board: Board, claim: Row) -> Json:
    return {
        "user": board.user_name(claim["user_id"]),
        "agent": claim["agent"],
        "client": claim["client"],
        "branch": claim["branch"],
        "since": clock.timestamp(claim["claimed_at"]),
        "stalled": not is_live(board, claim) or None,
    }


def in_this_process(board: Board, claim: Row) -> bool:
    return claim["session"] is not None and (claim["session"], claim["user_id"]) == (
        board.caller.session,
        board.user_id,
    )


def held_by_another_process(board: Board, claim: Row) -> bool:
    return claim["session"] is not None and not in_this_process(board, claim) and is_live(board, claim)


def belongs_to(board: Board, claim: Row, site: Site, agent: str) -> bool:
    owner = claim["user_id"], claim["machine"], claim["worktree"], claim["agent"]
    return bool(owner == (board.user_id, site["machine"], site["worktree"], agent))


def taken(board: Board, card: Card, claim: Row) -> Refusal:
    elsewhere = (
        ", in another process"
        if claim["user_id"] == board.user_id and held_by_another_process(board, claim)
        else ""
    )
    return Refusal(
        "CARD_TAKEN",
        f"{card.key} is held by {board.author(claim)}{elsewhere}. If that agent has died, take it with claim_card,"
        " takeOver and a reason.",
        holder=holder(board, claim),
        next=next_call("get_next_task"),
    )


def refuse_if_held_by_another(board: Board, card: Card, agent: str = "") -> Row | None:
    """Before a change that would end or move a claim. Returns the claim, if there is one."""
    claim = claim_on(board, card)
    if claim is None or not is_live(board, claim):
        return claim
    another_agent = agent and agent != claim["agent"]
    if another_agent or claim["user_id"] != board.user_id or held_by_another_process(board, claim):
        raise taken(board, card, claim)
    board.agent = claim["agent"]
    return claim


def keep_alive(board: Board, card: Card) -> None:
    """The holder's activity on a card restarts its idle time."""
    board.db.update("claims", {"card_id": card.id, "user_id": board.user_id}, seen_at=board.now)
