"""The claiming tools' workspace half: a card goes on where the caller is, where its work is, or in a new worktree."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from board_mcp.board.cards.details import get_card
from board_mcp.board.claims import tools as claim_tools
from board_mcp.board.claims.briefing import Briefing
from board_mcp.board.claims.claim import Site
from board_mcp.board.claims.tools import Peek, peek_next_task
from board_mcp.board.code.steps import card_in_git
from board_mcp.toolkit.declare import RARE, Json, Name, around
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.prerequisites import is_in_worktree, with_code_at_hand
from board_mcp.workspace.checkout.branches import has_branch
from board_mcp.workspace.checkout.worktrees import branch_in, worktrees
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.checks.setup import add_setup
from board_mcp.workspace.leases import Lease
from board_mcp.workspace.workspace import Folder, Workspace
from board_mcp.workspace.worktrees.claims import claim_from
from board_mcp.workspace.worktrees.start import Wish, start_card

OwnFolder = Annotated[Folder, "Your folder; required among several worktrees"]
Base = Annotated[Name, "With worktree: the branch to start from, such as origin/main", RARE]
_NO_GIT_TOOLS = ("GIT_MODE_OFF", "NOT_ON_PLANE", "APPROVAL_DENIED", "TOOL_DISABLED")


@around(claim_tools.get_next_task)
def get_next_task(
    workspace: Workspace,
    cwd: OwnFolder = "",
    worktree: Annotated[bool, "On a new branch, in its own folder"] = False,
    base: Base = "",
    **arguments: Any,
) -> Briefing:
    here = workspace.at(cwd)
    if lease := here.machine.presence.lease():
        return _leased_card(here, lease, lease["card"])
    if worktree or base:
        return _start_next(here, Wish(base=base), arguments)
    if _returns_unplaced(here, lambda: _peek(here, arguments)["isOwn"]):
        return _start_next(here, None, arguments)
    return _claim(here, claim_tools.get_next_task, arguments)


@around(claim_tools.claim_card)
def claim_card(
    workspace: Workspace, cwd: Folder = "", worktree: bool = False, base: Base = "", **arguments: Any
) -> Briefing:
    here = workspace.at(cwd)
    if lease := here.machine.presence.lease():
        return _leased_card(here, lease, arguments["card"])
    if worktree or base:
        reason = arguments.get("reason", "").strip() if arguments.get("takeOver") else ""
        if arguments.get("takeOver") and not reason:
            raise invalid("reason", "is required with takeOver")
        return _start(here, arguments["card"], arguments, Wish(base=base), reason)

    def has_its_place() -> bool:
        claimed_in = here.tracker.run(card_in_git, card=arguments["card"], purpose="change")["worktree"]
        return here.has_worktree(claimed_in)

    if _returns_unplaced(here, has_its_place):
        here = _main_checkout(here)
    briefing, _ = with_code_at_hand(
        here,
        lambda keys: _claim(here, claim_tools.claim_card, {**arguments, "has_code_of": keys}),
        lambda earlier: here.checkout.common_dir and is_in_worktree(here, snapshot_of(here), earlier),
    )
    return briefing


def _leased_card(here: Workspace, lease: Lease, wanted: str) -> Briefing:
    """An agent that `run` started has one card."""
    key = lease["card"]
    card = here.tracker.run(get_card, card=wanted, fields=["role", "claim"])
    if card["key"] != key:
        raise Refusal("CARD_TAKEN", f"You were started for {key} alone. Other agents do the other cards.")
    holder = card.get("claim")
    if card["role"] != "doing" or not holder or holder.get("asking"):
        return {
            "reason": f"{key} needs no more from you, and other agents do the other cards. End your turn."
        }
    return claim_from(here.at(lease["root"]), claim_tools.claim_card, {"card": key, "agent": holder["agent"]})


def _returns_unplaced(here: Workspace, is_returning: Callable[[], bool]) -> bool:
    """Among several worktrees a caller must say where it is, unless it returns to a card that has its place."""
    try:
        here.require_one_worktree()
    except Refusal:
        with suppress(Refusal):
            if is_returning():
                return True
        raise
    return False


def _main_checkout(here: Workspace) -> Workspace:
    """From there, a claim follows its card into any worktree."""
    return here.at(next(iter(worktrees(here.checkout).values()), here.checkout).root)


def _peek(here: Workspace, arguments: Json) -> Peek:
    main: Site = {**here.site(), "worktree": here.main_worktree_id}
    return here.tracker.run(peek_next_task, site=main, **arguments)


def _start_next(here: Workspace, wish: Wish | None, arguments: Json) -> Briefing:
    """The card is chosen before it is claimed, since the person approves its branch in between."""
    found = _peek(here, arguments)
    while key := found.get("key"):
        try:
            if found["isOwn"]:
                own = {"card": key, "agent": arguments.get("agent", "")}
                return _claim(_main_checkout(here), claim_tools.claim_card, own)
            if wish is None:
                return _claim(here, claim_tools.get_next_task, arguments)
            return _start(here, key, arguments, wish)
        except Refusal:
            found = _peek(here, arguments)
            if key in (found.get("key"), found.get("holding")):  # so no other agent came first
                raise
    return {"reason": found["reason"], "holding": found.get("holding", ""), "next": found.get("next", "")}


def _start(here: Workspace, card: str, arguments: Json, wish: Wish, take_over: str = "") -> Briefing:
    if {"git", "start_work", "call_guarded"} & set(here.machine.settings.disabled):
        raise Refusal("TOOL_DISABLED", "Making branches is switched off on this server.", field="worktree")
    return start_card(here, card, arguments.get("agent", ""), wish, take_over=take_over)


def _claim(here: Workspace, board_half: Callable[..., Briefing], arguments: Json) -> Briefing:
    answer = claim_from(here, board_half, arguments)
    place = answer.pop("workIsAt", None)
    if place is None:
        return answer
    again = {"card": answer["card"]["key"], "agent": arguments.get("agent", "")}
    if place["worktree"] == here.worktree_id:
        return _toward_branch(here, answer, place["branch"], again)
    if there := here.of_worktree(place["worktree"]):
        briefing = claim_from(there, claim_tools.claim_card, again)
        briefing.pop("workIsAt", None)
        add_setup(there, briefing)
    else:
        briefing = _in_remade_worktree(here, answer, place["branch"], again)
    return _sent_there(briefing, answer)


def _toward_branch(here: Workspace, answer: Briefing, branch: str, again: Json) -> Briefing:
    """For a card that has a branch of its own, which is not the caller's."""
    key = again["card"]
    has_worktree = any(branch_in(other) == branch for other in worktrees(here.checkout).values())
    if has_worktree and not here.checkout.worktree:
        with suppress(Refusal):
            return _sent_there(_start(here, key, again, Wish(branch=branch)), answer)
    if has_worktree or has_branch(here.checkout.root, branch):
        going = next_call("claim_card", card=key, worktree=True, agent=again["agent"] or None)
        answer["warnings"].append(
            f"Earlier work on {key} is on the branch {branch}. To go on with it: {going}"
        )
    return answer


def _in_remade_worktree(here: Workspace, answer: Briefing, branch: str, again: Json) -> Briefing:
    try:
        briefing = _start(here, again["card"], again, Wish(branch=branch))
    except Refusal as refusal:
        if refusal.code not in _NO_GIT_TOOLS:
            refusal.details["next"] = next_call(
                "claim_card", card=again["card"], agent=again["agent"] or None
            )
            raise
        going_on = next_call("validate", card=again["card"], cwd="…")
        answer["warnings"].append(
            f"Its worktree is gone. Check out {branch or 'its code'}, then call {going_on}."
        )
        return answer
    briefing["warnings"].append(
        "Its worktree had been deleted, and was made again from its branch. Uncommitted edits went with it."
    )
    return briefing


def _sent_there(briefing: Briefing, first: Briefing) -> Briefing:
    """The second briefing, in the card's own worktree, with what only the first could know."""
    briefing["resumed"], briefing["takenFrom"] = first.get("resumed"), first.get("takenFrom")
    briefing["toComplete"] = f"Its work is in `worktree`: go on there. {briefing['toComplete']}"
    return briefing
