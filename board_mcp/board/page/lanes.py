"""The board as a grid of lanes and columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import Card, find_card, load_cards
from board_mcp.board.cards.rows import LEAN, describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.links.structure import ancestors
from board_mcp.board.page.changes import MOST_AT_ONCE
from board_mcp.board.search.filters import ORDERS, Filters, OrderName, Selection
from board_mcp.board.search.lists import select
from board_mcp.board.sprints.sprint import select_sprints, sprint_id
from board_mcp.board.transaction import Board, Column
from board_mcp.board.transfer.origins import origin_of
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, OPEN, CardRef
from board_mcp.toolkit.declare import Effect, Limit, step
from board_mcp.toolkit.errors import Refusal, invalid

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_IN_A_CELL = 1000
_MOST_LANES = 20
_AT_FIRST_IN_A_COLUMN, _AT_FIRST_IN_A_LANE = 25, 4
_ON_A_TILE = (*LEAN, "role", "criteria", "points", "due", "commentCount", "progress")
_NUMBERED = re.compile(r"([A-Za-z]+ )?[0-9]+[0-9a-z.]{0,8}|Phase \S+")
_SPRINT_STATES = ("active", "planned", "completed")


class Lane(NamedTuple):
    value: int | None  # of the cards' column that makes the lanes
    id: str
    name: str
    note: str


_REST = Lane(None, "", "", "")


def _sprint_lanes(board: Board, used: set[int]) -> list[Lane]:
    """A sprint that is still to end has a lane even while empty, so that cards can be dropped there."""
    sprints = [
        sprint
        for sprint in select_sprints(board, "state <> 'deleted'")
        if sprint.state != "completed" or sprint.number in used
    ]
    sprints.sort(key=lambda one: (_SPRINT_STATES.index(one.state), -(one.ended_at or 0), one.number))
    return [Lane(sprint.number, sprint_id(board, sprint), sprint.name, sprint.state) for sprint in sprints]


def _epic_lanes(board: Board, used: set[int]) -> list[Lane]:
    """An open epic without children has a lane too, so that it can be given its first."""
    childless = board.db.column(
        f"SELECT c.id FROM cards c WHERE c.board_id = ? AND c.closed = {OPEN} AND c.type = 'epic'"
        f" AND NOT EXISTS (SELECT 1 FROM cards WHERE epic_id = c.id AND closed <> {DELETED})",
        board.id,
    )
    epics = load_cards(board, used.union(childless))
    epics.sort(key=lambda epic: (epic.closed, epic.id not in used, _place_in_its_plan(board, epic)))
    return [Lane(epic.id, epic.key, _numbered_title(board, epic), epic.key) for epic in epics]


def _place_in_its_plan(board: Board, epic: Card) -> tuple[int, list[int]]:
    """The most urgent plan first, and its phases in the order in which they were written."""
    line = [*reversed(ancestors(board, epic)), epic]
    return line[0].priority, [card.id for card in line]


def _numbered_title(board: Board, epic: Card) -> str:
    """An import takes "Phase 2" off a heading, and keeps it as the card's id in its plan."""
    origin = origin_of(board, epic.id)
    number = origin["id"] if origin else None
    if number and _NUMBERED.fullmatch(number) and not epic.title.startswith(number):
        return f"{number}: {epic.title}"
    return epic.title


# For each kind of lane: the column of `cards` that it goes by, and its lanes in order.
_KINDS: dict[str | None, tuple[str, Callable[[Board, set[int]], list[Lane]]]] = {
    None: ("NULL", lambda board, used: []),
    "sprint": ("c.sprint", _sprint_lanes),
    "epic": ("c.epic_id", _epic_lanes),
}


class _Cells:
    """The ids in each cell. The whole board is read by column, in the same time at any size; a part, in one pass."""

    def __init__(self, board: Board, selection: Selection, lane_column: str, order_by: str) -> None:
        self._board = board
        self._by_position = order_by == "position"
        self._ids: dict[tuple[int | None, int], list[int]] = defaultdict(list)
        self.counts: dict[tuple[int | None, int], int]
        self._is_whole = selection.is_everything and lane_column == "NULL" and self._by_position
        if self._is_whole:
            self.counts = {(None, key): count for key, count in selection.totals_by("column_id").items()}
            return
        query = f"SELECT {lane_column}, c.column_id, c.id FROM cards c WHERE {selection.sql()}"
        for lane, column_id, card_id in board.db.rows(
            f"{query} ORDER BY {ORDERS[order_by].sql()}", *selection.parameters
        ):
            self._ids[lane, column_id].append(card_id)
        self.counts = {cell: len(ids) for cell, ids in self._ids.items()}

    def first(self, lane: Lane, column: Column, limit: int) -> list[int]:
        newest_first = self._by_position and column.role in CLOSEDNESS
        if not self._is_whole:
            return self._ids[lane.value, column.id][:: -1 if newest_first else 1][:limit]
        order = ORDERS["position"]._replace(descending=newest_first).sql()
        query = f"SELECT c.id FROM cards c WHERE c.column_id = ? AND c.closed <> {DELETED} ORDER BY {order} LIMIT ?"
        return self._board.db.column(query, column.id, limit)


class Cell(TypedDict):
    count: int
    cards: list[CardView]
    next: str | None


class LaneView(TypedDict):
    id: str
    name: str
    note: str
    cells: list[Cell]


class Grid(TypedDict):
    counts: list[int]
    lanes: list[LaneView]
    lanesLeftOut: int
    unmatched: list[str]  # of the selected cards


@step(effect=Effect.READ)
def board_lanes(
    board: Board,
    q: Annotated[str, Limit(1000)] = "",
    order_by: OrderName = "position",
    lanes: Literal["sprint", "epic"] | None = None,
    limits: dict[str, int] | None = None,
    selected: Annotated[Sequence[CardRef], Limit(10 * MOST_AT_ONCE)] = (),
    **filters: Unpack[Filters],
) -> Grid:
    """`limits` says how many cards to give of a cell, which is named `lane id/column`."""
    if not all(type(limit) is int and 0 < limit <= MOST_IN_A_CELL for limit in (limits or {}).values()):
        raise invalid("limits", f"must be from 1 to {MOST_IN_A_CELL}")
    selection = _select(board, q, lanes, filters)
    lane_column, lanes_among = _KINDS[lanes]
    cells = _Cells(board, selection, lane_column, "position" if order_by == "relevance" else order_by)
    named = lanes_among(board, {lane for lane, _ in cells.counts if lane})

    def cell(lane: Lane, column: Column) -> Cell:
        at_first = _AT_FIRST_IN_A_LANE if lanes else _AT_FIRST_IN_A_COLUMN
        limit = (limits or {}).get(f"{lane.id}/{column.name}", at_first)
        ids = cells.first(lane, column, limit + 1)
        return {
            "count": cells.counts.get((lane.value, column.id), 0),
            "cards": describe_all(board, load_cards(board, ids[:limit]), _ON_A_TILE),
            "next": board.key(ids[limit]) if ids[limit:] else None,
        }

    return {
        "counts": [
            sum(count for (_, column_id), count in cells.counts.items() if column_id == wanted)
            for wanted in board.columns
        ],
        "lanes": [
            {
                "id": lane.id,
                "name": lane.name,
                "note": lane.note,
                "cells": [cell(lane, column) for column in board.columns.values()],
            }
            for lane in [*named[:_MOST_LANES], _REST]
        ],
        "lanesLeftOut": len(named[_MOST_LANES:]),
        "unmatched": [key for key in selected if not _matches(board, selection, key)],
    }


@step(effect=Effect.READ)
def matching_cards(
    board: Board,
    q: Annotated[str, Limit(1000)] = "",
    order_by: OrderName = "position",
    lanes: Literal["sprint", "epic"] | None = None,
    **filters: Unpack[Filters],
) -> list[str]:
    """The keys of all the cards that `board_lanes` counts."""
    selection = _select(board, q, lanes, filters)
    order = ORDERS["position" if order_by == "relevance" else order_by].sql()
    query = f"SELECT c.id FROM cards c WHERE {selection.sql()} ORDER BY {order} LIMIT ?"
    ids = board.db.column(query, *selection.parameters, MOST_AT_ONCE + 1)
    if len(ids) > MOST_AT_ONCE:
        raise Refusal("LIMIT_REACHED", f"At most {MOST_AT_ONCE:,} cards change at once. Narrow the filters.")
    return list(map(board.key, ids))


def _matches(board: Board, selection: Selection, key: str) -> bool:
    query = f"SELECT 1 FROM cards c WHERE {selection.sql()} AND c.id = ?"
    with suppress(Refusal):  # it was erased
        return bool(board.db.value(query, *selection.parameters, find_card(board, key, deleted_too=True).id))
    return False


def _select(board: Board, q: str, lanes: str | None, filters: Filters) -> Selection:
    selection = select(board, {"q": q, **filters})
    if lanes == "epic":
        selection.narrow("c.type <> 'epic'")
    return selection
