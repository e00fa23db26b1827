"""Comments and the rest of a card's history, read from the event log."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.claims.changes import keep_alive
from board_mcp.board.paging import Paged, page_of, read_cursor
from board_mcp.board.search.words import index_note
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import OPEN, Cursor, Effect, PageSize, Prose, tool
from board_mcp.toolkit.system.clock import timestamp

AFTER_ALL_EVENTS = 2**61
# Some kinds have an index of their own. For a bare parameter, SQLite would compile the statement anew each time.
_OF_KIND = "AND kind = CAST(? AS TEXT)"


class Commented(TypedDict):
    key: str


class NoteFields(TypedDict, total=False):
    """An entry of the event log."""

    at: str
    by: str | None
    text: str
    kind: str
    number: int
    attempt: int
    column: str | None
    inReview: bool | None


Note = Annotated[NoteFields, OPEN]


class Comments(Paged):
    key: str
    comments: list[Note]


class CardHistory(Paged):
    key: str
    events: list[Note]


@tool(toolset="core", effect=Effect.WRITE)
def add_comment(board: Board, card: CardRef, text: Prose, agent: Agent = "") -> Commented:
    """Append a note to a card. Notes are never edited."""
    target = find_card(board, card)
    comment(board, target, text)
    return {"key": target.key}


def comment(board: Board, card: Card, text: str, **data: object) -> None:
    board.record(card.id, "commented", text, **data)
    index_note(board, card.id, text)
    save(board, card)
    keep_alive(board, card.id)


def events_of(
    board: Board, card: Card, kind: str | None, limit: int, before: int = AFTER_ALL_EVENTS
) -> Sequence[Row]:
    """Newest first."""
    of_kind, kinds = (_OF_KIND, [kind]) if kind else ("", [])
    query = f"SELECT * FROM events WHERE card_id = ? {of_kind} AND id < ? ORDER BY id DESC LIMIT ?"
    return board.db.rows(query, card.id, *kinds, before, limit)


def count_events(board: Board, card: Card, kind: str | None) -> int:
    of_kind, kinds = (_OF_KIND, [kind]) if kind else ("", [])
    return int(board.db.value(f"SELECT COUNT(*) FROM events WHERE card_id = ? {of_kind}", card.id, *kinds))


def note_view(board: Board, event: Row) -> Note:
    data = json.loads(event["data"]) if event["data"] else {}
    return cast(
        Note, {"at": timestamp(event["at"]), "by": board.author(event), "text": event["text"], **data}
    )


def event_view(board: Board, event: Row) -> Note:
    return {"kind": event["kind"], **note_view(board, event)}


def recent_comments(board: Board, card: Card, limit: int) -> list[Note]:
    """Oldest first, as a conversation is read."""
    return [note_view(board, event) for event in reversed(events_of(board, card, "commented", limit))]


@tool(toolset="cards", effect=Effect.READ, keep=("comments",), on_plane="plane_get_issue")
def get_comments(board: Board, card: CardRef, limit: PageSize = 20, cursor: Cursor = "") -> Comments:
    """A card's comments, newest first."""
    target = find_card(board, card, deleted_too=True)
    events = events_of(board, target, "commented", limit + 1, *read_cursor(cursor, "comments", [int]))
    rows, next_cursor = page_of(
        _numbered_notes(board, events), limit, "comments", lambda at: [events[at]["id"]]
    )
    return {
        "key": target.key,
        "total": count_events(board, target, "commented"),
        "comments": rows,
        "nextCursor": next_cursor,
    }


def _numbered_notes(board: Board, events: Sequence[Row]) -> list[Note]:
    """`purge` knows a comment by its number, which counts from the oldest."""
    query = "SELECT COUNT(*) FROM events WHERE card_id = ? AND kind = 'commented' AND id <= ?"
    newest = board.db.value(query, events[0]["card_id"], events[0]["id"]) if events else 0
    return [{"number": newest - at, **note_view(board, event)} for at, event in enumerate(events)]


@tool(toolset="cards", effect=Effect.READ, keep=("events",))
def get_card_history(board: Board, card: CardRef, limit: PageSize = 20, cursor: Cursor = "") -> CardHistory:
    """All that happened to a card, newest first, with any text that was replaced."""
    target = find_card(board, card, deleted_too=True)
    events = events_of(board, target, None, limit + 1, *read_cursor(cursor, "events", [int]))
    views = [event_view(board, event) for event in events]
    rows, next_cursor = page_of(views, limit, "events", lambda at: [events[at]["id"]])
    return {
        "key": target.key,
        "total": count_events(board, target, None),
        "events": rows,
        "nextCursor": next_cursor,
    }
