"""The board's cards, counted in several ways."""

from __future__ import annotations

from typing import Annotated, Literal

from board_mcp.board.links.relations import plain
from board_mcp.board.paging import paged
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CARD_TYPES, OPEN, PRIORITIES
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Name, PageSize, tool

# For each way to group: the name, and the join that gives it.
_GROUPS = {
    "label": (
        "l.name",
        "LEFT JOIN card_labels cl ON cl.card_id = c.id LEFT JOIN labels l ON l.id = cl.label_id",
    ),
    "assignee": ("c.assignee_id", ""),
}
_FIGURES = {
    "total": "COUNT(*)",
    "open": "SUM(1 - c.closed)",
    "inProgress": "COUNT(CASE WHEN c.state = 'doing' OR c.state = 'review' THEN 1 END)",
    "done": "COUNT(CASE WHEN c.state = 'done' THEN 1 END)",
    "openPoints": f"SUM(CASE WHEN c.closed = {OPEN} THEN c.points END)",
    "donePoints": "SUM(CASE WHEN c.state = 'done' THEN c.points END)",
}


@tool(toolset="reports", effect=Effect.READ)
def get_card_overview(board: Board, sprint: Name = "", epic: Annotated[Name, RARE] = "") -> Json:
    """Counts by column, type and priority."""
    scope = {"sprint": sprint, "epic": epic}
    every, still_open = Selection(board, scope), Selection(board, {**scope, "open": True})
    in_column = every.totals_by("column_id")

    def split(column: str, names: dict[object, str]) -> Json:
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
) -> Json:
    """Cards and points in each group, the largest first.

    Cards that have no value are the group `none`. A card counts under each of its labels.
    """
    selection = Selection(board, {"sprint": sprint, "epic": epic})
    if selection.is_everything:
        selection.narrow("c.id BETWEEN ? AND ?", board.first_id, board.last_id, indexed=True)
    name, join = _GROUPS.get(by, (f"c.{by}", ""))
    rows = board.db.rows(
        f"SELECT {name}, {', '.join(_FIGURES.values())} FROM cards c {join} WHERE {selection.sql()} GROUP BY 1",
        *selection.parameters,
    )
    groups: list[Json] = [
        {
            "name": (board.user_name(value) if by == "assignee" else value) or "none",
            **{figure: plain(number) for figure, number in zip(_FIGURES, numbers) if number is not None},
        }
        for value, *numbers in rows
    ]
    groups.sort(key=lambda group: (-group["total"], group["name"]))
    return {"by": by, **paged("groups", groups, cursor, limit)}
