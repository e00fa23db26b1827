"""The line that `validate` hands out. It is apart from its siblings because it must not touch the board."""

from __future__ import annotations

import os

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.gate.executor import TerminalExecutor
from board_mcp.workspace.gate.runner import run_step


@command("validation run", "ticket", trailing="command")
def run(console: Console, arguments: Json) -> int:
    """Run one step of a ticket from `validate`. Exits with that command's status."""
    if not arguments.get("command"):
        raise Refusal("USAGE", "Give the whole line from validate, with the command after `--`.")
    result = run_step(arguments["ticket"], arguments["command"], os.getcwd(), TerminalExecutor())
    if result.refusal:
        console.refuse(result.refusal)
    elif console.as_json:
        console.show({"exitCode": result.status, "message": result.summary})
    else:
        console.note(f"board-mcp: {result.summary}")
    return result.status
