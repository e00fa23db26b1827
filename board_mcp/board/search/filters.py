"""Which cards a list holds, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import EPICS_WITHIN, Card, card_id_or_none
from board_mcp.board.cards.facets import FACETS, find_value
from board_mcp.board.cards.labels import find_label
from board_mcp.board.code.landings import PENDING, LandingState
from board_mcp.board.columns.roles import find_column
from board_mcp.board.days import Days
from board_mcp.board.links.readiness import BLOCKED_OR_WAITING, READY
from board_mcp.board.people import find_assignee
from board_mcp.board.sprints.sprint import find_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CLOSED, CLOSEDNESS, DELETED, OPEN, PRIORITIES, CardType, Priority, Role
from board_mcp.toolkit.declare import RARE, Name
from board_mcp.toolkit.system.text import fold


class Filters(TypedDict, total=False):
    column: Name
    label: Name
    sprint: Annotated[Name, "A name, current or none"]
    ready: Annotated[bool, "In todo, with nothing in its way"]
    open: Annotated[bool, "Neither done nor cancelled"]
    role: Annotated[Role, RARE]
    type: Annotated[CardType, RARE]
    priority: Annotated[Priority, RARE]
    assignee: Annotated[Name, RARE]
    mine: Annotated[bool, RARE]
    epic: Annotated[Name, RARE]
    parent: Annotated[Name, RARE]
    area: Annotated[Name, RARE]
    platform: Annotated[Name, RARE]
    repository: Annotated[Name, RARE]
    blocked: Annotated[bool, "Marked blocked, or waiting for other cards", RARE]
    landing: Annotated[
        Literal[LandingState, "pending"], "Where a done card's code is; pending is any but landed", RARE
    ]
    closedSince: Annotated[Name, "A day, or 7d", RARE]
    deleted: Annotated[bool, "Deleted cards instead", RARE]


Condition = tuple[Any, ...]  # SQL on `c`, then its parameters


def _either_way(condition: str) -> Callable[[Board, bool], Condition]:
    return lambda board, wanted: (condition if wanted else f"NOT ({condition})",)


def _in_column(board: Board, name: str) -> Condition:
    column = find_column(board, name)
    # The second part follows from the first, and lets a list skip the board's open or closed cards.
    return "c.column_id = ? AND c.closed = ?", column.id, CLOSEDNESS.get(column.role, OPEN)


def _is(column: str, value: object) -> Condition:
    return (f"c.{column} IS NULL",) if value is None else (f"c.{column} = ?", value)


def _is_under_epic(epic_id: int | None) -> Condition:
    if epic_id is None:
        return _is("epic_id", None)
    return f"c.epic_id IN ({EPICS_WITHIN})", epic_id


def _has_parent(parent_id: int | None) -> Condition:
    if parent_id:
        return _is("parent_id", parent_id)
    return (f"NOT EXISTS (SELECT 1 FROM cards p WHERE p.id = c.parent_id AND p.closed <> {DELETED})",)


def _facet_is(facet: str) -> Callable[[Board, str], Condition]:
    return lambda board, text: _is(facet, find_value(board, facet, text))


def _landing_is(board: Board, state: str) -> Condition:
    if state == "landed":
        return ("EXISTS (SELECT 1 FROM landings l WHERE l.card_id = c.id AND l.state = 'landed')",)
    return (
        f"c.id IN (SELECT l.card_id FROM landings l WHERE {PENDING} AND ? IN ('pending', l.state))",
        board.id,
        state,
    )


# The same test, to fetch a label's few cards and to walk the board past its many.
_LABEL_FETCHED = "c.id IN (SELECT card_id FROM card_labels WHERE label_id = ?)"
_LABEL_WALKED = "EXISTS (SELECT 1 FROM card_labels WHERE card_id = c.id AND label_id = ?)"


# These use only columns that card_counts has too, so their totals are read from there.
_COUNTED: dict[str, Callable[[Board, Any], Condition]] = {
    "column": _in_column,
    "role": lambda board, role: ("c.state = ? AND c.closed = ?", role, CLOSEDNESS.get(role, OPEN)),
    "type": lambda board, name: ("c.type = ?", name),
    "priority": lambda board, name: ("c.priority = ?", PRIORITIES.index(name)),
    "ready": _either_way(READY),
    "blocked": _either_way(BLOCKED_OR_WAITING),
    "open": lambda board, wanted: (f"c.closed = {OPEN}" if wanted else f"c.closed = {CLOSED}",),
}
_CONDITIONS: dict[str, Callable[[Board, Any], Condition]] = {
    **_COUNTED,
    "assignee": lambda board, name: _is("assignee_id", find_assignee(board, name)),
    "mine": lambda board, mine: (
        "c.assignee_id = ?" if mine else "COALESCE(c.assignee_id, 0) <> ?",
        board.user_id,
    ),
    "label": lambda board, name: (_LABEL_FETCHED, find_label(board, name)),
    "sprint": lambda board, name: _is(
        "sprint", None if fold(name) == "none" else find_sprint(board, name).number
    ),
    **{facet: _facet_is(facet) for facet in FACETS},
    "epic": lambda board, ref: _is_under_epic(card_id_or_none(board, ref, "epic")),
    "closedSince": lambda board, text: ("c.closed_at >= ?", Days(board).span(text, "closedSince")[0]),
    "landing": _landing_is,
    "parent": lambda board, ref: _has_parent(card_id_or_none(board, ref, "parent")),
}


_INDEXED = ("column", "label", "epic", "parent", "landing")
# A filter that is one of these alone, or with `open`, has its total in the table tallies, under this kind.
_TALLIED = {"label": "label", "assignee": "assignee", "mine": "assignee"}
_FEW = 500


class Selection:
    """A WHERE clause on `cards c`."""

    def __init__(self, board: Board, filters: Mapping[str, Any]) -> None:
        self._board = board
        # Not `< 2`: SQLite would take a range as reason to use that index, whatever the order.
        self._conditions = [f"c.closed = {DELETED}" if filters.get("deleted") else f"c.closed <> {DELETED}"]
        self.parameters: list[object] = [board.id]
        self.is_of_deleted = bool(filters.get("deleted"))
        self.is_everything = not self.is_of_deleted
        self._countable = True
        self._has_own_index = False
        self._tally: tuple[object, ...] = ()
        given = {
            name: condition_for(board, filters[name])
            for name, condition_for in _CONDITIONS.items()
            if filters.get(name, "") != ""
        }
        for name, condition in given.items():
            self.narrow(
                *condition, countable=name in _COUNTED, indexed=name in _INDEXED and bool(condition[1:])
            )
        for name, kind in _TALLIED.items():
            if (
                given.keys() - {"open"} == {name}
                and not filters.get("deleted")
                and filters[name] is not False
            ):
                _, *owner_id = given[name]
                closed = (int(not filters["open"]),) * 2 if "open" in given else (OPEN, CLOSED)
                self._tally = (kind, *(owner_id or [0]), *closed)

    def narrow(
        self, condition: str, *parameters: object, countable: bool = False, indexed: bool = False
    ) -> None:
        self._conditions.append(condition)
        self.parameters += parameters
        self.is_everything = False
        self._tally = ()
        self._countable &= countable
        self._has_own_index |= indexed

    def sql(self, matches: int = 0) -> str:
        """Few `matches` are best fetched by their own index and sorted; many, by walking the board in order.

        SQLite cannot know how many there are, so `+ 0` takes the board's indexes out of its choice.
        """
        conditions = " AND ".join(self._conditions)
        if self._has_own_index and matches < _FEW:
            return f"c.board_id + 0 = ? AND {conditions}"
        return f"c.board_id = ? AND {conditions.replace(_LABEL_FETCHED, _LABEL_WALKED)}"

    def total(self) -> int:
        if self._tally:
            query = (
                "SELECT SUM(count) FROM tallies WHERE board_id = ? AND kind = ? AND owner_id = ?"
                " AND closed BETWEEN ? AND ?"
            )
            return int(self._board.db.value(query, self._board.id, *self._tally) or 0)
        return int(self._board.db.value(f"SELECT {self._counting()}", *self.parameters) or 0)

    def totals_by(self, column: str) -> dict[Any, int]:
        rows = self._board.db.rows(f"SELECT c.{column}, {self._counting()} GROUP BY 1", *self.parameters)
        return {value: int(total) for value, total in rows if total}

    def _counting(self) -> str:
        if self._countable:
            return f"SUM(c.count) FROM card_counts c WHERE {self.sql(_FEW)}"
        return f"COUNT(*) FROM cards c WHERE {self.sql()}"


OrderName = Literal["relevance", "priority", "position", "updated", "newest", "oldest", "due"]


class Order(NamedTuple):
    """Keys that end with the id, so that a cursor is exact while cards come and go."""

    keys: str
    types: Sequence[type]
    place_of: Callable[[Card], Sequence[object]]
    descending: bool = False

    def sql(self) -> str:
        return self.keys.replace(", c.", " DESC, c.") + " DESC" if self.descending else self.keys


ORDERS: dict[str, Order] = {
    "priority": Order(
        "c.closed, c.priority, c.position, c.id",
        (int, int, float, int),
        lambda card: (card.closed, card.priority, float(card.position), card.id),
    ),
    "position": Order("c.position, c.id", (float, int), lambda card: (float(card.position), card.id)),
    "updated": Order(
        "c.updated_at, c.id", (int, int), lambda card: (card.updated_at, card.id), descending=True
    ),
    "newest": Order("c.id", (int,), lambda card: (card.id,), descending=True),
    "oldest": Order("c.id", (int,), lambda card: (card.id,)),
    "due": Order("COALESCE(c.due, '9999'), c.id", (str, int), lambda card: (card.due or "9999", card.id)),
}
