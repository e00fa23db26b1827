"""Where a project is under the gate, no Plane tool is a way around it."""

from __future__ import annotations

from collections.abc import Iterable

from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import Project
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.workspace import Workspace


def refuse_completion(
    machine: Machine, project: Project, states: Iterable[str], task: Task | None = None
) -> None:
    """Before tasks are put into these states, given by name or id."""
    if _is_gated(machine, project) and not (task and task.group == "completed"):
        for name in filter(None, states):
            if project.find("state", name, "state")["group"] == "completed":
                raise Refusal(
                    "GATE_REQUIRED",
                    f"This workspace is linked to {project.identifier}, whose tasks become done only through"
                    " complete_card, with a receipt. Nothing was changed.",
                    field="state",
                    next=task and next_call("claim_card", card=task.key),
                )


def _is_gated(machine: Machine, project: Project) -> bool:
    """By a link in any worktree of this clone, since these tools are not told which one the caller is in."""
    wanted = project.plane.login.server, project.identifier
    if any((chosen["server"], chosen["boardId"]) == wanted for chosen in machine.selections.values()):
        return True
    links = machine.file("workspaces.json").read().get("links", [])
    newest = {link["worktree"]: (link["server"], link["boardId"]) for link in links}
    linked = [worktree for worktree, board in newest.items() if board == wanted]
    here = Workspace(machine, writing=False)
    return bool(linked) and (not here.is_project or any(w.startswith(f"{here.clone.id}/") for w in linked))
