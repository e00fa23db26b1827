"""Whether the code of the cards that a card depends on is at hand, which lets it start before they have landed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from board_mcp.board.code.content import Trace
from board_mcp.board.code.landing_steps import CardToLand, cards_to_land
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.git.branches import is_ancestor
from board_mcp.workspace.landing.recognition.history import History
from board_mcp.workspace.workspace import Workspace

Answer = TypeVar("Answer")


def has_work(workspace: Workspace, now: Snapshot, key: str, trace: Trace) -> bool | None:
    """Whether a finished card's change is in this code, committed or not. None where that cannot be told."""
    if all(now.entry(name) == after for name, (_, after) in trace["files"].items()):
        return True
    return is_in_worktree(workspace, now, workspace.tracker.run(cards_to_land, cards=[key])[0])


def is_in_worktree(workspace: Workspace, now: Snapshot, card: CardToLand) -> bool | None:
    differing = {name: pair for name, pair in card["files"].items() if now.entry(name) != pair[1]}
    commits = card["head"], (card["landing"] or {}).get("commit") or ""
    if not differing or any(commit.isalnum() and is_ancestor(now.root, commit, "HEAD") for commit in commits):
        return True
    history = History(workspace, "HEAD", card["code"]["commit"], differing)
    lacking = [
        name for name, pair in differing.items() if not history.has(name, pair[0], pair[1], now.entry(name))
    ]
    # A new file that is gone may have been a scratch file, which a later card has cleared away.
    undone = [name for name in lacking if now.entry(name) == differing[name][0]]
    is_here = (card["worktree"], card["branch"]) == (workspace.worktree_id, now.branch)
    is_tidied = is_here and len(undone) < len(card["files"]) and not any(map(now.entry, undone))
    if undone and not is_tidied:
        return False
    if not lacking or is_here:
        return True  # in the second case it was written here, and has been edited since
    return False if any(history.can_compare(*differing[name]) for name in lacking) else None


def is_in_commit(workspace: Workspace, commit: str, card: CardToLand) -> bool:
    history = History(workspace, commit, card["code"]["commit"], card["files"])
    return bool(history.arrival_of(card["files"], card["head"]))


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
