"""Adding, changing and removing columns. None of it loses a card or makes one done."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import rehouse_deleted, select_cards
from board_mcp.board.columns.limits import wip_limits
from board_mcp.board.columns.roles import find_column, role_from_name
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.search.views import follow_rename
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, ROLES, Role
from board_mcp.toolkit.declare import Effect, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import count_of

MAX_COLUMNS = 50
_NEEDED_ROLES = ("todo", "doing", "done")
Place = Annotated[int, Limit(MAX_COLUMNS, 1), "From 1"]
WipLimit = Annotated[int, Limit(10_000), "Most cards at once; 0 for any number"]


class ColumnView(TypedDict):
    name: str
    role: str
    position: int
    wipLimit: int | None


class DeletedColumn(TypedDict):
    deleted: str
    moved: int
    to: str | None


@tool(toolset="cards", effect=Effect.WRITE)
def create_column(
    board: Board,
    name: Annotated[str, Limit(60, 1)],
    role: Annotated[Role | None, "Default: from the name"] = None,
    position: Place | None = None,
    wip_limit: WipLimit = 0,
) -> ColumnView:
    """Add a column.

    A name that suggests no role makes a backlog column, whose cards are not handed out.
    """
    column = add_column(board, name, role or role_from_name(name) or "backlog", position)
    _set_limit(board, column, wip_limit)
    return _view(board, column)


def add_column(board: Board, name: str, role: Role, position: int | None = None) -> Column:
    refuse_if_taken("column", name, [column.name for column in board.columns.values()])
    if len(board.columns) >= MAX_COLUMNS:
        raise Refusal("LIMIT_REACHED", f"A board has at most {MAX_COLUMNS} columns.")
    earlier = [
        at
        for at, column in enumerate(board.columns.values(), 1)
        if column.role in ROLES[: ROLES.index(role) + 1]
    ]
    column_id = board.db.insert(
        "columns", board_id=board.id, name=name.strip(), role=role, position=MAX_COLUMNS
    )
    _place(board, column_id, position or max(earlier, default=0) + 1)
    board.record(None, "column_created", name, role=role)
    return board.columns[column_id]


@tool(toolset="cards", effect=Effect.WRITE)
def update_column(
    board: Board,
    column: Name,
    name: Annotated[str, Limit(60)] = "",
    role: Role | None = None,
    position: Place | None = None,
    wip_limit: WipLimit | None = None,
) -> ColumnView:
    """Rename or move a column, or change its role or its limit on work in progress."""
    target = find_column(board, column)
    if name.strip():
        refuse_if_taken("column", name, [other.name for other in board.columns.values() if other != target])
    changed = Column(target.id, name.strip() or target.name, role or target.role)
    if changed.role != target.role:
        _refuse_if_needed(board, target)
    board.db.update("columns", {"id": target.id}, name=changed.name, role=changed.role)
    _place(board, target.id, position or list(board.columns).index(target.id) + 1)
    if changed.role != target.role:
        _carry_cards(board, target, changed, "role")
    if wip_limit is not None or changed.role in CLOSEDNESS:
        _set_limit(board, changed, wip_limit or 0)
    follow_rename(board, "column", target.name, changed.name)
    board.record(
        None, "column_updated", changed.name, role=changed.role, formerly=target.name, wipLimit=wip_limit
    )
    return _view(board, changed)


def _set_limit(board: Board, column: Column, limit: int) -> None:
    if limit and column.role in CLOSEDNESS:
        raise invalid(
            "wipLimit", f"is for columns of open cards, and {column.name} is a {column.role} column"
        )
    board.db.update("columns", {"id": column.id}, wip_limit=limit or None)


@tool(toolset="cards", effect=Effect.GUARDED)
def delete_column(
    board: Board, column: Name, move_to: Annotated[Name, "Where its cards go"] = ""
) -> DeletedColumn:
    """Remove a column. Its cards move to another."""
    target = find_column(board, column)
    _refuse_if_needed(board, target)
    others = [other for other in board.columns.values() if other != target]
    alike = [other for other in others if other.role == target.role]
    heir = find_column(board, move_to, "moveTo") if move_to else next(iter(alike), None)
    if heir == target:
        raise invalid("moveTo", "must be another column")
    if heir is None and board.db.value(
        f"SELECT 1 FROM cards WHERE column_id = ? AND closed <> {DELETED} LIMIT 1", target.id
    ):
        candidates = [other.name for other in others if other.role not in CLOSEDNESS]
        raise invalid("moveTo", f"is required, since {target.name} has cards", candidates=candidates)
    moved = _carry_cards(board, target, heir or target, "moveTo")
    board.db.execute("DELETE FROM columns WHERE id = ?", target.id)
    board.reload_columns()
    _rehouse_deleted(board, target)
    if heir:
        follow_rename(board, "column", target.name, heir.name)
    board.record(None, "column_deleted", target.name)
    return {"deleted": target.name, "moved": moved, "to": heir.name if heir and moved else None}


def _carry_cards(board: Board, source: Column, heir: Column, field: str) -> int:
    cards = select_cards(
        board, f"WHERE c.column_id = ? AND c.closed <> {DELETED} ORDER BY c.position, c.id", source.id
    )
    if cards and heir.role != source.role and {heir.role, source.role} & set(CLOSEDNESS):
        code = "GATE_REQUIRED" if heir.role == "done" else "COLUMN_NOT_EMPTY"
        message = (
            f"That would close or reopen {count_of(len(cards), 'card')} in {source.name}. Move them first."
        )
        raise Refusal(code, message, field=field)
    for card in cards:
        states.move(board, card, heir, position=card.position if heir.id == source.id else None)
    if heir.id == source.id and heir.role != source.role:
        _rehouse_deleted(board, source)
    return len(cards)


def _rehouse_deleted(board: Board, former: Column) -> None:
    """A deleted card comes back with its column's role, so it must not inherit one that it never had."""
    columns = list(board.columns.values())
    heir = next(column for role in (former.role, "todo") for column in columns if column.role == role)
    rehouse_deleted(board, former.id, heir.id)


def _refuse_if_needed(board: Board, column: Column) -> None:
    if (
        column.role in _NEEDED_ROLES
        and sum(other.role == column.role for other in board.columns.values()) == 1
    ):
        raise Refusal(
            "COLUMN_REQUIRED", f"{column.name} is the only {column.role} column, and the board needs one."
        )


def _place(board: Board, column_id: int, position: int) -> None:
    order = [other for other in board.columns if other != column_id]
    order.insert(position - 1, column_id)
    board.db.execute_many("UPDATE columns SET position = ? WHERE id = ?", list(enumerate(order)))
    board.reload_columns()


def _view(board: Board, column: Column) -> ColumnView:
    place, limit = list(board.columns).index(column.id) + 1, wip_limits(board).get(column.id)
    return {"name": column.name, "role": column.role, "position": place, "wipLimit": limit}
