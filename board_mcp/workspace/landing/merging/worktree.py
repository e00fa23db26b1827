"""Bringing the target into a card's worktree. Git does nothing where it would overwrite an edit, and nor does this."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.history import entries_at
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.checkout.git import path_of, run_git, text_of
from board_mcp.workspace.checkout.unfinished import has_markers
from board_mcp.workspace.checkout.worktrees import Checkout
from board_mcp.workspace.landing.merging.three_way import Conflict, Sides, begin_merge_commit, merge


def begin_taking_in(checkout: Checkout, sides: Sides, target: str) -> Conflict | None:
    """Leaves a merge under way, which the next commit concludes. With no MERGE_HEAD afterwards, nothing was done."""
    root = checkout.root
    if checkout.own_file("MERGE_HEAD"):
        unmerged = text_of(run_git(root, "diff", "--name-only", "-z", "--diff-filter=U")).split("\0")[:-1]
        return Conflict(unmerged, {}) if unmerged else None
    if _would_overwrite_an_ignored_file(root, sides):
        return None
    with suppress(Refusal):
        conflict = merge(root, sides, sides.target)
        listed = b"".join(b"#\t%s\n" % path_of(name) for name in (conflict.files if conflict else ()))
        Path(checkout.own_path("MERGE_MSG")).write_bytes(b"Merge %s\n\n%s" % (target.encode(), listed))
        begin_merge_commit(checkout, sides.target)
        return conflict
    return None


def _would_overwrite_an_ignored_file(root: str, sides: Sides) -> bool:
    arriving = between_commits(root, sides.base, sides.target) or {}
    added = [name for name, (before, _) in arriving.items() if not before]
    untracked = set(added) - entries_at(root, "HEAD", added).keys()
    return any(os.path.lexists(os.path.join(root, name)) for name in untracked)


def conflict_text(root: str, conflict: Conflict | None, target: str) -> str:
    """Goes on from "The target is now merged into its worktree"."""
    if conflict is None:
        return ""
    by_lines = [name for name in conflict.files if name not in conflict.unmarked]
    marked = [name for name in by_lines if has_markers(root, path_of(name))]
    text = f", with conflict markers in {', '.join(marked[:20])}" if marked else ""
    if others := [name for name in by_lines if name not in marked]:
        text += (
            f". No markers show the conflict in {', '.join(others[:20])} (binary, or deleted or moved on one side):"
            f" compare with {target}, or what is there now undoes its change"
        )
    return text + "".join(f". {name}: {advice}" for name, advice in conflict.unmarked.items())
