"""The git mode, and what agents are told beforehand about git and approvals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from board_mcp.board.gate.records import CodeFacts
from board_mcp.toolkit.declare import RARE, Effect, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace import approvals
from board_mcp.workspace.workspace import Folder, Workspace

Mode = Literal["auto", "ask", "off"]
RareFolder = Annotated[Folder, RARE]
_GIT_CAPABILITIES = [name for name in approvals.CAPABILITIES if name.startswith("git_")]
_AFTER_COMPLETION = {
    "auto": "Commit now: {}",
    "ask": "Ask the user whether to commit. If so: {}",
    "off": "Leave git alone: the user commits.",
}
_SERVER_RUN = {
    "ask": "With no terminal, validate with run: true; the user must approve that.",
    "allow": "With no terminal, validate with run: true.",
    "deny": "The user has denied validate with run.",
}


class GitModeSet(TypedDict):
    mode: Mode


class PendingApproval(TypedDict):
    id: str
    card: str


class ApprovalOutlook(TypedDict, total=False):
    gitMode: Mode
    needsApproval: list[str]
    denied: list[str]
    awaitingApproval: list[PendingApproval]


def git_mode(workspace: Workspace) -> Mode:
    modes = workspace.machine.file(approvals.PERMISSIONS_FILE).read().get("gitModes", {})
    mode: Mode = modes.get(workspace.clone.project, "ask")
    return mode


@tool(toolset="git", effect=Effect.WRITE)
def set_git_mode(workspace: Workspace, mode: Mode, cwd: RareFolder = "") -> GitModeSet:
    """After a completion: commit (auto), ask the user (ask) or leave git alone (off).

    Set it only when the user asks. It holds for the project. Approvals apply in every mode, and under `off`
    the git tools refuse.
    """
    here = workspace.at(cwd)
    with here.machine.file(approvals.PERMISSIONS_FILE).edit() as content:
        content.setdefault("gitModes", {})[here.clone.project] = mode
    return {"mode": mode}


def require_git_tools(workspace: Workspace) -> None:
    workspace.require_git()
    if git_mode(workspace) == "off":
        raise Refusal(
            "GIT_MODE_OFF", "The git mode is off: leave git to the user, unless they change the mode."
        )


def advice_after_completion(workspace: Workspace, key: str, facts: CodeFacts) -> str | None:
    mode = git_mode(workspace)
    has_uncommitted_work = not facts["commit"]
    is_offered = not {"git", "commit_card", "call_guarded"} & set(workspace.machine.settings.disabled)
    if has_uncommitted_work and (is_offered or mode == "off"):
        return _AFTER_COMPLETION[mode].format(next_call("commit_card", card=key))
    return None


def server_run_notice(workspace: Workspace, steps: Sequence[Sequence[str]]) -> str:
    return _SERVER_RUN[approvals.standing_of(workspace, approvals.validation_need(workspace, "", steps))]


def approval_outlook(workspace: Workspace, steps: Sequence[Sequence[str]]) -> ApprovalOutlook:
    """For `board_status`: what will need the user, and what already waits for them."""
    mode = git_mode(workspace)
    standings: dict[str, str] = {}
    if steps:
        need = approvals.validation_need(workspace, "", steps)
        standings["validate with run"] = approvals.standing_of(workspace, need)
    for capability in _GIT_CAPABILITIES if mode != "off" else ():
        if not approvals.rules(workspace, "allowances", capability):
            standings[capability] = "deny" if approvals.rules(workspace, "denials", capability) else "ask"
    pending: list[PendingApproval] = [
        {"id": request["id"], "card": request["need"]["card"]}
        for request in approvals.requests(workspace.machine)
        if request["state"] == "pending" and request["need"]["workspace"] == workspace.clone.id
    ]
    return {
        "gitMode": mode,
        "needsApproval": [name for name, standing in standings.items() if standing == "ask"],
        "denied": [name for name, standing in standings.items() if standing == "deny"],
        "awaitingApproval": pending[-5:],
    }
