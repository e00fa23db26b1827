"""The workspace's half of `ask_user`: the newest run goes with the question, and the call can wait."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Annotated, Any

from board_mcp.board.cards import details
from board_mcp.board.inbox import questions
from board_mcp.board.inbox.questions import Asked
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Limit, around
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.gate.delivery import deliver
from board_mcp.workspace.gate.issuing import tickets_for
from board_mcp.workspace.machine import PLANE
from board_mcp.workspace.workspace import Workspace

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_PAUSE_ON_PLANE = 15.0  # which allows 60 requests a minute


@around(questions.ask_user)
def ask_user(
    workspace: Workspace,
    wait: Annotated[float, Limit(3600), "Seconds to wait for the answer"] = 0,
    **arguments: Any,
) -> Asked:
    card, agent = arguments["card"], arguments.get("agent", "")
    _deliver_runs(workspace, card)
    asked = workspace.tracker.run(questions.ask_user, **arguments)
    if asked.get("waiting") and workspace.machine.presence.lease():
        asked["next"] = "End your turn. You are started again with the answer."
    began, pause = time.monotonic(), _FIRST_PAUSE
    while asked.get("waiting") and (waited := time.monotonic() - began) < wait:
        current_call().report_progress(waited, wait, "Waiting for the answer")
        time.sleep(min(_PAUSE_ON_PLANE if workspace.server.startswith(PLANE) else pause, wait - waited))
        pause = min(pause * 2, _LONGEST_PAUSE)
        if not workspace.tracker.run(questions.is_question_open, card=card, number=asked["number"]):
            return workspace.tracker.run(
                questions.take_answer, card=card, number=asked["number"], agent=agent
            )
    return asked


def _deliver_runs(workspace: Workspace, card: str) -> None:
    """One that has only just ended may not have reached the board."""
    key = workspace.tracker.run(details.get_card, card=card, fields=["key"])["key"]
    for ticket in tickets_for(workspace, key):
        with suppress(Refusal):  # its claim has ended
            deliver(ticket, workspace.tracker)
