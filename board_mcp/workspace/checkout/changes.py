"""What differs between the code at two moments, and whether one worktree has another's work."""

from __future__ import annotations

from collections.abc import Collection

from board_mcp.board.code.content import Changes, Code, Trace
from board_mcp.workspace.checkout.git import ask_git, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot, entry_of

_FILES_TRACED = 20


def changes_since(before: Code, now: Snapshot, outputs: Collection[str] = ()) -> Changes | None:
    """None when that cannot be told: the earlier commit is gone, or there were too many differences to keep."""
    changes = changes_between(now.root, before, now.code())
    if changes is None:
        return None
    return {
        name: [old, new]
        for name, (old, new) in changes.items()
        if name not in now.left_out and (new or name not in outputs)
    }


def changes_between(root: str, before: Code, after: Code) -> Changes | None:
    if before["fingerprint"] == after["fingerprint"]:
        return {}
    committed = between_commits(root, before["commit"], after["commit"])
    if committed is None or before["differences"] is None or after["differences"] is None:
        return None
    changes: Changes = {}
    for name in sorted({*committed, *before["differences"], *after["differences"]}):
        earlier, later = before["differences"].get(name), after["differences"].get(name)
        in_commits = committed.get(name) or (earlier or later or [])[:1] * 2
        old, new = earlier[1] if earlier else in_commits[0], later[1] if later else in_commits[1]
        if old != new:
            changes[name] = [old, new]
    return changes


def between_commits(root: str, first: str, second: str) -> Changes | None:
    if first == second:
        return {}
    nothing = (
        ""
        if first and second
        else run_git(root, "hash-object", "-t", "tree", "--stdin", feed=b"").decode().strip()
    )
    report = ask_git(
        root, "diff-tree", "-r", "-z", "--no-renames", "--end-of-options", first or nothing, second or nothing
    )
    if report is None:
        return None
    return {text_of(path): [old.decode(), new.decode()] for path, (old, new) in entries_in(report).items()}


def entries_in(report: bytes) -> dict[bytes, tuple[bytes, bytes]]:
    """Each file's entry before and after, from `git diff-tree -r -z --no-renames`."""
    records, entries = report.split(b"\0"), {}
    for description, path in zip(records[0::2], records[1::2]):
        old_mode, new_mode, old_blob, new_blob, _ = description[1:].split(b" ")
        entries[path] = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob)
    return entries


def dirt_of(code: Code | None) -> dict[str, str]:
    """The entry of each file that was uncommitted in that code, in nested repositories too."""
    if code is None:
        return {}
    dirt = {name: entries[1] for name, entries in (code["differences"] or {}).items()}
    for folder, inner in code.get("nested", {}).items():
        dirt.update((f"{folder}/{name}", entry) for name, entry in dirt_of(inner).items())
    return dirt


def trace_of(changes: Changes, now: Snapshot, worktree_id: str) -> Trace:
    """What a completion keeps, so that `has_work` can look for it elsewhere."""
    uncommitted = now.code()["differences"]
    is_committed = uncommitted is not None and not uncommitted.keys() & changes.keys()
    files = dict(list(changes.items())[:_FILES_TRACED])
    return {"worktree": worktree_id, "commit": now.commit if is_committed else "", "files": files}
