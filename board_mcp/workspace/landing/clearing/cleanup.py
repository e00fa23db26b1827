"""Clearing away a worktree and a branch whose content has landed. Whatever has more than that stays."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.claims.my_work import cards_in_progress
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.landing_steps import CardToLand
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.audit import audit
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.routes import route_of
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.git import ask_git, run_git
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import Checkout, deleted_worktrees, worktree_named
from board_mcp.workspace.checks.memory import known_outputs
from board_mcp.workspace.landing.checkout import LANDED_HEADS
from board_mcp.workspace.landing.clearing.ignored_files import keep_ignored_files
from board_mcp.workspace.landing.entries import KeptFiles
from board_mcp.workspace.workspace import Workspace


def keep_heads(main: Workspace, heads: Mapping[str, str]) -> None:
    """By card. They stay reachable when their branches are gone."""
    lines = "".join(f"update {LANDED_HEADS}/{key}/{head[:12]} {head}\n" for key, head in heads.items())
    run_git(main.checkout.root, "update-ref", "--stdin", feed=lines.encode())


class LandedBranch(NamedTuple):
    key: str
    branch: str
    made: str  # the branch that was made for it, which its agent may have left for this one
    worktree: str  # the id of the one that it was completed in
    target: str


class ClearedAway(NamedTuple):
    folder: str = ""
    kept: KeptFiles | None = None


def prune(main: Workspace, card: CardToLand) -> ClearedAway:
    """`clear_away` for a card that has landed in any way, once it is certain that its branch has nothing more."""
    root, branch, work = main.checkout.root, card["branch"], card["work"]
    tip, target = branches.commit_of(root, f"refs/heads/{branch}"), route_of(main, card)["target"]
    if card["state"] != "landed":
        raise _kept(branch, f"{card['key']} has not landed")
    if not tip or not work or not card["ownBranch"]:
        return ClearedAway()
    is_known = tip in (card["head"], work["head"])
    if not is_known and not branches.is_ancestor(root, tip, branches.newest_commit_on(root, target)):
        change = Change(main, work)
        since = change.objects.between(change.work["tip"], tip)
        if since is None or since.keys() - work["dirt"].keys():
            raise _kept(branch, "it has commits that have not landed")
    audit(main.machine.settings.home, "git_prune", card=card["key"], branch=branch, commit=tip)
    keep_heads(main, {card["key"]: tip})
    return clear_away(
        main, LandedBranch(card["key"], branch, card["ownBranch"], card["worktree"], target), tip, tip
    )


def clear_away(main: Workspace, landed: LandedBranch, tip: str, head: str) -> ClearedAway:
    """Remove a branch whose `tip` is still `head`, which has landed and is kept, with its worktree.

    Refuses with WORKTREE_KEPT where there is more than has landed.
    """
    root, (key, branch, made, _, target) = main.checkout.root, landed
    if not tip or branch == target or _is_long_lived(root, key, branch):
        return ClearedAway()
    if tip != head and not branches.is_ancestor(root, tip, head):
        raise _kept(branch, "it has commits that have not landed")
    checkout = checkout_of(main.checkout, branch) or _switched_away(main, landed, head)
    if checkout:
        _refuse_if_in_use(main, checkout, branch)
    cleared = ClearedAway()
    # git reads every worktree's files while it adds or removes one, and fails on those that are half there.
    with main.exclusively("branch"):
        if checkout and checkout.worktree and checkout != main.checkout:
            cleared = ClearedAway(checkout.root, _remove(main, checkout, branch))
        elif checkout and ask_git(root, "switch", "--quiet", "--no-guess", target) is None:
            raise _kept(branch, f"the main checkout is on it, and could not be switched to {target}")
        for folder in () if checkout else deleted_worktrees(main.checkout, branch):
            ask_git(root, "worktree", "remove", "--", folder)
        run_git(root, "update-ref", "-d", f"refs/heads/{branch}", tip)
        if made != branch and branches.is_ancestor(root, f"refs/heads/{made}", head):
            ask_git(root, "branch", "--quiet", "-D", "--", made)
    return cleared


def _switched_away(main: Workspace, landed: LandedBranch, head: str) -> Checkout | None:
    """The worktree that was made for the card, if it has gone to another branch with nothing more in it."""
    checkout = worktree_named(main.checkout, WorktreeId.parse(landed.worktree).name)
    if checkout is None or not checkout.worktree or checkout.worktree != landed.made.replace("/", "-"):
        return None
    has_more = branches.answer_of(
        checkout.root, "rev-list", "-1", "HEAD", f"^{head}", f"^refs/heads/{landed.target}", "--"
    )
    return None if has_more else checkout


def _is_long_lived(root: str, key: str, branch: str) -> bool:
    """A card may have been started on a branch that others use too, such as `develop`."""
    if branches.card_named_by(branch, key.rpartition("-")[0]):
        return False
    return branch == branches.default_branch(root) or bool(
        branches.commit_of(root, f"refs/remotes/origin/{branch}")
    )


def _kept(branch: str, why: str) -> Refusal:
    return Refusal("WORKTREE_KEPT", f"The branch {branch} was kept, with any worktree that it has: {why}.")


def _refuse_if_in_use(main: Workspace, checkout: Checkout, branch: str) -> None:
    for claim in main.at(checkout.root).tracker.run(cards_in_progress, machine=main.machine.id()):
        if claim["worktree"] == str(WorktreeId(main.clone.id, checkout.worktree)):
            raise _kept(branch, f"{claim['key']} is in progress there")


def _remove(main: Workspace, checkout: Checkout, branch: str) -> KeptFiles | None:
    machine, folder = main.machine, checkout.root
    code = Snapshot(folder, known_outputs(main))
    if code.uncommitted():
        raise _kept(branch, "its worktree has uncommitted files")
    if _has_own_commits(code):
        raise _kept(branch, "a repository inside its worktree has commits that are nowhere else")
    kept = keep_ignored_files(main, code)
    for path in code.left_out.values():  # the checks' outputs
        with suppress(OSError):
            os.unlink(os.path.join(folder, path))
    # Git refuses if a file has just been edited. It needs force for any submodule, even a clean one.
    remove = (
        "-c",
        "status.showUntrackedFiles=normal",
        "worktree",
        "remove",
        *(["--force"] if code.nested else []),
    )
    run_git(main.checkout.root, *remove, "--", folder, seconds=branches.SLOW_GIT_SECONDS)
    with suppress(OSError):
        if os.path.dirname(folder).endswith(".worktrees"):
            os.rmdir(os.path.dirname(folder))
    if f"{os.path.realpath(machine.folder)}/".startswith(f"{folder}/"):
        machine.folder = main.checkout.root  # this process was started there, and goes on
    return kept


def _has_own_commits(code: Snapshot) -> bool:
    unshared = ("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    return any(
        branches.answer_of(inner.root, *unshared) or _has_own_commits(inner) for inner in code.nested.values()
    )
