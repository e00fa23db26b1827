"""A repository has one stash for all its worktrees, so an agent's `git stash pop` may take a person's entry."""

from __future__ import annotations

import os

from board_mcp.workspace.change.change import Change, brings_in
from board_mcp.workspace.checkout.branches import answer_of, commit_of
from board_mcp.workspace.checkout.git import run_git
from board_mcp.workspace.checkout.worktrees import Checkout, find_checkout

_MOST_ENTRIES = 20


def stash_entries(checkout: Checkout) -> list[str]:
    """Newest first."""
    common_dir = checkout.common_dir or ""
    if not any(os.path.exists(os.path.join(common_dir, name)) for name in ("logs/refs/stash", "reftable")):
        return []
    listing = answer_of(checkout.root, "rev-list", "--walk-reflogs", f"-{_MOST_ENTRIES}", "refs/stash", "--")
    return listing.split()


def give_back_stashes(change: Change) -> list[str]:
    """Put back the earlier entries whose edits are in a change. Returns their messages."""
    root, messages = change.objects.root, []
    for entry in reversed(change.work["stashes"]):
        if not _has_edits_of(change, entry):
            continue
        message = answer_of(root, "log", "--no-show-signature", "-1", "--format=%s", entry, "--")
        messages.append(message)
        if entry not in stash_entries(find_checkout(root)):
            run_git(root, "stash", "store", "--quiet", f"--message={message}", entry)
    return messages


def _has_edits_of(change: Change, entry: str) -> bool:
    objects = change.objects
    if not entry.isalnum():
        return False
    stashed = objects.between(f"{entry}^", entry) or {}
    if commit_of(objects.root, f"{entry}^3"):  # it has untracked files too
        stashed.update(objects.between(objects.commit_with("", {}), f"{entry}^3") or {})
    shared = stashed.keys() & change.files.keys()
    return any(brings_in(change, name, stashed[name], objects) for name in shared)
