"""What the page asks again and again: what has changed, and what its frame shows."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board import access
from board_mcp.board.cards.card import select_cards
from board_mcp.board.cards.shapes import Mention
from board_mcp.board.columns.limits import wip_limits
from board_mcp.board.inbox.sources import inbox_count
from board_mcp.board.inbox.tools import InboxSettings, configure_inbox
from board_mcp.board.monitor.alerts import firings
from board_mcp.board.page.agents import HolderRow, holder_rows
from board_mcp.board.people import former_assignees, people
from board_mcp.board.search.view_tools import SavedView, ViewFilter, view_list
from board_mcp.board.sprints.metrics import sprint_view
from board_mcp.board.sprints.shapes import SprintView
from board_mcp.board.sprints.sprint import select_sprints
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import NOTES, OPEN
from board_mcp.toolkit.declare import Effect, Limit, step
from board_mcp.toolkit.system.text import shorten

_MOST_CHANGES = 30
_MOST_CHOICES = 200


class CardEvent(TypedDict):
    key: str
    kind: str
    by: str | None


class LatestEvents(TypedDict):
    event: int
    changes: list[CardEvent]


class ColumnOutline(TypedDict):
    name: str
    role: str
    wipLimit: int | None


class BoardOutline(LatestEvents):
    user: str | None
    role: str
    columns: list[ColumnOutline]
    people: list[str]
    formerPeople: list[str]
    labels: list[str]
    epics: list[Mention]
    sprints: list[SprintView]
    notes: list[str]
    views: list[SavedView]
    filters: list[str]  # all that a view can have
    holders: list[HolderRow]
    alerts: int  # that have fired, and that no one has seen
    hasRun: bool
    inbox: int
    inboxSettings: InboxSettings


def _news(board: Board, since: int | None) -> LatestEvents:
    """The newest event, and those after `since` that name a card."""
    events = board.db.rows(
        "SELECT * FROM events WHERE board_id = ? AND id > ? ORDER BY id DESC LIMIT ?",
        *(board.id, since or 0, 1 if since is None else _MOST_CHANGES),
    )
    return {
        "event": events[0]["id"] if events else since or 0,
        "changes": [
            {"key": board.key(event["card_id"]), "kind": event["kind"], "by": board.author(event)}
            for event in events
            if since is not None and event["card_id"]
        ],
    }


@step(effect=Effect.READ)
def board_outline(board: Board, since: Annotated[int | None, Limit(2**53)] = None) -> BoardOutline:
    """What the page's frame, filters and forms offer, and what has happened since an event."""
    limits = wip_limits(board)
    open_epics = f"WHERE c.board_id = ? AND c.closed = {OPEN} AND c.type = 'epic' ORDER BY c.id DESC LIMIT ?"
    labels = "SELECT name FROM labels WHERE board_id = ? ORDER BY folded LIMIT ?"
    sprints = select_sprints(board, "state <> 'deleted' ORDER BY number DESC LIMIT ?", _MOST_CHOICES)
    return {
        **_news(board, since),
        "user": board.user_name(board.user_id),
        "role": access.find_board(board, "", board.uid)["role"],
        "columns": [
            {"name": column.name, "role": column.role, "wipLimit": limits.get(column.id)}
            for column in board.columns.values()
        ],
        "people": [person["name"] for person in people(board)],
        "formerPeople": [person["name"] for person in former_assignees(board)],
        "labels": board.db.column(labels, board.id, _MOST_CHOICES),
        "epics": [
            {"key": epic.key, "title": shorten(epic.title, 60)}
            for epic in select_cards(board, open_epics, board.id, _MOST_CHOICES)
        ],
        "sprints": [sprint_view(board, sprint) for sprint in sprints],
        "notes": list(NOTES),
        "views": view_list(board)["views"],
        "filters": list(ViewFilter.__annotations__),
        "holders": holder_rows(board),
        "alerts": sum(firing["is_open"] for firing in firings(board)),
        "hasRun": bool(board.db.value("SELECT 1 FROM run_summaries WHERE board_id = ? LIMIT 1", board.id)),
        "inbox": inbox_count(board),
        "inboxSettings": configure_inbox(board),
    }


@step(effect=Effect.WRITE)
def ensure_board(board: Board) -> str:
    """A project's own board comes into being with its first write, and this is one."""
    return board.uid
