"""A completion that waits for a person.

A card has at most one hold, from its newest completion. It ends when a person accepts, closes or cancels the
card, or when a new completion has no cause for one. Moves, releases and claims leave it as it is.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

from board_mcp.board.cards.card import Card
from board_mcp.board.gate.completions import IS_HELD, change_status, keep_completion
from board_mcp.board.gate.records import Completion, CompletionRecord, Finding, PastCompletion
from board_mcp.board.inbox.files import forget_files
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.system.clock import timestamp

_NAMED_BRIEFLY = 5


class Hold(NamedTuple):
    at: int
    user_id: int | None
    agent: str | None
    was_sent_back: bool
    verified: str
    record: CompletionRecord


def _hold(row: Row) -> Hold:
    return Hold(
        row["at"],
        row["user_id"],
        row["agent"],
        row["status"] == "sent_back",
        row["verified"],
        json.loads(row["record"]),
    )


def holds_of(board: Board, ids: Collection[int]) -> dict[int, Hold]:
    rows = board.db.rows_among(f"SELECT * FROM completions WHERE card_id IN ({{among}}) AND {IS_HELD}", ids)
    return {row["card_id"]: _hold(row) for row in rows}


def hold_on(board: Board, card: Card) -> Hold | None:
    return holds_of(board, [card.id]).get(card.id)


def as_completion(board: Board, hold: Hold) -> PastCompletion:
    who = board.actor_name(hold.user_id, hold.agent)
    return cast(
        PastCompletion, {"at": timestamp(hold.at), "by": who, "verified": hold.verified, **hold.record}
    )


def in_brief(findings: Sequence[Finding]) -> list[Finding]:
    """For a list of cards: the first few, with no code."""
    return [without_code(finding) for finding in findings[:_NAMED_BRIEFLY]]


def without_code(finding: Finding) -> Finding:
    bare = finding.copy()
    bare.pop("before", None)
    bare.pop("after", None)
    return bare


def put_before_a_person(board: Board, card: Card, completion: Completion) -> None:
    """For a completion that is held or submitted. It takes the place of an earlier one."""
    forget_files(board, card)
    held = completion.record.get("held")
    keep_completion(board, card, completion, "held" if held else "submitted")
    if held:
        board.record(card.id, "held", held[0]["text"], rules=sorted({finding["rule"] for finding in held}))


def mark_sent_back(board: Board, card: Card) -> None:
    change_status(board, card, "held", "sent_back")
    forget_files(board, card)


def drop_hold(board: Board, card: Card) -> None:
    """The record stays, since its pull request may still be merged."""
    change_status(board, card, "held", "withdrawn")
    change_status(board, card, "sent_back", "withdrawn")
