"""The event log, in brief."""

from __future__ import annotations

from typing import Annotated, Any, cast

from board_mcp.board.cards.card import find_card
from board_mcp.board.cards.history import AFTER_ALL_EVENTS, NoteFields, event_view
from board_mcp.board.days import Days
from board_mcp.board.names import choose
from board_mcp.board.paging import Paged, page_of, read_cursor
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import OPEN, RARE, Cursor, Effect, Name, PageSize, tool
from board_mcp.toolkit.system.text import shorten


class BriefEvent(NoteFields, total=False):
    card: str | None
    title: str
    changed: list[str]


class BoardActivity(Paged):
    events: list[Annotated[BriefEvent, OPEN]]


@tool(toolset="reports", effect=Effect.READ, keep=("events",))
def get_activity(
    board: Board,
    card: Name = "",
    since: Name = "",
    kind: Annotated[Name, "Such as completed or commented", RARE] = "",
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Cursor = "",
) -> BoardActivity:
    """What happened on the board or one card, newest first.

    Texts are shortened, and a change names its fields; get_card_history has them whole.
    """
    where = "card_id = ?" if card else "board_id = ?"
    parameters: list[object] = [find_card(board, card, deleted_too=True).id if card else board.id]
    if kind:
        if not board.db.value("SELECT 1 FROM events WHERE board_id = ? AND kind = ? LIMIT 1", board.id, kind):
            kinds = board.db.column("SELECT DISTINCT kind FROM events WHERE board_id = ?", board.id)
            kind = choose(
                "kind", "kind", kind, sorted({*kinds, "completed", "commented"}), lambda name: [name]
            )
        where += " AND kind = ?"
        parameters.append(kind)
    if since:
        where += " AND at >= ?"
        parameters.append(Days(board).period(since)[0])
    total = board.db.value(f"SELECT COUNT(*) FROM events WHERE {where}", *parameters)
    (before,) = read_cursor(cursor, "activity", [int]) or [AFTER_ALL_EVENTS]
    query = f"SELECT * FROM events WHERE {where} AND id < ? ORDER BY id DESC LIMIT ?"
    events = board.db.rows(query, *parameters, before, min(limit + 1, total))
    ids = {event["card_id"] for event in events} - {None}
    titles = {
        row[0]: row[1]
        for row in board.db.rows_among("SELECT id, title FROM cards WHERE id IN ({among})", ids)
    }
    listed = [_in_brief(board, event, "" if card else titles.get(event["card_id"], "")) for event in events]
    rows, next_cursor = page_of(listed, limit, "activity", lambda at: [events[at]["id"]])
    return {"total": total, "events": rows, "nextCursor": next_cursor}


def _in_brief(board: Board, event: Row, title: str) -> BriefEvent:
    whole: dict[str, Any] = dict(event_view(board, event))
    brief = {
        "card": event["card_id"] and board.key(event["card_id"]),
        "title": shorten(title, 80),
        **{
            name: shorten(value, 200) if isinstance(value, str) else value
            for name, value in whole.items()
            if not isinstance(value, (dict, list))
        },
        "changed": list(whole.get("changes", ())),
    }
    return cast(BriefEvent, brief)
