"""Giving a card that cannot land back to its agent, with the target merged into its worktree."""

from __future__ import annotations

import os
import re
from pathlib import Path

from board_mcp.board.code.landing_steps import CardToLand, LandingNews, Return, record_landings, return_card
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.history import entries_at
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.checkout.git import path_of, run_git, start_git
from board_mcp.workspace.checkout.unfinished import has_markers
from board_mcp.workspace.checkout.worktrees import Checkout
from board_mcp.workspace.landing.checking import Verdict
from board_mcp.workspace.landing.checkout import PLAIN_MERGE, Conflict, begin_merge_commit, three_way
from board_mcp.workspace.landing.entries import Consent, Entry, QueueFile
from board_mcp.workspace.workspace import Workspace

_MOST_NAMED = 20
_EDIT_ONLY = "Only edit files, then validate and complete the card again; landing concludes the merge."


def send_back(
    main: Workspace, queue: QueueFile, entry: Entry, tip: str, cause: Conflict | Verdict
) -> Refusal:
    """Returns what those who wait for it are told. The merge comes first, so that a crash repeats no more than it."""
    root, key, target = main.checkout.root, entry["key"], entry["route"]["target"]
    files = cause.files[:_MOST_NAMED] if isinstance(cause, Conflict) else []
    first = _landed_first(root, entry, tip, files)
    since = f", where {', '.join(first[:5])} landed first" if first else ""
    facts: Return = {"files": files, "landedFirst": first}
    if isinstance(cause, Conflict):
        facts["cause"] = "LANDING_CONFLICT"
        why = f"It conflicts with {target}{since}, in {', '.join(files)}."
    else:
        facts.update(
            {
                "cause": "LANDING_FAILED",
                "failing": list(cause.failing[:_MOST_NAMED]),
                "log": cause.log[-2000:],
            }
        )
        where = f"together with {target}{since}"
        if not first:
            where = (
                "in a clean checkout, which has no file that git ignores or that was not the card's own,"
                " and where the commit hooks have run"
            )
        why = f"It fails {where}. {cause.failure}"
    worktree, advice = _merge_into_worktree(main, entry, tip, files)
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


def _merge_into_worktree(main: Workspace, entry: Entry, tip: str, conflicts: list[str]) -> tuple[str, str]:
    """Its folder, and what the agent is to do there."""
    target, again = entry["route"]["target"], "Mend it, then validate and complete the card again."
    checkout = checkout_of(main.checkout, entry["branch"]) if entry["branch"] else None
    if checkout is None or branches.is_ancestor(checkout.root, tip, "HEAD"):
        return checkout.root if checkout else "", again
    root = checkout.root
    if not branches.commit_of(root, "MERGE_HEAD"):
        _merge_target(checkout, entry, tip)
    if not branches.commit_of(root, "MERGE_HEAD"):
        return (
            root,
            f"Edits in its worktree kept {target} from being merged in. Validate and complete it again.",
        )
    markers = ", and those files have conflict markers" if conflicts else ""
    if unmarked := [name for name in conflicts if not has_markers(root, path_of(name))]:
        markers = (
            f". No markers show the conflict in {', '.join(unmarked)} (binary, or deleted or moved on one side):"
            f" compare with {target}, or what is there now undoes its change"
        )
    return root, f"{target} is now merged into its worktree{markers}. {_EDIT_ONLY}"


def _merge_target(checkout: Checkout, entry: Entry, tip: str) -> None:
    """From the card's own base, as its landing does. Git does nothing where it would overwrite an edit."""
    root = checkout.root
    added = [
        name for name, (before, _) in (between_commits(root, entry["base"], tip) or {}).items() if not before
    ]
    if any(
        os.path.lexists(os.path.join(root, name))
        for name in set(added) - entries_at(root, "HEAD", added).keys()
    ):
        return  # but it does overwrite a file that it ignores
    merge = (*PLAIN_MERGE, *three_way(entry["base"], tip))
    with start_git(root, *merge, seconds=branches.SLOW_GIT_SECONDS) as git:
        status = git.finish().status
    unmerged = run_git(root, "diff", "--name-only", "-z", "--diff-filter=U").split(b"\0")[:-1]
    if status == 0 or unmerged:
        listed = b"".join(b"#\t%s\n" % path for path in unmerged)
        Path(checkout.own_path("MERGE_MSG")).write_bytes(
            b"Merge %s\n\n%s" % (entry["route"]["target"].encode(), listed)
        )
        begin_merge_commit(checkout, tip)
