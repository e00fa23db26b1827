"""Saving and running views."""

from __future__ import annotations

from typing import Annotated, Any, TypedDict

from board_mcp.board.cards.labels import find_label
from board_mcp.board.cards.rows import Fields
from board_mcp.board.columns.roles import find_column
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.paging import Paged, leaving_room_for, page_among
from board_mcp.board.people import find_person
from board_mcp.board.search.filters import Filters, OrderName, Selection
from board_mcp.board.search.lists import CardList, search_cards
from board_mcp.board.search.views import View, all_views, change_view, find_view
from board_mcp.board.sprints.sprint import RESERVED_NAMES, find_sprint
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold

MOST_VIEWS = 50
ViewName = Annotated[str, Limit(100, 1)]


class ViewFilter(Filters, total=False):
    q: Annotated[str, Limit(1000)]
    orderBy: Annotated[OrderName, RARE]


class SavedView(TypedDict):
    name: str
    default: bool | None
    filter: dict[str, Any]  # a ViewFilter


class SavedViews(Paged):
    views: list[SavedView]


class ViewHeading(TypedDict, total=False):
    view: str
    filter: dict[str, Any]
    warning: str


class ViewCards(ViewHeading, CardList):
    pass


class DeletedView(TypedDict):
    deleted: str


class DefaultView(TypedDict):
    default: str


def _shown(view: View) -> SavedView:
    return {"name": view.name, "default": view.is_default or None, "filter": view.filter}


@tool(toolset="planning", effect=Effect.READ, keep=("views",))
def view_list(board: Board, cursor: Annotated[Cursor, RARE] = "") -> SavedViews:
    """The saved views."""
    views = list(map(_shown, all_views(board)))
    shown, next_cursor = page_among("views", views, cursor)
    return {"total": len(views), "views": shown, "nextCursor": next_cursor}


@tool(toolset="planning", effect=Effect.READ, keep=("cards",))
def view_get(
    board: Board,
    view: Name = "",
    fields: Annotated[Fields, RARE] = (),
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Cursor = "",
) -> ViewCards:
    """Run a saved view, or else the default one.

    With no default, it lists all cards. `me` and `current` in a filter are read anew each time.
    """
    found = (
        find_view(board, view)
        if view
        else next((v for v in all_views(board) if v.is_default), View("", False, {}))
    )
    filters = dict(found.filter)
    heading: ViewHeading = {"view": found.name, "filter": found.filter}
    try:
        Selection(board, filters)
    except Refusal as refusal:
        if not view:  # a default view that cannot run must not hide the board
            filters, heading = (
                {},
                {"warning": f"The default view {found.name} was not applied. {refusal.message}"},
            )
        else:
            refusal.message = f"The view {found.name} cannot run. {refusal.message}"
            refusal.details["next"] = next_call("view_update", view=found.name, filter=found.filter)
            raise
    order = filters.pop("orderBy", "relevance")
    with leaving_room_for(heading):
        return {
            **heading,
            **search_cards(board, order_by=order, fields=fields, limit=limit, cursor=cursor, **filters),
        }


@tool(toolset="planning", effect=Effect.WRITE)
def view_create(board: Board, name: ViewName, filter_: ViewFilter) -> SavedView:
    """Save search_cards' filters and orderBy under a name."""
    others = all_views(board)
    refuse_if_taken("view", name, [other.name for other in others])
    if len(others) >= MOST_VIEWS:
        raise Refusal("LIMIT_REACHED", f"A board has at most {MOST_VIEWS} views.")
    definition = compact(_checked(board, filter_))
    board.db.insert("views", board_id=board.id, folded=fold(name), name=name.strip(), definition=definition)
    board.record(None, "view_created", name.strip())
    return _shown(find_view(board, name))


@tool(toolset="planning", effect=Effect.WRITE)
def view_update(
    board: Board, view: ViewName, name: ViewName | None = None, filter_: ViewFilter | None = None
) -> SavedView:
    """Rename a view, or replace its filter."""
    former = find_view(board, view)
    name = (name or former.name).strip()
    refuse_if_taken("view", name, [other.name for other in all_views(board) if other != former])
    definition = former.filter if filter_ is None else _checked(board, filter_)
    change_view(board, former, folded=fold(name), name=name, definition=compact(definition))
    board.record(None, "view_updated", name, formerly=_shown(former))
    return _shown(find_view(board, name))


@tool(toolset="planning", effect=Effect.GUARDED)
def view_delete(board: Board, view: ViewName) -> DeletedView:
    """Delete a view."""
    target = find_view(board, view)
    board.db.execute("DELETE FROM views WHERE board_id = ? AND folded = ?", board.id, fold(target.name))
    board.record(None, "view_deleted", target.name, filter=target.filter)
    return {"deleted": target.name}


@tool(toolset="planning", effect=Effect.WRITE, keep=("default",))
def view_set_default(board: Board, view: Name) -> DefaultView:
    """Choose the view that `list` and the web board open with; "" for none."""
    chosen = find_view(board, view) if view.strip() else None
    board.db.update("views", {"board_id": board.id}, is_default=0)
    if chosen:
        change_view(board, chosen, is_default=1)
    board.record(None, "default_view_set", chosen.name if chosen else None)
    return {"default": chosen.name if chosen else ""}


def _checked(board: Board, given: ViewFilter) -> Json:
    """By name and never by id, so that a view follows a renaming and survives an export."""
    definition: Json = {name: value for name, value in given.items() if value != ""}
    # A view of the current sprint may be saved between sprints.
    is_relative = fold(definition.get("sprint", "")) in RESERVED_NAMES
    Selection(board, {**definition, "sprint": ""} if is_relative else definition)
    if "sprint" in definition and not is_relative:
        definition["sprint"] = find_sprint(board, definition["sprint"]).name
    if "column" in definition:
        definition["column"] = find_column(board, definition["column"]).name
    if definition.get("assignee", "").isdecimal():
        definition["assignee"] = board.user_name(find_person(board, definition["assignee"]))
    if "label" in definition:
        label_id = find_label(board, definition["label"])
        definition["label"] = board.db.value("SELECT name FROM labels WHERE id = ?", label_id)
    return definition
