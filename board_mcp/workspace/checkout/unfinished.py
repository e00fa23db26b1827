"""Half-done git work, in which the files are not the code that anyone means to keep."""

from __future__ import annotations

import os
import re

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import find_checkout, read_bytes

# What git keeps while an operation is under way: the operation, and the command that goes on with it
_UNDER_WAY = {
    "rebase-apply/applying": ("git am", "git am --continue"),
    "rebase-apply": ("rebase", "git rebase --continue"),
    "rebase-merge": ("rebase", "git rebase --continue"),
    "CHERRY_PICK_HEAD": ("cherry-pick", "git cherry-pick --continue"),
    "REVERT_HEAD": ("revert", "git revert --continue"),
    "sequencer": ("series of cherry-picks or reverts", "git cherry-pick --continue"),
    "BISECT_START": ("bisect", "git bisect reset"),
    "MERGE_HEAD": ("merge", "git commit"),
}
_MARKER = re.compile(rb"(?m)^(?:<{7,}|>{7,}) ")


def has_markers(root: str, path: bytes) -> bool:
    return bool(_MARKER.search(read_bytes(root, os.fsdecode(path))))


def refuse_if_unfinished(code: Snapshot, *, may_be_merging: bool = False) -> None:
    """A merge whose conflicts are resolved has its final content, so it may be checked before it is committed."""
    checkout = find_checkout(code.root)
    mark = next((name for name in _UNDER_WAY if os.path.exists(checkout.own_path(name))), None)
    if mark and not (mark == "MERGE_HEAD" and may_be_merging):
        operation, command = _UNDER_WAY[mark]
        message = f"A {operation} is under way in {code.root}. Finish it with git, then call again."
        raise Refusal("GIT_BUSY", message, command=command)
    # `git add` makes git forget a conflict, with its markers or without; the merge's message still lists it.
    listed = re.findall(rb"(?m)^#\t(.+)", checkout.own_file("MERGE_MSG")) if mark else []
    marked = [text_of(path) for path in sorted({*code.unmerged, *listed}) if has_markers(code.root, path)]
    if marked:
        message = "These files still have conflict markers. Resolve the conflicts, then call again."
        raise Refusal("CONFLICT_MARKERS", message, paths=marked[:30])
    for inner in code.nested.values():
        refuse_if_unfinished(inner, may_be_merging=may_be_merging)
