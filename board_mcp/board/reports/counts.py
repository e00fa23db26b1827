"""The board's cards, counted in several ways."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict

from board_mcp.board.paging import Paged, page_among
from board_mcp.board.reports.sums import SumsView, sums_by
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CARD_TYPES, PRIORITIES
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Name, PageSize, tool


class OpenOfTotal(TypedDict):
    total: int
    open: int


class ColumnCount(TypedDict):
    name: str
    role: str
    count: int


class CardOverview(TypedDict):
    board: str
    total: int
    open: int
    ready: int
    blocked: int
    byColumn: list[ColumnCount]
    byType: dict[str, OpenOfTotal]
    byPriority: dict[str, OpenOfTotal]


class Breakdown(Paged):
    by: str
    groups: list[SumsView]


@tool(toolset="reports", effect=Effect.READ)
def get_card_overview(board: Board, sprint: Name = "", epic: Annotated[Name, RARE] = "") -> CardOverview:
    """Counts by column, type and priority."""
    scope = {"sprint": sprint, "epic": epic}
    every, still_open = Selection(board, scope), Selection(board, {**scope, "open": True})
    in_column = every.totals_by("column_id")

    def split(column: str, names: dict[object, str]) -> dict[str, OpenOfTotal]:
        totals, open_totals = every.totals_by(column), still_open.totals_by(column)
        return {
            name: {"total": totals[value], "open": open_totals.get(value, 0)}
            for value, name in names.items()
            if value in totals
        }

    return {
        "board": board.name,
        "total": sum(in_column.values()),
        "open": still_open.total(),
        "ready": Selection(board, {**scope, "ready": True}).total(),
        "blocked": Selection(board, {**scope, "blocked": True}).total(),
        "byColumn": [
            {"name": c.name, "role": c.role, "count": in_column.get(c.id, 0)} for c in board.columns.values()
        ],
        "byType": split("type", dict(zip(CARD_TYPES, CARD_TYPES))),
        "byPriority": split("priority", dict(enumerate(PRIORITIES))),
    }


@tool(toolset="reports", effect=Effect.READ, keep=("groups",))
def get_breakdown(
    board: Board,
    by: Literal["area", "platform", "repository", "label", "type", "assignee"],
    sprint: Name = "",
    epic: Annotated[Name, RARE] = "",
    limit: Annotated[PageSize, RARE] = 30,
    cursor: Annotated[Cursor, RARE] = "",
) -> Breakdown:
    """Cards and points in each group, the largest first.

    Cards that have no value are the group `none`. A card counts under each of its labels.
    """
    selection = Selection(board, {"sprint": sprint, "epic": epic})
    groups: list[SumsView] = [
        {"name": (board.user_name(value) if by == "assignee" else value) or "none", **sums.view()}
        for value, sums in sums_by(board, selection, by).items()
    ]
    groups.sort(key=lambda group: (-group["total"], group["name"]))
    shown, next_cursor = page_among("groups", groups, cursor, limit)
    return {"by": by, "total": len(groups), "groups": shown, "nextCursor": next_cursor}
