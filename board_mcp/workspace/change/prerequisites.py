"""Whether the code of the cards that a card depends on is at hand, which lets it start before they have landed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from board_mcp.board.code.landing_steps import CardToLand, cards_to_land
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.change import Change, Containment
from board_mcp.workspace.change.history import commit_with_change
from board_mcp.workspace.checkout.branches import commit_of, is_ancestor
from board_mcp.workspace.checkout.changes import is_file
from board_mcp.workspace.checkout.git import path_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.workspace import Workspace

Answer = TypeVar("Answer")


def is_in_worktree(workspace: Workspace, code: Snapshot, card: CardToLand) -> bool | None:
    """Whether a done card's change is in this code, committed or not. None where that cannot be told."""
    landing = card["landing"] or {}
    if landing.get("state") == "reverted":
        return False
    commits = [commit for commit in (landing.get("commit"), card["head"]) if commit]
    if any(is_ancestor(code.root, commit, "HEAD") for commit in commits):
        return True
    change = Change(workspace, card["work"]) if card["work"] else None
    if change is None or not change.is_here:
        return False if any(commit_of(code.root, commit) for commit in commits) else None
    presences = {name: _presence_on_disk(change, code, name) for name in change.files}
    if set(presences.values()) <= {"has"}:
        return True
    if (card["worktree"], card["branch"]) == (workspace.worktree_id, code.branch):
        # It was written here, so its lines may have been edited, and its scratch files cleared away.
        lacking = [name for name, presence in presences.items() if presence == "lacks"]
        return len(lacking) < len(presences) and not any(map(code.entry, lacking))
    return bool(code.commit and commit_with_change(change, code.commit))


def _presence_on_disk(change: Change, code: Snapshot, name: str) -> Containment:
    entry = code.entry_in_git(name)
    is_only_on_disk = is_file(entry) and path_of(name) in code.uncommitted()
    return change.presence_in(name, entry, read_bytes(code.root, name) if is_only_on_disk else None)


def is_in_commit(workspace: Workspace, commit: str, card: CardToLand) -> bool:
    work = card["work"]
    return bool(work and commit_with_change(Change(workspace, work), commit, card["head"]))


def with_code_at_hand(
    workspace: Workspace, claim: Callable[[list[str]], Answer], has_code: Callable[[CardToLand], object]
) -> tuple[Answer, list[str]]:
    """Make a named claim; if it waits only for landings, and `has_code` of each, make it again and say so."""
    try:
        return claim([]), []
    except Refusal as refusal:
        keys = refusal.details.get("unlanded")
        if not keys or not all(map(has_code, workspace.tracker.run(cards_to_land, cards=keys))):
            raise
    return claim(keys), keys
