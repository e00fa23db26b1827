"""Saving the project context without undoing someone else's edit."""

from __future__ import annotations

from board_mcp.board.decisions import ContextSet, get_project_context, set_project_context
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Markdown, step
from board_mcp.toolkit.errors import Refusal


@step(effect=Effect.WRITE)
def replace_project_context(board: Board, text: Markdown, former: Markdown) -> ContextSet:
    if get_project_context(board)["text"] != former:
        raise Refusal("EDIT_CONFLICT", "The project context has changed meanwhile.")
    return set_project_context(board, text)
