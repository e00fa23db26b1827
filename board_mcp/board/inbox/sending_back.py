"""Giving a card back to its author, with the cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, save
from board_mcp.board.claims.changes import restore_claim
from board_mcp.board.claims.claim import claim_on
from board_mcp.board.columns.roles import first_column
from board_mcp.board.inbox.holds import mark_sent_back
from board_mcp.board.transaction import Board, Column
from board_mcp.toolkit.declare import Json, Limit, Line


class _LineCommentRequired(TypedDict):
    file: Annotated[str, Limit(4096, 1)]
    text: Line


class LineComment(_LineCommentRequired, total=False):
    line: Annotated[int, Limit(10**9, 1)]
    side: Annotated[Literal["new", "old"], "old for a line that was removed"]


def send_back(
    board: Board, card: Card, reason: str, comments: Sequence[LineComment] = (), **facts: object
) -> Column:
    """From done, review or doing. `reason`, `comments` and `facts` open each briefing until it is handed in again.

    The card is in doing under its author's claim, so that it goes to that agent first, in its worktree. With no
    claim to give it to, as after an import or a release, it is in todo. A hold stays.
    """
    claim = restore_claim(board, card) if card.state == "done" else claim_on(board, card)
    role = "doing" if claim else "todo"
    column = board.columns[card.column_id] if card.state == role else first_column(board, role)
    if claim:
        save(board, card, assignee_id=claim.user_id)
    mark_sent_back(board, card)
    said: Json = {"comments": list(comments) or None, **facts}
    states.move(board, card, column, kind="sent_back", reason=reason, **said)
    return column
