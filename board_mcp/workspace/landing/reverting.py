"""Taking a landed card out again. As for a landing, the target moves only to a commit that has passed the checks."""

from __future__ import annotations

from typing import NamedTuple

from board_mcp.board.cards.shapes import Mention
from board_mcp.board.code.landing_steps import CardToLand, cards_to_land
from board_mcp.board.code.records import Commit
from board_mcp.board.code.reverts import RevertedCard, landed_dependents, record_revert
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.objects import Objects
from board_mcp.workspace.change.routes import Route, main_workspace, route_of
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.git.messages import with_trailers, wrapped
from board_mcp.workspace.landing.checking import Checker, Trial, Unapproved
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.examining import commands_of
from board_mcp.workspace.landing.plans.ticking import plan_to_tick, ticks_for
from board_mcp.workspace.landing.target import TargetBranch
from board_mcp.workspace.landing.tracking import notice
from board_mcp.workspace.landing.waiting import turn
from board_mcp.workspace.workspace import Workspace


class Reversal(NamedTuple):
    """What a person is shown before they agree. Nothing has been changed yet."""

    caller: Workspace
    card: CardToLand
    commit: str
    route: Route
    dependents: list[Mention]  # that have landed
    setup: list[str]
    checks: list[str]

    def facts(self) -> Json:
        route = self.route
        facts = {
            "card": f"{self.card['key']}: {self.card['title']}",
            "commit": self.commit[:12],
            "target": route["target"] + (", pushed to origin" if route["push"] else ""),
            "landed cards that depend on it": [f"{card['key']}: {card['title']}" for card in self.dependents],
            "setup": self.setup,
            "checks": self.checks,
        }
        return {name: value for name, value in facts.items() if value}


def plan_revert(workspace: Workspace, key: str) -> Reversal:
    workspace.require_git()
    notice(workspace)
    (card,) = workspace.tracker.run(cards_to_land, cards=[key])
    commit = (card["landing"] or {}).get("commit")
    if card["state"] != "landed" or not commit:
        raise Refusal(
            "NOT_LANDED", f"{card['key']} has no commit on the target, so there is nothing to revert."
        )
    main = main_workspace(workspace)
    route = route_of(main, card)
    if not branches.is_ancestor(
        main.checkout.root, commit, branches.newest_commit_on(main.checkout.root, route["target"])
    ):
        raise Refusal(
            "CODE_ELSEWHERE", f"{route['target']} does not have {commit[:12]} in this clone. Pull it first."
        )
    dependents = workspace.tracker.run(landed_dependents, card=card["key"])
    return Reversal(workspace, card, commit, route, dependents, *commands_of(main, route["target"]))


def revert(reversal: Reversal, reason: str, *, cancel: bool = False, subject: str = "") -> RevertedCard:
    """If this is cut short once the target has moved, the commit's message still shows the card as reverted."""
    if not reason.strip():
        raise invalid("reason", "must not be empty")
    main, key = main_workspace(reversal.caller), reversal.card["key"]
    root = main.checkout.root
    subject = (
        subject
        or f'Revert "{branches.answer_of(root, "log", "--no-show-signature", "-1", "--format=%s", reversal.commit)}"'
    )
    text = f"{subject}\n\nThis reverts commit {reversal.commit}.\n\n{wrapped(scrub(reason.strip()))}"
    with turn(main):
        target, checkout = TargetBranch(main.checkout, reversal.route), LandingCheckout(main)
        target.refuse_if_busy()
        base = checkout.go_to_tip_of(target)
        ticks = ticks_for(main, plan_to_tick(main, reversal.card["forCommit"], target.name), done=False)
        if conflict := checkout.put_on_top(
            *_sides(main, reversal), with_trailers(text, [f"Card: {key}"]), ticks=ticks
        ):
            files = ", ".join(conflict.files[:20])
            message = f"Later work on {target.name} is in the way, in {files}. Revert that first."
            raise Refusal("LANDING_CONFLICT", f"{key} is still landed. {message}")
        tip = checkout.head
        if tip == base:
            raise Refusal("NOTHING_TO_LAND", f"{target.name} no longer has anything of {key}'s change.")
        _refuse_if_red(checkout, reversal, base)
        if in_the_way := target.edits_in_the_way(between_commits(root, target.local or base, tip) or {}, {}):
            raise target.refusal_over(in_the_way)
        audit(
            main.machine.settings.home,
            "git_land",
            reverts=key,
            folder=root,
            **reversal.route,
            was=target.local,
            commit=tip,
        )
        target.push(tip)
        target.move(tip, f"revert {key}", {})
    commit: Commit = {
        "sha": tip,
        "repository": branches.own_repository(main.checkout),
        "subject": shorten(subject, 200),
    }
    return reversal.caller.tracker.run(record_revert, card=key, commit=commit, reason=reason, cancel=cancel)


def _sides(main: Workspace, reversal: Reversal) -> tuple[str, str]:
    """The code with the card's work, and without it. A commit that a person made may have other work too."""
    commit, card = reversal.commit, reversal.card
    change = (
        Change(main, card["work"]) if card["work"] and not (card["landing"] or {}).get("checks") else None
    )
    if change is None or not change.files:
        return commit, branches.commit_of(main.checkout.root, f"{commit}^")
    change.objects.export(entry for pair in change.files.values() for entry in pair)
    with_it = Objects(main).commit_with(commit, {name: after for name, (_, after) in change.files.items()})
    return with_it, Objects(main).commit_with(
        commit, {name: before for name, (before, _) in change.files.items()}
    )


def _refuse_if_red(checkout: LandingCheckout, reversal: Reversal, base: str) -> None:
    checker, key = Checker(checkout, current_call().report_step), reversal.card["key"]
    checker.approved = [*reversal.setup, *reversal.checks]
    try:
        verdict = checker.verdict(Trial(checkout.head, base))
    except Unapproved as found:
        QueueFile(checkout.main).note_needed(reversal.route["target"], found.lines)
        message = f"Without {key}, the code calls for other commands: {'; '.join(found.lines)}."
        raise Refusal("CHECKS_CHANGED", f"{message} Revert it again, to be asked about them.") from None
    if verdict.failure:
        message = f"{key} is still landed, since the checks fail without it. {verdict.failure}"
        raise Refusal("LANDING_FAILED", message, failing=list(verdict.failing), log=verdict.log[-2000:])
