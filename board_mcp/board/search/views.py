"""Saved views as they are stored: named arguments of search_cards."""

from __future__ import annotations

import json
from typing import NamedTuple

from board_mcp.board.names import choose
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold


class View(NamedTuple):
    name: str
    is_default: bool
    filter: Json


def all_views(board: Board) -> list[View]:
    query = "SELECT name, is_default, definition FROM views WHERE board_id = ? ORDER BY folded"
    return [View(row[0], bool(row[1]), json.loads(row[2])) for row in board.db.rows(query, board.id)]


def find_view(board: Board, wanted: str) -> View:
    return choose("view", "view", wanted, all_views(board), lambda view: [view.name])


def change_view(board: Board, view: View, **values: object) -> None:
    board.db.update("views", {"board_id": board.id, "folded": fold(view.name)}, **values)


def follow_rename(board: Board, field: str, former: str, name: str) -> None:
    """Keep views working when a label, column or sprint that they name is renamed."""
    for view in all_views(board):
        if fold(view.filter.get(field, "")) == fold(former):
            change_view(board, view, definition=compact({**view.filter, field: name}))
