"""Pointing an application at the monitor."""

from __future__ import annotations

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.toolkit.declare import Json


@command("monitor dsn", tool="monitor_setup")
def dsn(console: Console, arguments: Json) -> None:
    """Print the DSN with which a Sentry SDK reports to this board."""
    answer = console.call("monitor_setup", arguments)
    console.show(answer, lambda _: [[answer["dsn"]]])
    if "note" in answer and not console.as_json:
        console.note(answer["note"])
