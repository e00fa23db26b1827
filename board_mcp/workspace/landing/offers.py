"""Looking a card over before it lands: whether it may, what has to be committed, and what the user is asked."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from board_mcp.board.code.landing_steps import CardToLand
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace import approvals
from board_mcp.workspace.checkout.changes import between_commits, changes_between, changes_since
from board_mcp.workspace.checkout.git import path_of, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.git import branches
from board_mcp.workspace.landing.checking import lines_for
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.settings import Route, main_workspace
from board_mcp.workspace.landing.target import checkout_of
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

_MOST_NAMED = 30
# Gives the files, each with its entry, that the other done cards in a card's checkout were completed with.
OthersWork = Callable[[CardToLand], Collection[tuple[str, str]]]


class Offer(NamedTuple):
    """A done card whose content is as it was completed."""

    card: CardToLand
    route: Route
    there: Workspace | None  # the checkout that has its work, unless that is gone
    code: Snapshot | None  # of that checkout
    parent: str  # the commit that its uncommitted work goes on
    uncommitted: list[bytes]
    setup: list[str]
    checks: list[str]

    @property
    def is_in_place(self) -> bool:
        """Whether it was worked on the target itself."""
        return self.card["branch"] == self.route["target"]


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
    if not card["fingerprint"]:
        problem = (card["landing"] or {}).get("problem")
        message = problem or f"{key} was closed without the checks, so it has no completed code."
        raise Refusal("NOTHING_TO_LAND", message)


def refuse_if_built_on(card: CardToLand, left_behind: Sequence[CardToLand]) -> None:
    """For a card that was worked on the target itself. Only its own change lands, so what it edited goes first."""
    for other in left_behind:
        shared = card["files"].keys() & other["files"].keys()
        if any(card["files"][name][0] == other["files"][name][1] != "" for name in shared):
            message = (
                f"{card['key']} edits the work of {other['key']}, which has not landed. Land that first."
            )
            raise Refusal("DEPENDENCIES_OPEN", message, next=next_call("land_card", card=other["key"]))


def refuse_unknown_target(here: Workspace, target: str) -> None:
    if not target or not branches.newest_commit_on(
        here.checkout.root, branches.check_branch_name(target, "target")
    ):
        message = (
            f'There is no branch {excerpt(target)} to land on. See "target" under "land" in {CONFIG_FILE}.'
        )
        raise Refusal("BRANCH_NOT_FOUND", message)


def examine(here: Workspace, card: CardToLand, route: Route, others_work: OthersWork) -> Offer:
    target = route["target"]
    there = _where_it_is(here, card)
    if there is None:
        code, parent, uncommitted = None, *_without_a_checkout(here, card)
    else:
        code = Snapshot(there.checkout.root, profiles.known_outputs(there))
        parent = code.commit
        if card["branch"] == target:
            uncommitted = _in_place(card, code, others_work)
        else:
            uncommitted = _on_its_branch(there, card, code, others_work)
    setup, checks = commands_of(here, target, there)
    checks += [line for line in card["cardChecks"] if line not in checks]
    return Offer(card, route, there, code, parent, uncommitted, setup, checks)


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


def _on_its_branch(
    there: Workspace, card: CardToLand, code: Snapshot, others_work: OthersWork
) -> list[bytes]:
    uncommitted = {text_of(path): path for path in code.uncommitted()}
    if (
        code.commit == card["head"] != card["code"]["commit"]
        and not uncommitted.keys() & card["files"].keys()
    ):
        return []  # it was committed for an earlier try, and a hook may have reformatted it
    changed = changes_since(card["code"], code, profiles.known_outputs(there))
    if changed is None:
        raise changed_since(card, list(uncommitted))
    # In a checkout that the card does not have to itself, what others edit is left where it is.
    is_shared = not (card["hasOwnBranch"] and there.checkout.worktree)
    by_others = {name for name in changed if is_shared and name in uncommitted and name not in card["files"]}
    if own := changed.keys() - by_others:
        if card["followedBy"] or all((name, code.entry(name)) in others_work(card) for name in own):
            later = ", ".join(card["followedBy"]) or "A later card"
            message = (
                f"{later} has gone on from {card['key']} on the branch {card['branch']}, which lands as a whole."
                f" Land that card once it is done, and {card['key']} lands with it."
            )
            raise Refusal("DEPENDENCIES_OPEN", message)
        raise changed_since(card, list(own))
    merging = text_of(there.checkout.own_file("MERGE_HEAD")).strip()
    merged_in = (between_commits(code.root, code.commit, merging) or {}) if merging else {}

    def is_taken(name: str) -> bool:
        """A branch lands as a whole, so the work of an earlier done card on it goes along."""
        is_dirt = card["dirty"].get(name) == code.entry(name)
        return name not in by_others and (not is_dirt or (name, code.entry(name)) in others_work(card))

    taken = [path for name, path in uncommitted.items() if name in merged_in or is_taken(name)]
    return _without_foreign_repositories(card, code, taken)


def _without_foreign_repositories(card: CardToLand, code: Snapshot, paths: list[bytes]) -> list[bytes]:
    for path, inner in code.nested.items():
        if path in paths and not code.uncommitted()[path][0] and b".gitmodules" not in paths:
            paths.remove(path)  # no submodule, so this repository does not record it
        elif path in paths and inner.uncommitted():
            message = f"The submodule {text_of(path)} has uncommitted work. Commit and push that first."
            raise Refusal("UNCOMMITTED_CHANGES", message, next=next_call("commit_card", card=card["key"]))
    return paths


def _in_place(card: CardToLand, code: Snapshot, others_work: OthersWork) -> list[bytes]:
    uncommitted = {text_of(path): path for path in code.uncommitted()}
    if not card["isWhole"] or any(
        path in code.nested for name in card["files"] if (path := uncommitted.get(name))
    ):
        message = f"{card['key']} was worked on {card['branch']} itself, and its change can only be committed there."
        raise Refusal("UNCOMMITTED_CHANGES", message, next=next_call("commit_card", card=card["key"]))

    def has_changed(name: str, before: str, after: str) -> bool:
        """A later card's edit stays in the checkout, and this card lands as it was completed."""
        now = code.entry(name)
        if now == after or (name, now) in others_work(card):
            return False
        return now == before or (name in uncommitted and not card["followedBy"])

    changed = [name for name, (before, after) in card["files"].items() if has_changed(name, before, after)]
    if changed:
        raise changed_since(card, changed)
    return [uncommitted[name] for name in card["files"] if name in uncommitted]


def _without_a_checkout(here: Workspace, card: CardToLand) -> tuple[str, list[bytes]]:
    """Its branch has its commits, and the completion kept a copy of what was uncommitted."""
    root, completed = here.checkout.root, card["code"]
    tip = branches.commit_of(root, f"refs/heads/{card['branch']}") if card["branch"] else ""
    tip = tip or branches.commit_of(root, card["head"] or completed["commit"])
    if not tip or (not card["worktree"].startswith(f"{here.clone.id}/") and tip != card["head"]):
        message = f"The code of {card['key']} is not in this clone. Land it where it was written."
        raise Refusal("CODE_ELSEWHERE", message)
    if tip == card["head"]:
        return tip, []
    if tip == completed["commit"] and card["isWhole"]:
        return tip, [path_of(name) for name in card["files"].keys() & (completed["differences"] or {}).keys()]
    changed = changes_between(root, completed, {"fingerprint": "", "commit": tip, "differences": {}})
    if changed is None or changed.keys() - card["dirty"].keys():
        raise changed_since(card, list(changed or ()))
    return tip, []


def need_of(here: Workspace, offer: Offer) -> approvals.Need:
    card, route = offer.card, offer.route
    scope = {"operation": "land", **route, "setup": offer.setup, "checks": offer.checks}
    facts = {
        "title": card["title"],
        "branch": card["branch"] or "(detached HEAD)",
        "files": list(card["files"])[:100],
        "content": card["fingerprint"][:16],
        **route,
        "setup": offer.setup,
        "checks": offer.checks,
    }
    then = ", and push it to origin" if route["push"] else ""
    summary = f"Land {card['key']} on {shlex.quote(route['target'])}{then}"
    return approvals.need_of(here, "git_land", card["key"], summary, facts, scope)
