"""Making one planned commit, from an index of its own.

So it holds nothing else that is staged, and a hook that refuses leaves the user's index as it was.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.checkout.branches import SLOW_GIT_SECONDS, commit_of, current_branch, git_folder
from board_mcp.workspace.checkout.changes import entries_in
from board_mcp.workspace.checkout.git import git_environment, index_lines, output_of, run_git, text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, entry_of
from board_mcp.workspace.git.selection import Step

LOCK_WAIT_SECONDS = 5  # editors run `git status`, which locks the index for a moment

# Puts what HEAD changed since $1 into the user's index, removals first. Left behind, that index would undo the commit.
_CATCH_UP = r"""git -c core.quotePath=true diff-tree -r --no-renames --no-commit-id "$1" HEAD |
sed 's/^:[0-7]* \([0-7]*\) [0-9a-f]* \([0-9a-f]*\) ./\1 \2/' | LC_ALL=C sort | git update-index --index-info"""
# One child does both, since it goes on even if this process is killed.
_COMMIT = f'GIT_INDEX_FILE="$2" git commit --quiet --file="$2.message" || exit\n{_CATCH_UP} && echo caught up\nexit 0'


def make_commit(step: Step, message: str) -> tuple[str, list[str]]:
    """The new commit, and the files in which it differs from the plan."""
    root, parent = step.code.root, step.code.commit
    planned = {path: after for path, (_, after) in step.files.items()}
    for path in planned.keys() & step.code.nested.keys():
        planned[path] = entry_of(GITLINK, commit_of(step.code.nested[path].root, "HEAD").encode())
    users_index = os.path.join(git_folder(root), "index")
    wait_for_lock(users_index, "Nothing was committed.")
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        if parent:
            with suppress(FileNotFoundError):  # the copy saves git from reading every file again
                shutil.copy2(users_index, index)
            run_git(root, "read-tree", "--reset", "-i", parent, index=index)
        set_entries(root, planned, parent, index)
        present = b"".join(path + b"\0" for path, entry in planned.items() if entry and entry[:6] != GITLINK)
        run_git(root, "update-index", "-z", "--stdin", feed=present, index=index, seconds=SLOW_GIT_SECONDS)
        has_caught_up = _commit(step, message, index)
    with Call():  # the commit exists, so a cancel must not leave the user's index behind it
        sha = commit_of(root, "HEAD")
        committed = _entries_changed(root, parent, sha)
        if not has_caught_up:
            wait_for_lock(
                users_index, f"{sha} was committed; run `git reset` afterwards, to update the index."
            )
            _run_script(root, _CATCH_UP, parent)
    return sha, sorted({step.prefix + text_of(path) for path, _ in planned.items() ^ committed.items()})


def _commit(step: Step, message: str, index: str) -> bool:
    """Whether the user's index has caught up, too."""
    root, parent = step.code.root, step.code.commit
    # On top of another commit, this index would undo that commit's changes.
    if (commit_of(root, "HEAD"), current_branch(root)) != (parent, step.code.branch):
        raise Refusal("PLAN_CHANGED", "The branch has just moved, so nothing was committed. Plan again.")
    Path(f"{index}.message").write_bytes(message.encode())  # a pipe would be cut short by a kill
    try:
        return bool(_run_script(root, _COMMIT, parent, index))
    except Refusal as refusal:
        with Call():  # what was stopped may have been a post-commit hook
            if refusal.code == "GIT_FAILED" or commit_of(root, "HEAD") == parent:
                raise
    return False


def _run_script(root: str, script: str, parent: str, index: str = "") -> bytes:
    command = ["sh", "-c", script, "git", parent or "--root", index]
    with Child(command, cwd=root, env=git_environment(), seconds=SLOW_GIT_SECONDS) as shell:
        return output_of(shell)


def _entries_changed(root: str, parent: str, sha: str) -> dict[bytes, bytes]:
    report = run_git(root, "diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", parent or "--root", sha)
    return {path: after for path, (_, after) in entries_in(report).items()}


def set_entries(root: str, entries: Mapping[bytes, bytes], any_id: str, index: str) -> None:
    run_git(root, "update-index", "-z", "--index-info", feed=index_lines(entries, any_id), index=index)


def wait_for_lock(index: str, consequence: str) -> None:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while os.path.exists(f"{index}.lock"):
        if time.monotonic() >= deadline:
            raise Refusal("GIT_BUSY", f"Another git holds {index}.lock, or died and left it. {consequence}")
        time.sleep(0.02)
