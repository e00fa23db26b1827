"""Tells a board that an agent waits for an approval, and when that has ended. Never what it would run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from board_mcp.board.inbox.approvals import Awaited, await_approvals, settle_approvals
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.workspace import Workspace


def announce(workspace: Workspace, requests: Sequence[Json]) -> None:
    awaited: list[Awaited] = [
        {
            "id": request["id"],
            "card": request["need"]["card"][:200],
            "capability": request["need"]["capability"],
            "lifetime": max(request["expiresAt"] - clock.now(), 0),
        }
        for request in requests
    ]
    if awaited:
        with suppress(Refusal):  # the request stands, whether or not the board hears of it
            workspace.tracker.run(await_approvals, machine=workspace.machine.id(), requests=awaited)


def retract(machine: Machine, requests: Sequence[Json]) -> None:
    """Each names the board that was told, since a person decides from any folder."""
    for request in requests:
        if board := request.get("board"):
            with suppress(Refusal):
                machine.connect(board["server"], board["target"]).run(
                    settle_approvals, ids=[request["id"]], decision=request["state"]
                )
