"""What follows a completion: the card is queued, or the agent is told how its code goes on."""

from __future__ import annotations

from typing import cast

from board_mcp.board.cards.shapes import Mention
from board_mcp.board.code.landing_steps import PendingLanding
from board_mcp.board.code.landings import Landing
from board_mcp.board.gate.records import CodeFacts
from board_mcp.board.gate.steps import Closed, what_follows_a_hold
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace import approvals
from board_mcp.workspace.change.routes import route_of
from board_mcp.workspace.git.mode import advice_after_completion, git_mode
from board_mcp.workspace.landing.tracking import notice_quietly
from board_mcp.workspace.landing.watch import watch
from board_mcp.workspace.workspace import Workspace


class GoingOn(Closed, total=False):
    git: str | None


def after_completion(workspace: Workspace, answer: Closed, facts: CodeFacts) -> GoingOn:
    """The card is done or held by now, so nothing here fails the call."""
    going_on = cast(GoingOn, dict(answer))
    try:
        _go_on(workspace, going_on, facts)
    except (Refusal, OSError) as problem:
        going_on["git"] = f"It has not landed. {problem}"
    return going_on


def _go_on(workspace: Workspace, answer: GoingOn, facts: CodeFacts) -> None:
    key, landing = answer["key"], answer.get("landing") or {}
    card: PendingLanding = {
        "key": key,
        "state": "uncommitted",
        "target": landing.get("target", ""),
        "worktree": workspace.worktree_id,
        "branch": facts["branch"],
        "fingerprint": facts["fingerprint"],
    }
    target = route_of(workspace, card)["target"]
    watch(workspace, target, facts["branch"])
    is_in_a_run = workspace.machine.presence.lease()
    if "held" in answer:
        if is_in_a_run:
            answer["next"] = what_follows_a_hold(key, "End your turn")
        return
    if is_in_a_run:
        going_on = "pushes it for its pull request" if is_in_a_run["submits"] else "lands it"
        answer["git"] = f"The run that started you {going_on}. End your turn."
        return
    if landing.get("state") == "unlanded" and (noticed := notice_quietly(workspace).get(key)):
        _add(answer, noticed["landing"], noticed.get("unblocked", []))
        if noticed["landing"]["state"] == "landed":
            return
    mode, disabled = git_mode(workspace), set(workspace.machine.settings.disabled)
    if (
        not landing
        or facts["branch"] == target
        or mode == "off"
        or {"git", "land_card", "call_guarded"} & disabled
    ):
        answer["git"] = advice_after_completion(workspace, key, facts)
        return
    if mode == "auto" and _queue(workspace, answer):
        return
    call = next_call("land_card", card=key)
    answer["git"] = f"Land it now: {call}" if mode == "auto" else f"Next, land it: {call}"


def _queue(workspace: Workspace, answer: GoingOn) -> bool:
    """Whether a standing grant covers it."""
    from board_mcp.workspace.landing.tools import carry_out, look_over, or_refusal  # validate needs no lander

    request = look_over(workspace, [answer["key"]])
    needs = request.needs()
    if not needs or approvals.standing_of(request.main, needs[0]) != "allow":
        return False
    # A command's process ends with its answer, so it waits.
    landed = or_refusal(
        carry_out(request, "request", 0 if workspace.machine.presence.session_id else None)[0]
    )
    _add(answer, landed["landing"], landed.get("unblocked", []))
    answer["git"] = landed.get("next")
    if landed["landing"]["state"] == "queued" and request.examined[0].card["ownBranch"]:
        answer["git"] = f"It is landing, and its worktree will go. Go on in {request.main.checkout.root}"
    return True


def _add(answer: GoingOn, landing: Landing, unblocked: list[Mention]) -> None:
    answer["landing"] = landing
    answer["unblocked"] = [*answer.get("unblocked", ()), *unblocked]
