"""Columns and their roles. Rules go by the role; the name is free."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from board_mcp.board.names import choose, matching
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import ROLES, Role
from board_mcp.store.database import Database
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import fold

DEFAULT_COLUMNS = {role.capitalize(): role for role in ROLES}

# Earlier rows win, so that "ready for review" is review and "won't do" is cancelled.
_NAMES_OF_ROLES: dict[Role, str] = {
    "cancelled": "cancelled|canceled|cancelado|cancelada|wont do|wont fix|wontfix|not planned|rejected|dropped"
    "|abandoned|duplicate|withdrawn|descartado",
    "review": "review|in review|reviewing|qa|testing|verify|verification|approval|revisao|em revisao|revision",
    "backlog": "backlog|icebox|idea|ideas|ideias|later|someday|triage|inbox|deferred|on hold|draft",
    "doing": "doing|in progress|inprogress|wip|started|active|working|development|fazendo|em andamento"
    "|em progresso|en curso|en progreso|haciendo",
    "todo": "todo|to do|ready|next|open|new|planned|pending|selected|not started|not done|a fazer|pendente"
    "|pendentes|por hacer|pendiente",
    "done": "done|complete|completed|finished|closed|resolved|shipped|released|feito|concluido|concluida"
    "|concluidos|hecho|terminado|finalizado|finalizada",
}
_ROLE_NAMED = {name: role for role, names in _NAMES_OF_ROLES.items() for name in names.split("|")}


def _plain(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", fold(name))))


@lru_cache(256)  # an import asks for every card
def role_from_name(name: str) -> Role | None:
    plain = _plain(name)
    within = (role for known, role in _ROLE_NAMED.items() if f" {known} " in f" {plain} ")
    return _ROLE_NAMED.get(plain) or next(within, None)


def find_column(board: Board, wanted: str, field: str = "column") -> Column:
    """By name or id; failing that, by its role or a common name for it."""
    columns = list(board.columns.values())
    if not matching(wanted, columns, _names, _ids):
        with_role = [column for column in columns if column.role == _ROLE_NAMED.get(_plain(wanted))]
        if with_role:
            return choose("column", field, wanted, with_role, lambda column: (column.name, wanted), _ids)
    return choose("column", field, wanted, columns, _names, _ids)


def _names(column: Column) -> list[str]:
    return [column.name]


def _ids(column: Column) -> list[int]:
    return [column.id]


def first_column(board: Board, role: str) -> Column:
    for column in board.columns.values():
        if column.role == role:
            return column
    creation = next_call("create_column", name=role.capitalize(), role=role)
    raise Refusal("COLUMN_NOT_FOUND", f"The board has no {role} column.", next=creation)


def add_default_columns(db: Database, board_id: int) -> None:
    for position, (name, role) in enumerate(DEFAULT_COLUMNS.items()):
        db.insert("columns", board_id=board_id, name=name, role=role, position=position)


def mirror_columns(board: Board, roles: Mapping[str, str]) -> dict[str, int]:
    """Have these columns, in this order. Returns their ids. One that is gone stays, with no role, for its cards."""
    known = {column.name: column.id for column in board.columns.values()}
    for position, name in enumerate({**roles, **known}):
        role = roles.get(name, "")
        if name in known:
            board.db.update("columns", {"id": known[name]}, role=role, position=position)
        else:
            known[name] = board.db.insert(
                "columns", board_id=board.id, name=name, role=role, position=position
            )
    return known


def review_column(board: Board) -> Column:
    """A board that has none gets one, before done, since a held card must have somewhere to wait."""
    if not any(column.role == "review" for column in board.columns.values()):
        names = {fold(column.name) for column in board.columns.values()}
        name = next(
            name for name in ("Review", *(f"Review {n}" for n in range(2, 999))) if fold(name) not in names
        )
        position = board.db.value("SELECT position FROM columns WHERE id = ?", first_column(board, "done").id)
        query = "UPDATE columns SET position = position + 1 WHERE board_id = ? AND position >= ?"
        board.db.execute(query, board.id, position)
        board.db.insert("columns", board_id=board.id, name=name, role="review", position=position)
        board.record(None, "column_created", name, role="review")
        board.reload_columns()
    return first_column(board, "review")
