"""The inbox's list, and its settings."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board import access
from board_mcp.board.inbox import webhook as webhooks
from board_mcp.board.inbox.files import SHARES_CODE, forget_patches, shares_code
from board_mcp.board.inbox.items import Item
from board_mcp.board.inbox.sources import waiting_for_a_person
from board_mcp.board.paging import page_of, read_cursor
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import RARE, Cursor, Effect, PageSize, tool
from board_mcp.toolkit.errors import Refusal


class Inbox(TypedDict):
    total: int
    items: list[Item]
    nextCursor: str | None


class InboxSettings(TypedDict):
    shareCode: bool
    webhook: bool


@tool(
    toolset="reports",
    effect=Effect.READ,
    keep=("items",),
    sought_as="needs me waiting attention pending",
    mirrored=True,
)
def get_inbox(board: Board, limit: Annotated[PageSize, RARE] = 20, cursor: Cursor = "") -> Inbox:
    """All that waits for a person, oldest first, each with the command that settles it.

    The kinds are question, approval, review, landing, stalled and blocked.
    """
    start = max([0, *read_cursor(cursor, "inbox", [int])])
    total, items = waiting_for_a_person(board, start + limit + 1)
    shown, next_cursor = page_of(items[start:], limit, "inbox", lambda at: [start + at + 1])
    return {"total": total, "items": shown, "nextCursor": next_cursor}


@tool(toolset="workspace", effect=Effect.GUARDED, sought_as="notify share code diff")
def configure_inbox(
    board: Board,
    share_code: Annotated[bool | None, "Let a team server keep the diffs of cards in review"] = None,
    webhook: Annotated[bool | None, "Send new items to the board's webhook"] = None,
) -> InboxSettings:
    """Owners: whether diffs go to a team server, and new items to the webhook. With neither, it shows both."""
    if share_code is not None or webhook is not None:
        membership = access.find_board(board, "", board.uid)
        access.require_owner(membership, "Only an owner of the organization can configure its inbox.")
        board.record(None, "inbox_configured", shareCode=share_code, webhook=webhook)
    if share_code and not board.is_person:
        raise Refusal("FORBIDDEN", "Only a person lets code go to a server: on the page, or at a terminal.")
    if share_code is not None:
        board.set_setting(SHARES_CODE, "yes" if share_code else "")
        if not share_code:
            forget_patches(board)
    if webhook is not None:
        webhooks.switch(board, on=webhook)
    return {"shareCode": shares_code(board), "webhook": webhooks.is_on(board)}
