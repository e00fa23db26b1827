"""Looking a card over before it lands: whether it may, what has to be committed, and what the user is asked."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from board_mcp.board.code.landing_steps import CardToLand
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace import approvals
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.routes import Route, main_workspace
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, Snapshot
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.landing.checking import lines_for
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

_MOST_NAMED = 30
# Gives the files, each with its entry, that the other done cards in a card's checkout were completed with.
OthersFiles = Callable[[CardToLand], Collection[tuple[str, str]]]


class ExaminedCard(NamedTuple):
    """A done card whose content is as it was completed."""

    card: CardToLand
    route: Route
    change: Change
    there: Workspace | None  # the checkout that has its work, unless that is gone
    code: Snapshot | None  # of that checkout
    built_on: list[str]  # the entries of the done cards below it on its branch, which land first
    setup: list[str]
    checks: list[str]

    @property
    def is_in_place(self) -> bool:
        """Whether it was worked on the target itself."""
        return self.card["branch"] == self.route["target"]

    @property
    def is_alone(self) -> bool:
        """Whether its checkout has nothing but what the card was completed with."""
        return self.code is None or self.code.fingerprint == self.card["fingerprint"]


def refuse_unless_done(card: CardToLand) -> None:
    key = card["key"]
    if card["isHeld"]:
        raise Refusal("CARD_HELD", f"{key} is held for a person, and does not land until they accept it.")
    if card["role"] != "done":
        message = f"{key} is not done. A card lands after complete_card."
        raise Refusal("NOT_DONE", message, next=next_call("claim_card", card=key))
    if card["builtOn"] and card["state"] != "landed":
        message = f"{key} is built on the branch of {', '.join(card['builtOn'])}, which is not done yet."
        raise Refusal("DEPENDENCIES_OPEN", message, waitsFor=card["builtOn"])
    if not card["fingerprint"] or not card["landing"]:
        problem = (card["landing"] or {}).get("problem")
        message = problem or f"{key} has no completed code that waits to land."
        raise Refusal("NOTHING_TO_LAND", message)


def refuse_if_built_on(key: str, change: Change, left_behind: Mapping[str, Change]) -> None:
    """For a card that was worked on the target itself. Only its own change lands, so what it edited goes first."""
    for other, theirs in left_behind.items():
        shared = change.files.keys() & theirs.files.keys()
        if any(change.files[name][0] == theirs.files[name][1] != "" for name in shared):
            raise built_on_unlanded(key, other)


def refuse_unknown_target(here: Workspace, target: str) -> None:
    if not target or not branches.newest_commit_on(
        here.checkout.root, branches.check_branch_name(target, "target")
    ):
        message = (
            f'There is no branch {excerpt(target)} to land on. See "target" under "land" in {CONFIG_FILE}.'
        )
        raise Refusal("BRANCH_NOT_FOUND", message)


def completed_change(here: Workspace, card: CardToLand) -> Change:
    change = Change(here, card["work"]) if card["work"] else None
    if change is None or not change.is_here:
        message = f"The code of {card['key']} is not in this clone. Land it where it was written."
        raise Refusal("CODE_ELSEWHERE", message)
    return change


def examine(
    here: Workspace, card: CardToLand, route: Route, change: Change, others_work: OthersFiles
) -> ExaminedCard:
    target, there, code = route["target"], None, None
    if not card["hasLandedBefore"]:  # or else a person has taken it off the target, and out of its checkout
        there = _where_it_is(here, card)
        if there:
            code = snapshot_of(there)
            _refuse_if_changed(there, card, change, code, target, others_work)
        else:
            _refuse_if_branch_has_moved(here, card, change)
    setup, checks = commands_of(here, target, there)
    checks += [line for line in card["cardChecks"] if line not in checks]
    return ExaminedCard(card, route, change, there, code, [], setup, checks)


def commands_of(here: Workspace, target: str, there: Workspace | None = None) -> tuple[list[str], list[str]]:
    """The set-up and the checks that the combined code will call for, as far as that can be told beforehand."""
    sources = [main_workspace(here), *([there] if there else [])]
    found = [lines_for(source) for source in sources if not source.checkout.is_bare()]
    setup = list(dict.fromkeys(line for lines, _ in found for line in lines))
    checks = [*(line for _, lines in found for line in lines), *QueueFile(here).also_needed(target)]
    return setup, [line for line in dict.fromkeys(checks) if line not in setup]


def _where_it_is(here: Workspace, card: CardToLand) -> Workspace | None:
    if not card["branch"]:
        return here.of_worktree(card["worktree"])
    checkout = checkout_of(here.checkout, card["branch"])
    return here.at(checkout.root) if checkout else None


def changed_since(card: CardToLand, paths: Sequence[str]) -> Refusal:
    key = card["key"]
    return Refusal(
        CHANGED_SINCE_COMPLETION,
        f"The code of {key} has changed since it was completed, and only what was completed lands. Put it back as it"
        " was and land again; or reopen the card, claim it, validate and complete it again.",
        paths=sorted(paths)[:_MOST_NAMED],
        next=next_call("move_card", card=key, column="todo"),
    )


def _refuse_if_changed(
    there: Workspace, card: CardToLand, change: Change, code: Snapshot, target: str, others_work: OthersFiles
) -> None:
    """Only what was completed lands, so an edit since would be left out unseen. Other cards' edits stay theirs."""
    uncommitted = set(map(text_of, code.uncommitted()))
    for path, inner in code.nested.items():
        if text_of(path) in change.files and inner.uncommitted() and is_submodule(code, path):
            message = f"The submodule {text_of(path)} has uncommitted work. Commit and push that first."
            raise Refusal("UNCOMMITTED_CHANGES", message, next=next_call("commit_card", card=card["key"]))
    # It was committed for an earlier try, and a hook may have reformatted it.
    was_committed = (
        code.commit == card["head"] != change.work["head"] and not uncommitted & change.files.keys()
    )
    if code.fingerprint == card["fingerprint"] or was_committed:
        return
    has_own_worktree = card["ownBranch"] and there.checkout.worktree
    completed = {name: after for name, (_, after) in change.files.items()}
    if has_own_worktree:
        completed = {**_other_differences(change, code), **completed}
    changed = []
    for name, entry in completed.items():
        now = code.entry_in_git(name)
        if code.has(name, entry) or name in code.left_out or (name, now) in others_work(card):
            continue
        is_undone = name in change.files and now == change.files[name][0]
        is_committed_on_target = card["branch"] == target and name not in uncommitted
        if is_undone or not (card["followedBy"] or is_committed_on_target):
            changed.append(name)
    if changed:
        raise changed_since(card, changed)


def _other_differences(change: Change, code: Snapshot) -> dict[str, str]:
    """The completed entry of each file that may differ in the code now."""
    completed = {text_of(path): committed.decode() for path, (committed, _) in code.uncommitted().items()}
    since = change.objects.between(change.work["tip"], code.commit) or {}
    completed.update((name, before) for name, (before, _) in since.items())
    return completed


def is_submodule(code: Snapshot, path: bytes) -> bool:
    """Any other repository inside a checkout is not recorded by it."""
    committed = code.uncommitted().get(path, (GITLINK,))[0]
    return bool(committed) or b".gitmodules" in code.uncommitted()


def _refuse_if_branch_has_moved(here: Workspace, card: CardToLand, change: Change) -> None:
    work = change.work
    tip = branches.commit_of(here.checkout.root, f"refs/heads/{card['branch']}") if card["branch"] else ""
    if card["ownBranch"] and tip not in ("", work["head"], card["head"]):
        changed = (change.objects.between(work["tip"], tip) or {}).keys() - work["dirt"].keys()
        if changed:
            raise changed_since(card, list(changed))


def need_of(here: Workspace, examined: ExaminedCard) -> approvals.Need:
    card, route = examined.card, examined.route
    scope = {"operation": "land", **route, "setup": examined.setup, "checks": examined.checks}
    facts = {
        "title": card["title"],
        "branch": card["branch"] or "(detached HEAD)",
        "files": list(examined.change.files)[:100],
        "content": card["fingerprint"][:16],
        **route,
        "setup": examined.setup,
        "checks": examined.checks,
    }
    then = ", and push it to origin" if route["push"] else ""
    summary = f"Land {card['key']} on {shlex.quote(route['target'])}{then}"
    return approvals.need_of(here, "git_land", card["key"], summary, facts, scope)


def built_on_unlanded(key: str, other: str) -> Refusal:
    message = f"{key} is built on the work of {other}, which has not landed. Land that first."
    return Refusal("DEPENDENCIES_OPEN", message, waitsFor=[other], next=next_call("land_card", card=other))
