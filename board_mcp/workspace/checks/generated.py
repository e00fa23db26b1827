"""Tells the files that a check writes from source that was written while it ran.

A file that appears during a run may be either, so it is source and the run is repeated. It is the checks'
output once a later run has rewritten it too. If a whole run leaves it alone, it is source for good.
"""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot

_SOURCE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|cs|rb|php|swift|c|cc|cpp|h|sh)$")
# An installer or a formatter may write these again in every run, and they still belong in the commit.
_NEVER_OUTPUT = re.compile(
    r"(?:\.lockb?|-lock\.(?:json|yaml)|go\.(?:work\.)?sum|\.snap)$"
    r"|(?:^|/)test_[^/]*\.py$|[._](?:test|spec)\.(?:py|go|rb|[cm]?[jt]sx?)$"
)
_JUST_NOW_SECONDS = 5


def appeared(before: Snapshot, after: Snapshot) -> set[str]:
    """A file that was tracked before, and is not now, has not appeared."""
    return {name for name in after.untracked - before.untracked if not before.entry(name)}


def written_since(root: str, names: Iterable[str], began_ns: int) -> list[str]:
    written, now_ns = [], time.time_ns()
    for name in names:
        with suppress(OSError):
            status = os.lstat(f"{root}/{name}")
            if began_ns <= status.st_mtime_ns <= now_ns and not stat.S_ISDIR(status.st_mode):
                written.append(name)
    return written


def times_of(root: str, names: Iterable[str]) -> dict[str, int]:
    return {name: os.lstat(path).st_mtime_ns for name in names if os.path.lexists(path := f"{root}/{name}")}


def rewritten_outputs(times_before: dict[str, int], before: Snapshot, after: Snapshot) -> set[str]:
    """Of the files that appeared in an earlier run, those that this one has written again."""
    times_after = times_of(after.root, times_before.keys() & after.untracked)
    return {
        name
        for name, changed_at in times_after.items()
        if changed_at != times_before[name]
        and not _NEVER_OUTPUT.search(name)
        # Code that differs from run to run is being edited or formatted, not generated.
        and (before.entry(name) == after.entry(name) or not _SOURCE.search(name))
    }


def refuse_if_redirected(code: Snapshot, changed: Collection[str]) -> None:
    """The shell makes the file of `> check.log` before the runner starts, and `| tee` about as early."""
    streams = [os.fstat(descriptor) for descriptor in (1, 2)]
    is_piped = stat.S_ISFIFO(streams[0].st_mode)
    for path in code.uncommitted():
        name = text_of(path)
        with suppress(OSError):
            status = os.lstat(os.path.join(os.fsencode(code.root), path))
            is_fresh_log = (
                list(changed) == [name]
                and name.endswith((".log", ".out", ".txt"))
                and status.st_size == 0
                and time.time() - status.st_mtime < _JUST_NOW_SECONDS
            )
            if any(os.path.samestat(status, stream) for stream in streams) or (is_piped and is_fresh_log):
                raise Refusal(
                    "OUTPUT_IN_REPOSITORY",
                    f"This line's output goes to {name}, which changes the code while it is checked, so nothing was"
                    " run. Delete that file, and run the line as it was given, or redirect it outside the repository.",
                    paths=[name],
                )
