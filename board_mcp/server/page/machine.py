"""What only this machine's own page can do: decide approvals, land cards, and make a diff from git."""

from __future__ import annotations

from functools import cache

from board_mcp.app import App
from board_mcp.board.inbox.reviews import get_review
from board_mcp.board.page.signs import checksum
from board_mcp.server.routing import HttpReply, Request, json_response, route
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.settings import Settings
from board_mcp.workspace import approvals
from board_mcp.workspace.inbox.diffs import files_with_patches
from board_mcp.workspace.landing import tools as landing
from board_mcp.workspace.workspace import Workspace


@cache
def _app(settings: Settings) -> App:
    return App(settings, Catalog(settings), resident=False)


@route("POST", "/api/machine/{act}")
def on_this_machine(request: Request) -> HttpReply:
    service, act = request.service, _ACTS.get(request.params["act"])
    if act is None or not service.local:
        raise Refusal("NOT_FOUND", "That is done on the machine that has the code.")
    service.require_identity(request)
    if service.settings.read_only and act is not _show_diff:
        raise Refusal("TOOL_DISABLED", "This board was opened read-only.")
    names = ("board", "id", "decision", "cards", "seen")
    asked = dict(zip(names, request.texts(*names)))
    with Call("web"):
        answer = act(_app(service.settings).workspace(writing=True, board=asked["board"]), asked)
    return json_response({"ok": True, **answer})


def _show_approval(workspace: Workspace, asked: Json) -> Json:
    request = approvals.find_request(workspace.machine, asked["id"])
    need = request["need"]
    standing = approvals.STANDING_MEANS[need["capability"]] if need["scope"] else None
    return {"facts": approvals.view_of(request, whole=True), "standing": standing}


def _decide(workspace: Workspace, asked: Json) -> Json:
    machine, decision = workspace.machine, asked["decision"]
    need = approvals.find_request(machine, asked["id"])["need"]
    if decision == "always" and need["scope"]:
        approvals.allow_from_now_on(machine, need)
    elif decision in ("once", "deny"):
        approvals.decide(machine, asked["id"], "allowed" if decision == "once" else "denied")
    else:
        raise invalid("decision", "is not one that this request allows")
    return {}


def _look_over(workspace: Workspace, cards: str) -> tuple[landing.LandingRequest, Json]:
    settings = workspace.machine.settings
    if {"land_card", "git"} & set(settings.disabled):
        raise Refusal("TOOL_DISABLED", "Landing is switched off here.")
    request = landing.look_over(workspace, cards.split())
    for answered in request.answered.values():
        landing.or_refusal(answered)
    facts = [
        {"summary": need["summary"], "folder": need["folder"], **need["facts"]} for need in request.needs()
    ]
    return request, {"facts": facts, "seen": str(checksum([facts]))}


def _show_landing(workspace: Workspace, asked: Json) -> Json:
    return _look_over(workspace, asked["cards"])[1]


def _land(workspace: Workspace, asked: Json) -> Json:
    """It goes on after the answer, and the board's events tell how it ends."""
    request, shown = _look_over(workspace, asked["cards"])
    if asked["seen"] != shown["seen"]:
        raise Refusal(
            "LANDING_CHANGED", "What it would do has changed since you saw it. Cancel, and look again."
        )
    for landed in landing.carry_out(request, "person", 0):
        landing.or_refusal(landed)
    return {}


def _show_diff(workspace: Workspace, asked: Json) -> Json:
    """The board keeps a diff only while its card is in review. This machine has it afterwards too."""
    review = workspace.tracker.run(get_review, card=asked["cards"])
    return {"files": files_with_patches(workspace, review)}


_ACTS = {
    "diff": _show_diff,
    "approval": _show_approval,
    "decide": _decide,
    "landing": _show_landing,
    "land": _land,
}
