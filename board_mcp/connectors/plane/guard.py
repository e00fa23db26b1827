"""Where a project is under the gate, no Plane tool is a way around it."""

from __future__ import annotations

from collections.abc import Iterable

from board_mcp.board.cards.details import get_card
from board_mcp.connectors.plane.faults import UUID
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import PlaneProject, Projects
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.machine import BoardChoice, Machine
from board_mcp.workspace.workspace import Workspace


def refuse_completion(
    machine: Machine, project: PlaneProject, states: Iterable[str], task: Task | None = None
) -> None:
    """Before tasks are put into these states, given by name or id."""
    named = list(filter(None, states))
    if named and _is_gated(machine, project) and not (task and task.group == "completed"):
        project.all("state", fresh=True)  # one may have been moved to another group
        for name in named:
            group = project.find("state", name, "state")["group"]
            if group == "cancelled" and task and _is_held(machine, task):
                message = (
                    f"{task.key} is held for a person, so only a person can cancel it. Nothing was changed."
                )
                asking = next_call("ask_user", card=task.key, question="…")
                raise Refusal("CARD_HELD", message, field="state", next=asking)
            if group == "completed":
                raise Refusal(
                    "GATE_REQUIRED",
                    f"This workspace is linked to {project.identifier}, whose tasks become done only through"
                    " complete_card, with a receipt. Nothing was changed.",
                    field="state",
                    next=task and next_call("claim_card", card=task.key),
                )


def _is_held(machine: Machine, task: Task) -> bool:
    tracker = machine.connect(task.project.plane.login.server, {"board": task.project.id})
    return bool(tracker.run(get_card, card=task.key, fields=["held"]).get("held"))


def _is_gated(machine: Machine, project: PlaneProject) -> bool:
    """By a link in any worktree of this clone, since these tools are not told which one the caller is in."""

    def leads_here(link: BoardChoice) -> bool:
        if link["server"] != project.plane.login.server:
            return False
        try:
            return Projects(project.plane).chosen(link["boardId"]).id == project.id
        except Refusal as refusal:
            # A link may name its project by an identifier that has been changed since, and this may be that one.
            return refusal.code == "PROJECT_NOT_FOUND" and not UUID.fullmatch(link["boardId"])

    if any(map(leads_here, machine.selections.values())):
        return True
    links = machine.file("workspaces.json").read().get("links", [])
    newest = {link["worktree"]: link for link in links}
    linked = [worktree for worktree, link in newest.items() if leads_here(link)]
    here = Workspace(machine, writing=False)
    return bool(linked) and (not here.is_project or any(map(here.has_worktree, linked)))
