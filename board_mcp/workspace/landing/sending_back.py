"""Giving a card that cannot land back to its agent, with the target merged into its worktree."""

from __future__ import annotations

import re
from typing import Union

from board_mcp.board.code.landing_steps import CardToLand, LandingNews, Return, record_landings, return_card
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.board.code.returns import LANDING_CONFLICT
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt, shorten
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.git.hooks import HookRefusal
from board_mcp.workspace.landing.checking import Verdict
from board_mcp.workspace.landing.entries import Consent, Entry, QueueFile
from board_mcp.workspace.landing.merging.three_way import Conflict, Sides
from board_mcp.workspace.landing.merging.worktree import begin_taking_in, conflict_text
from board_mcp.workspace.workspace import Workspace

_MOST_NAMED = 20
_IN_A_CLEAN_CHECKOUT = (
    "in a clean checkout, which has no file that git ignores or that was not the card's own,"
    " and where the commit hooks have run"
)
Cause = Union[Conflict, Verdict, HookRefusal]
_EDIT_ONLY = "Only edit files, then validate and complete the card again; landing concludes the merge."


def send_back(main: Workspace, queue: QueueFile, entry: Entry, tip: str, cause: Cause) -> Refusal:
    """Returns what those who wait for it are told. The merge comes first, so that a crash repeats no more than it."""
    root, key, target = main.checkout.root, entry["key"], entry["route"]["target"]
    files = cause.files[:_MOST_NAMED] if isinstance(cause, Conflict) else []
    first = _landed_first(root, entry, tip, files)
    since = f", where {', '.join(first[:5])} landed first" if first else ""
    facts: Return = {"files": files, "landedFirst": first}
    if isinstance(cause, Conflict):
        facts["cause"] = LANDING_CONFLICT
        why = f"It conflicts with {target}{since}, in {', '.join(files)}."
    elif isinstance(cause, HookRefusal):
        facts = {"cause": cause.code}
        subject = entry["message"].partition("\n")[0]
        why = f"{cause.message}\nIts subject was {excerpt(subject)}; complete_card takes another `message`."
    else:
        facts["cause"], facts["log"] = "LANDING_FAILED", cause.log[-2000:]
        facts["failing"] = list(cause.failing[:_MOST_NAMED])
        where = f"together with {target}{since}" if first else _IN_A_CLEAN_CHECKOUT
        why = f"It fails {where}. {cause.failure}"
    worktree, advice = _merge_into_worktree(main, entry, tip)
    reason = shorten(f"{key} did not land. {why} {advice}", 8000)
    tracker = queue.tracker_of(entry)
    tracker.run(
        return_card,
        card=key,
        fingerprint=entry["fingerprint"],
        reason=queue.for_board(tracker, reason),
        facts=queue.for_board(tracker, facts),
    )
    details = {name: value for name, value in facts.items() if name != "cause"}
    going_on = next_call("claim_card", card=key, cwd=worktree or None)
    message = f"{reason} The card is reopened."
    return Refusal(
        facts["cause"], message, **details, why=shorten(why, 300), worktree=worktree, next=going_on
    )


def turn_away(caller: Workspace, main: Workspace, card: CardToLand, refusal: Json, consent: Consent) -> Json:
    """Tells the board of a card that could not join the queue, so that no one waits for it. Returns the refusal."""
    is_in_this_clone = main.has_worktree(card["worktree"])
    if not card["landing"] or not is_in_this_clone:
        return refusal
    queue, key, code = QueueFile(main), card["key"], refusal["code"]
    files = refusal.get("paths", [])[:_MOST_NAMED]
    changed = f" Changed: {', '.join(files)}." if files else ""
    if code == CHANGED_SINCE_COMPLETION and consent == "run":  # an agent can mend that, so no person is asked
        why = shorten(f"Its code changed after it was completed.{changed}", 2000)
        reason = f"{key} did not land. {why} Validate and complete it again, and edit nothing after that."
        facts: Return = {"cause": code}
        told = queue.for_board(caller.tracker, reason)
        caller.tracker.run(return_card, card=key, fingerprint=card["fingerprint"], reason=told, facts=facts)
        return {**refusal, "why": shorten(why, 300)}
    news: LandingNews = {
        "key": key,
        "fingerprint": card["fingerprint"],
        "state": "unlanded" if card["state"] == "queued" else card["state"],
        "cause": code,
        "problem": shorten(refusal["message"] + changed, 2000),
    }
    caller.tracker.run(record_landings, news=[queue.for_board(caller.tracker, news)])
    return refusal


def _landed_first(root: str, entry: Entry, tip: str, files: list[str]) -> list[str]:
    """The cards, or else the commits, that the target has and the card lacks. The newest come first."""
    options = ("--no-show-signature", "--first-parent", "-z", f"-{_MOST_NAMED}", "--format=%h %B")
    log = branches.answer_of(
        root, "--literal-pathspecs", "log", *options, tip, f"^{entry['tip']}", "--", *files
    )
    prefix = re.escape(entry["key"].rpartition("-")[0])
    names = []
    for message in log.split("\0")[:-1]:
        cited = re.search(rf"\b{prefix}-[0-9]+\b", message, re.IGNORECASE)
        names.append(cited[0].upper() if cited else f"the commit {shorten(message.splitlines()[0], 80)}")
    return list(dict.fromkeys(names))


def _merge_into_worktree(main: Workspace, entry: Entry, tip: str) -> tuple[str, str]:
    """Its folder, and what the agent is to do there."""
    target, again = entry["route"]["target"], "Mend it, then validate and complete the card again."
    checkout = checkout_of(main.checkout, entry["branch"]) if entry["branch"] else None
    if checkout is None or branches.is_ancestor(checkout.root, tip, "HEAD"):
        return checkout.root if checkout else "", again
    conflict = begin_taking_in(checkout, Sides(entry["base"], tip, entry["tip"]), target)
    if not checkout.own_file("MERGE_HEAD"):
        return (
            checkout.root,
            f"Edits in its worktree kept {target} from being merged in. Validate and complete it again.",
        )
    return (
        checkout.root,
        f"{target} is now merged into its worktree{conflict_text(checkout.root, conflict, target)}. {_EDIT_ONLY}",
    )
