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
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.workspace import Workspace

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


@around(questions.ask_user)
def ask_user(
    workspace: Workspace,
    wait: Annotated[float, Limit(3600), "Seconds to wait for the answer"] = 0,
    **arguments: Any,
) -> Asked:
    card, agent = arguments["card"], arguments.get("agent", "")
    _collect_runs(workspace, card, agent)
    asked = workspace.tracker.run(questions.ask_user, **arguments)
    began, pause = time.monotonic(), _FIRST_PAUSE
    while asked.get("waiting") and (waited := time.monotonic() - began) < wait:
        current_call().report_progress(waited, wait, "Waiting for the answer")
        time.sleep(min(pause, wait - waited))
        pause = min(pause * 2, _LONGEST_PAUSE)
        if not workspace.tracker.run(questions.is_question_open, card=card, number=asked["number"]):
            return workspace.tracker.run(
                questions.take_answer, card=card, number=asked["number"], agent=agent
            )
    return asked


def _collect_runs(workspace: Workspace, card: str, agent: str) -> None:
    """Whatever is wrong with the gate may be what the agent is about to ask."""
    with suppress(Refusal):
        machine = workspace.machine.id()
        if workspace.tracker.run(details.get_card, card=card, fields=["validation"], machine=machine).get(
            "ticket"
        ):
            open_gate(workspace, card, agent)
