"""The workspace's half of `get_card`: a run of the checks shows before the next gate call has collected it."""

from __future__ import annotations

from typing import Annotated, Any

from board_mcp.board.cards import details
from board_mcp.board.cards.details import CardDetails
from board_mcp.board.gate.evidence import run_view
from board_mcp.toolkit.declare import RARE, Limit, around
from board_mcp.workspace.gate.tickets import find_ticket
from board_mcp.workspace.workspace import Workspace


@around(details.get_card)
def get_card(
    workspace: Workspace,
    diff_page: Annotated[int, Limit(10_000, 1), "Only the card's diff, a page at a time, from 1", RARE] = 0,
    **arguments: Any,
) -> CardDetails:
    if diff_page or "diff" in arguments.get("fields", ()):
        from board_mcp.workspace.inbox import reviews  # it needs git, and reading a card does not

        return reviews.diff_page(workspace, arguments["card"], diff_page or 1)
    view = workspace.tracker.run(details.get_card, machine=workspace.machine.id(), **arguments)
    ticket = find_ticket(workspace.machine.settings.home, view.pop("ticket", None))
    if ticket and ticket.progress["runs"]:
        whole = arguments.get("verbosity") == "detailed" or bool(arguments.get("fields"))
        view["validation"] = run_view(ticket.progress["runs"][-1], whole=whole)
    return view
