"""Clearing away a worktree and a branch whose content has landed. Whatever has more than that stays."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from board_mcp.board.claims.my_work import cards_in_progress
from board_mcp.board.code.landing_steps import CardToLand
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.audit import audit
from board_mcp.workspace.checkout.changes import changes_between
from board_mcp.workspace.checkout.git import ask_git, run_git
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import Checkout, deleted_worktrees
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.git import branches
from board_mcp.workspace.landing.checkout import LANDED_HEADS
from board_mcp.workspace.landing.settings import route_of
from board_mcp.workspace.landing.target import checkout_of
from board_mcp.workspace.workspace import Workspace


def keep_heads(main: Workspace, heads: Mapping[str, str]) -> None:
    """By card. They stay reachable when their branches are gone."""
    lines = "".join(f"update {LANDED_HEADS}/{key}/{head[:12]} {head}\n" for key, head in heads.items())
    run_git(main.checkout.root, "update-ref", "--stdin", feed=lines.encode())


def prune(main: Workspace, card: CardToLand) -> str:
    """`clear_away` for a card that has landed in any way, once it is certain that its branch has nothing more."""
    root, branch = main.checkout.root, card["branch"]
    tip, target = branches.commit_of(root, f"refs/heads/{branch}"), route_of(main, card)["target"]
    if card["state"] != "landed":
        raise _kept(branch, f"{card['key']} has not landed")
    if not tip or not card["hasOwnBranch"]:
        return ""
    if tip != card["head"] and not branches.is_ancestor(root, tip, branches.newest_commit_on(root, target)):
        since = changes_between(root, card["code"], {"fingerprint": "", "commit": tip, "differences": {}})
        if tip != card["code"]["commit"] and (since is None or since.keys() - card["dirty"].keys()):
            raise _kept(branch, "it has commits that have not landed")
    audit(main.machine.settings.home, "git_prune", card=card["key"], branch=branch, commit=tip)
    keep_heads(main, {card["key"]: tip})
    return clear_away(main, card["key"], branch, tip, tip, target)


def clear_away(main: Workspace, key: str, branch: str, tip: str, head: str, target: str) -> str:
    """Remove a branch whose `tip` is still `head`, which has landed and is kept, with its worktree.

    Returns the folder that was removed, if any. Refuses with WORKTREE_KEPT where there is more than has landed.
    """
    root = main.checkout.root
    if not tip or branch == target or _is_long_lived(root, key, branch):
        return ""
    if tip != head and not branches.is_ancestor(root, tip, head):
        raise _kept(branch, "it has commits that have not landed")
    checkout = checkout_of(main.checkout, branch)
    if checkout:
        _refuse_if_in_use(main, checkout, branch)
    # git reads every worktree's files while it adds or removes one, and fails on those that are half there.
    with branches.exclusively(main, "branch"):
        if checkout and checkout.worktree:
            _remove(main, checkout, branch)
        elif checkout and ask_git(root, "switch", "--quiet", "--no-guess", target) is None:
            raise _kept(branch, f"the main checkout is on it, and could not be switched to {target}")
        for folder in () if checkout else deleted_worktrees(main.checkout, branch):
            ask_git(root, "worktree", "remove", "--", folder)
        run_git(root, "update-ref", "-d", f"refs/heads/{branch}", tip)
    return checkout.root if checkout and checkout.worktree else ""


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
    for held in main.at(checkout.root).tracker.run(cards_in_progress, machine=main.machine.id()):
        if held["worktree"] == f"{main.clone.id}/{checkout.worktree}":
            raise _kept(branch, f"{held['key']} is in progress there")


def _remove(main: Workspace, checkout: Checkout, branch: str) -> None:
    """Git itself refuses if a file is uncommitted."""
    machine, folder = main.machine, checkout.root
    remove = ("-c", "status.showUntrackedFiles=normal", "worktree", "remove")
    try:
        run_git(main.checkout.root, *remove, "--", folder, seconds=branches.SLOW_GIT_SECONDS)
    except Refusal:
        code = Snapshot(folder, profiles.known_outputs(main))
        if code.uncommitted():
            raise _kept(branch, "its worktree has uncommitted files") from None
        if _has_own_commits(code):
            raise _kept(
                branch, "a repository inside its worktree has commits that are nowhere else"
            ) from None
        for path in code.left_out.values():  # the checks' outputs
            with suppress(OSError):
                os.unlink(os.path.join(folder, path))
        # Git asks for this with any submodule, even one that is as clean as these have been found.
        with_submodules = ("--force",) if code.nested else ()
        run_git(
            main.checkout.root, *remove, *with_submodules, "--", folder, seconds=branches.SLOW_GIT_SECONDS
        )
    with suppress(OSError):
        if os.path.dirname(folder).endswith(".worktrees"):
            os.rmdir(os.path.dirname(folder))
    if f"{os.path.realpath(machine.folder)}/".startswith(f"{folder}/"):
        machine.folder = main.checkout.root  # this process was started there, and goes on


def _has_own_commits(code: Snapshot) -> bool:
    unshared = ("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    return any(
        branches.answer_of(inner.root, *unshared) or _has_own_commits(inner) for inner in code.nested.values()
    )
