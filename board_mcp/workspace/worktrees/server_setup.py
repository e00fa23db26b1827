"""A worktree's set-up, run by the server for an agent that has no terminal."""

from __future__ import annotations

import shlex
import threading
from concurrent.futures import Future
from concurrent.futures import wait as wait_for
from typing import Annotated, Literal, TypedDict

from board_mcp.board.code.steps import card_in_git
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace import approvals
from board_mcp.workspace.change.base import Look
from board_mcp.workspace.checks.lock_files import update_lock_file
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.checks.setup import is_set_up, set_up_for_card, setup_steps
from board_mcp.workspace.inspection.dependencies import lock_files_concerned
from board_mcp.workspace.workspace import Workspace

_RUNNING: dict[str, Future[None]] = {}  # by folder, until the result has been told
_starting = threading.Lock()


class SetUp(TypedDict, total=False):
    status: Literal["running", "ready"]
    worktree: str
    commands: list[str]
    next: str


@tool(
    toolset="git",
    effect=Effect.WRITE,
    sought_as="install add dependencies package lock file",
    under_run="After you edit a manifest: update the lock file, and install.",
    is_errand=True,
)
def set_up_worktree(
    workspace: Workspace,
    card: CardRef,
    wait: Annotated[float, Limit(3600), "Seconds to wait before answering", RARE] = 45,
) -> SetUp:
    """With no terminal: the server runs the set-up in a claimed card's worktree, once the user approves.

    Where the card has changed what a manifest asks for, the lock file is first brought up to date.
    A run that outlasts `wait` goes on: call again to wait for it.
    """
    facts = workspace.tracker.run(card_in_git, card=card, purpose="change")
    there = workspace.of_worktree(facts["worktree"]) if facts["worktree"] else None
    if there is None:
        claim = next_call("claim_card", card=facts["key"], worktree=True)
        raise Refusal("CLAIM_REQUIRED", f"{facts['key']} has no worktree on this machine.", next=claim)
    root, steps = there.checkout.root, setup_steps(there)
    lines = list(map(shlex.join, steps))
    with _starting:
        if root not in _RUNNING:
            lock_files = _lock_files_to_update(there, facts["key"])
            if lock_files or not is_set_up(there, steps):
                approvals.require(there, approvals.setup_need(there, facts["key"], steps, lock_files))
                _RUNNING[root] = _in_background(there, steps, lock_files)
        run = _RUNNING.get(root)
    if run:
        # A command's process ends with its answer, so there would be nothing to poll.
        if not wait_for([run], wait if workspace.machine.presence.session_id else None).done:
            return {"status": "running", "next": next_call("set_up_worktree", card=facts["key"])}
        _RUNNING.pop(root, None)
        run.result()
    return {"status": "ready", "worktree": root, "commands": lines}


def _lock_files_to_update(worktree: Workspace, key: str) -> list[str]:
    code = snapshot_of(worktree)
    return list(lock_files_concerned(Look(worktree, key, code).change(), code))


def _in_background(workspace: Workspace, steps: list[list[str]], lock_files: list[str]) -> Future[None]:
    result: Future[None] = Future()

    def run() -> None:
        try:
            for lock_file in lock_files:
                update_lock_file(workspace.checkout.root, lock_file)
            set_up_for_card(workspace, steps)
        except Exception as failure:
            result.set_exception(failure)
        else:
            result.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return result
