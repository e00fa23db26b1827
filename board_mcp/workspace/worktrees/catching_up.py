"""A resumed card starts from the target's tip, where its work merges with that cleanly. Otherwise nothing changes."""

from __future__ import annotations

import os
from pathlib import Path

from board_mcp.workspace.change.objects import merge_texts
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.changes import between_commits, blob_of
from board_mcp.workspace.checkout.git import ask_git, index_lines, path_of, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import Checkout, read_bytes
from board_mcp.workspace.checks.lock_files import is_lock_file

_PLAIN = ("-c", "merge.autoStash=false", "-c", "rerere.enabled=false", "-c", "merge.verifySignatures=false")


def catch_up(checkout: Checkout, target: str) -> None:
    root = checkout.root
    tip = branches.newest_commit_on(root, target)
    if not tip or checkout.own_file("MERGE_HEAD") or branches.is_ancestor(root, tip, "HEAD"):
        return
    code = Snapshot(root)
    if branches.is_ancestor(root, "HEAD", tip):
        _fast_forward(code, tip)
    elif not code.uncommitted():
        is_clean = (
            ask_git(root, *_PLAIN, "merge", "--no-ff", "--no-commit", "--no-overwrite-ignore", tip)
            is not None
        )
        if not is_clean:
            ask_git(root, "merge", "--abort")  # all was committed, so this loses nothing


def _fast_forward(code: Snapshot, tip: str) -> None:
    """Git keeps an edited file whose staged version is the one that arrives. So the edit is there at every moment."""
    root = code.root
    arriving = between_commits(root, code.commit, tip) or {}
    edited = arriving.keys() & set(map(text_of, code.uncommitted()))
    if any(
        not before and os.path.lexists(os.path.join(root, name)) for name, (before, _) in arriving.items()
    ):
        return
    merged = {name: _merged(code, name, *arriving[name]) for name in edited}
    if None in merged.values():
        return
    for name, text in merged.items():
        Path(root, os.fsdecode(path_of(name))).write_bytes(text or b"")
    if merged:
        staged = {path_of(name): arriving[name][1].encode() for name in merged}
        run_git(root, "update-index", "-z", "--index-info", feed=index_lines(staged, tip))
    ask_git(root, *_PLAIN, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", tip)


def _merged(code: Snapshot, name: str, before: str, after: str) -> bytes | None:
    if not all(entry.startswith("100") for entry in (before, after, code.entry(name))) or is_lock_file(name):
        return None
    path = os.fsdecode(path_of(name))
    old, new = (
        run_git(code.root, "cat-file", "--filters", f"--path={path}", blob_of(entry))
        for entry in (before, after)
    )
    return merge_texts(read_bytes(code.root, path), old, new)
