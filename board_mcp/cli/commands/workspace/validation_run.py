"""The line that `validate` hands out. It is apart from its siblings because it must work without the board."""

from __future__ import annotations

import os
import threading
from contextlib import suppress

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import Settings
from board_mcp.workspace.checks.executor import TerminalExecutor
from board_mcp.workspace.gate.runner import run_step
from board_mcp.workspace.gate.tickets import Ticket, open_ticket

_DELIVERY_SECONDS = 2  # a sandbox may swallow a connection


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
    ticket = open_ticket(arguments["ticket"])
    if ticket and ticket.progress["runs"] and not ticket.is_watched():
        delivery = threading.Thread(target=_deliver, args=(ticket,), daemon=True)
        delivery.start()
        delivery.join(_DELIVERY_SECONDS)
    return result.status


def _deliver(ticket: Ticket) -> None:
    """Where this fails, the run waits in the ticket for the next gate call."""
    from board_mcp.app import App  # slow to import, and mostly a server delivers
    from board_mcp.workspace.gate.delivery import deliver

    with suppress(Refusal, OSError):
        settings, board = Settings(ticket.terms["options"]), ticket.terms["board"]
        machine = App(settings, Catalog(settings), resident=False).machine
        deliver(ticket, machine.connect(board["server"], board["target"]))
