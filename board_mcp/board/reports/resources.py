"""MCP resources. They are made of tools' answers, so they work on any server that the tools work on."""

from __future__ import annotations

from board_mcp.toolkit.declare import Json, Name, resource
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.toolbox import Toolbox

# What health:// holds beside the project's own health: a key, and the tool that answers for it.
HEALTH = {"verification": "get_verification_report", "production": "monitor_overview"}


def on_board(board: str) -> str | None:
    return None if board.strip().lower() in ("", "current") else board


def optional(toolbox: Toolbox, tool: str, arguments: Json, board: str) -> Json | None:
    """For a part that the whole can do without: the tool may be switched off, or have nothing to say."""
    try:
        return toolbox.call(tool, arguments, on_board(board))
    except Refusal:
        return None


def board_names(toolbox: Toolbox, typed: str, board: str) -> list[str]:
    boards = toolbox.call("list_boards", {"allOrganizations": True})["boards"]
    names = [row["name"] for row in boards]
    return [
        "current",
        *(b["name"] if names.count(b["name"]) == 1 else f"{b['org']}/{b['name']}" for b in boards),
    ]


def card_keys(toolbox: Toolbox, typed: str, board: str) -> list[str]:
    recent = toolbox.call("search_cards", {"orderBy": "updated", "fields": ["key"], "limit": 200})["cards"]
    exact = optional(toolbox, "get_card", {"card": typed, "fields": ["key"]}, board)
    return [card["key"] for card in (*([exact] if exact else []), *recent)]


@resource("project://{board}", needs="list_columns", complete={"board": board_names})
def project(toolbox: Toolbox, board: Name) -> Json:
    """A board's standing context, columns and counts."""
    columns = toolbox.call("list_columns", {"summaryOnly": True}, on_board(board))["columns"]
    overview = optional(toolbox, "get_card_overview", {}, board) or {}
    context = optional(toolbox, "get_project_context", {"verbosity": "detailed"}, board) or {}
    return {**overview, "byColumn": None, "columns": columns, "context": context.get("text")}


@resource("card://{key}", needs="get_card", complete={"key": card_keys})
def card(toolbox: Toolbox, key: Name) -> Json:
    """One card, on any board that you can reach."""
    try:
        return toolbox.call("get_card", {"card": key})
    except Refusal:
        prefix = key.rpartition("-")[0]
        if prefix and (elsewhere := optional(toolbox, "get_card", {"card": key}, prefix)):
            return elsewhere
        raise


@resource("sprint://current/{board}", needs="get_sprint", complete={"board": board_names})
def current_sprint(toolbox: Toolbox, board: Name) -> Json:
    """The active sprint: its burndown, forecast and cards."""
    if not toolbox.call("list_sprints", {"state": "active"}, on_board(board))["sprints"]:
        return {"active": False}
    listed = toolbox.call("get_sprint", {}, on_board(board))
    metrics = optional(toolbox, "get_sprint_metrics", {}, board) or {}
    return {"active": True, **metrics, "sprint": None, **listed, "nextCursor": None}


@resource("health://{board}", needs="get_project_health", complete={"board": board_names})
def health(toolbox: Toolbox, board: Name) -> Json:
    """Overdue, ageing, blocked and stalled work, bugs, and how finished work was verified."""
    own = toolbox.call("get_project_health", {}, on_board(board))
    return {**own, **{key: optional(toolbox, tool, {}, board) for key, tool in HEALTH.items()}}
