"""What only this machine's own page can do: decide approvals, land and revert cards, and make a diff from git."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from board_mcp.app import App
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.landing_steps import cards_to_land
from board_mcp.board.inbox.reviews import get_review
from board_mcp.board.page.signs import checksum
from board_mcp.server.page.tasks import TaskResult, Tasks
from board_mcp.server.routing import HttpReply, Request, job, json_response, route
from board_mcp.server.service import LocalService, Service
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.settings import Settings
from board_mcp.workspace import approvals
from board_mcp.workspace.inbox.diffs import files_since_with_patches, files_with_patches
from board_mcp.workspace.landing import reverting
from board_mcp.workspace.landing import tools as landing
from board_mcp.workspace.landing.tracking import notice_quietly
from board_mcp.workspace.landing.watch import is_due
from board_mcp.workspace.machine import EMBEDDED
from board_mcp.workspace.workspace import Workspace


@cache
def _app(settings: Settings) -> App:
    return App(settings, Catalog(settings), resident=False)


class MachineRequest(NamedTuple):
    workspace: Workspace
    tasks: Tasks
    board: str
    id: str
    decision: str
    cards: str  # their keys, with spaces between them
    seen: str  # stands for what the person was shown
    reason: str


@route("POST", "/api/machine/{act}")
def on_this_machine(request: Request) -> HttpReply:
    service, act = request.service, _ACTS.get(request.params["act"])
    if act is None or not isinstance(service, LocalService):
        raise Refusal("NOT_FOUND", "That is done on the machine that has the code.")
    service.require_identity(request)
    if service.settings.read_only and act not in (_show_diff, _show_tasks):
        raise Refusal("TOOL_DISABLED", "This board was opened read-only.")
    board, *texts = request.texts("board", "id", "decision", "cards", "seen", "reason")
    with Call("web"):
        workspace = _app(service.settings).workspace(writing=True, board=board)
        answer = act(MachineRequest(workspace, service.tasks, board, *texts))
    return json_response({"ok": True, **answer})


@job(seconds=1)
def notice_landings(service: Service) -> None:
    """One that was cut off, or made by hand, in any clone that has completed a card. No git runs until one is due."""
    if not (service.local and service.watcher.is_watched):
        return
    home = _app(service.settings).workspace(writing=True)
    for clone_id, clone in home.machine.file("workspaces.json").read().get("clones", {}).items():
        if os.path.isdir(f"{service.settings.home}/landing/{clone_id}") and os.path.isdir(clone["path"]):
            with Call("web"), suppress(Refusal):
                workspace = home.at(clone["path"])
                if workspace.server == EMBEDDED and is_due(workspace):
                    notice_quietly(workspace)


def _show_approval(asked: MachineRequest) -> Json:
    request = approvals.find_request(asked.workspace.machine, asked.id)
    need = request["need"]
    standing = approvals.STANDING_MEANS[need["capability"]] if need["scope"] else None
    return {"facts": approvals.view_of(request, whole=True), "standing": standing}


def _decide(asked: MachineRequest) -> Json:
    machine = asked.workspace.machine
    need = approvals.find_request(machine, asked.id)["need"]
    if asked.decision == "always" and need["scope"]:
        approvals.allow_from_now_on(machine, need)
    elif asked.decision in ("once", "deny"):
        approvals.decide(machine, asked.id, "allowed" if asked.decision == "once" else "denied")
    else:
        raise invalid("decision", "is not one that this request allows")
    return {}


def _clone_with_the_code(asked: MachineRequest) -> Workspace:
    """`web` may have been started anywhere."""
    workspace = asked.workspace
    if {"land_card", "git"} & set(workspace.machine.settings.disabled):
        raise Refusal("TOOL_DISABLED", "Landing is switched off here.")
    for card in workspace.tracker.run(cards_to_land, cards=asked.cards.split()[:1]):
        if card["worktree"]:
            return workspace.of_worktree(str(WorktreeId.parse(card["worktree"]).main)) or workspace
    return workspace


def _as_shown(facts: list[Json]) -> Json:
    return {"facts": facts, "seen": str(checksum([facts]))}


def _refuse_unless_seen(asked: MachineRequest, shown: Json) -> None:
    if asked.seen != shown["seen"]:
        raise Refusal(
            "LANDING_CHANGED", "What it would do has changed since you saw it. Cancel, and look again."
        )


def _look_over(asked: MachineRequest) -> tuple[landing.LandingRequest, Json]:
    request = landing.look_over(_clone_with_the_code(asked), asked.cards.split())
    for answered in request.answered.values():
        landing.or_refusal(answered)
    return request, _as_shown(
        [{"summary": need["summary"], "folder": need["folder"], **need["facts"]} for need in request.needs()]
    )


def _show_landing(asked: MachineRequest) -> Json:
    return _look_over(asked)[1]


def _land(asked: MachineRequest) -> Json:
    request, shown = _look_over(asked)
    _refuse_unless_seen(asked, shown)

    def land() -> list[TaskResult]:
        return list(map(_result_of, landing.carry_out(request, "person", None)))

    asked.tasks.begin(asked.board, "landing", asked.cards.split(), land)
    return _show_tasks(asked)


def _result_of(landed: landing.Landed) -> TaskResult:
    key, state = landed["key"], landed.get("landing", {})
    if refusal := landed.get("refusal"):
        text = refusal["message"]
        if "why" in refusal:
            text = f"{refusal['why']} It has gone back to its agent."
        return {"card": key, "text": text, "hasFailed": True}
    if state.get("state") != "landed":
        return {"card": key, "text": state.get("problem") or "It waits in the queue.", "hasFailed": True}
    text = f"It has landed on {state['target']} as {(state.get('commit') or '')[:8]}."
    return {"card": key, "text": " ".join([text, *landed.get("warnings", ())]), "hasFailed": False}


def _plan_revert(asked: MachineRequest) -> tuple[reverting.Reversal, Json]:
    reversal = reverting.plan_revert(_clone_with_the_code(asked), asked.cards)
    return reversal, _as_shown([reversal.facts()])


def _show_revert(asked: MachineRequest) -> Json:
    return _plan_revert(asked)[1]


def _revert(asked: MachineRequest) -> Json:
    reversal, shown = _plan_revert(asked)
    _refuse_unless_seen(asked, shown)
    key = reversal.card["key"]

    def revert() -> list[TaskResult]:
        card = reverting.revert(reversal, asked.reason, cancel=asked.decision == "cancel")
        text = f"It is reverted by {card['commit'][:8]}, and is in {card['column']}."
        return [{"card": key, "text": text, "hasFailed": False}]

    asked.tasks.begin(asked.board, "revert", [key], revert)
    return _show_tasks(asked)


def _show_tasks(asked: MachineRequest) -> Json:
    """With an id, that one is dismissed first."""
    asked.tasks.dismiss(asked.id)
    return {"tasks": asked.tasks.of_board(asked.board)}


def _show_diff(asked: MachineRequest) -> Json:
    """The board keeps a diff only while its card is in review, and cuts a huge one. This machine has all of it."""
    review = asked.workspace.tracker.run(get_review, card=asked.cards)
    return {
        "files": files_with_patches(asked.workspace, review, whole=True),
        "filesSince": files_since_with_patches(asked.workspace, review),
    }


_ACTS = {
    "diff": _show_diff,
    "approval": _show_approval,
    "decide": _decide,
    "landing": _show_landing,
    "land": _land,
    "reversal": _show_revert,
    "revert": _revert,
    "tasks": _show_tasks,
}
