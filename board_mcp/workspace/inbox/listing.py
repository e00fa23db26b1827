"""The workspace's half of `get_inbox`: what this machine's approvals are for, and commands that run as pasted."""

from __future__ import annotations

from typing import Any

from board_mcp.board.inbox import tools
from board_mcp.board.inbox.items import PROGRAM, Item
from board_mcp.board.inbox.tools import Inbox
from board_mcp.toolkit.declare import around
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace import approvals
from board_mcp.workspace.workspace import Workspace


@around(tools.get_inbox)
def get_inbox(workspace: Workspace, **arguments: Any) -> Inbox:
    inbox = workspace.tracker.run(tools.get_inbox, **arguments)
    items = [item for item in inbox["items"] if item["kind"] != "approval" or _still_waits(workspace, item)]
    program = command_line(*_scope(workspace))
    for item in items:
        item["next"] = item["next"] and program + item["next"].removeprefix(PROGRAM)
    return {**inbox, "total": inbox["total"] - len(inbox["items"]) + len(items), "items": items}


def _scope(workspace: Workspace) -> list[str]:
    settings = workspace.machine.settings
    given = {
        "--workspace": settings.workspace,
        "--board": workspace.board_argument,
        "--api-url": settings.text("api-url"),
    }
    return [word for option, value in given.items() if value for word in (option, value)]


def _still_waits(workspace: Workspace, item: Item) -> bool:
    """Adds what only the machine that was asked knows. The board may have missed its decision."""
    if item.pop("machine") != workspace.machine.id():
        item["next"] = ""
        return True
    for request in approvals.requests(workspace.machine):
        if request["id"] == item["request"] and request["state"] == "pending":
            item["text"] = request["need"]["summary"]
            return True
    return False
