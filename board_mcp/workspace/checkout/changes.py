"""What differs between the code at two moments."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from board_mcp.board.code.content import Changes, Code
from board_mcp.workspace.checkout.git import ask_git, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot, entry_of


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
    return changes_in(report)


def entries_in(report: bytes) -> dict[bytes, tuple[bytes, bytes]]:
    """Each file's entry before and after, from `git diff-tree -r -z --no-renames`."""
    records, entries = report.split(b"\0"), {}
    for description, path in zip(records[0::2], records[1::2]):
        old_mode, new_mode, old_blob, new_blob, _ = description[1:].split(b" ")
        entries[path] = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob)
    return entries


def uncommitted_in(code: Snapshot) -> Changes:
    """With the files of the repositories inside it."""
    found = {
        text_of(path): [committed.decode(), code.entry_in_git(text_of(path))]
        for path, (committed, _) in code.uncommitted().items()
    }
    for folder, inner in code.nested.items():
        found.update((f"{text_of(folder)}/{name}", pair) for name, pair in uncommitted_in(inner).items())
    return found


def is_file(entry: str) -> bool:
    return entry.startswith("100")


def blob_of(entry: str) -> str:
    return entry[7:]


def changes_in(report: bytes) -> Changes:
    return {text_of(path): [old.decode(), new.decode()] for path, (old, new) in entries_in(report).items()}


class LoggedCommit(NamedTuple):
    commit: str
    files: Changes


def log_of(root: str, *arguments: str) -> list[LoggedCommit] | None:
    """Oldest first, each with the files that it changed. None if git does not know a commit."""
    options = (
        "--no-show-signature",
        "--raw",
        "-z",
        "--no-abbrev",
        "--no-renames",
        "--format=%H",
        "--reverse",
    )
    report = ask_git(root, "--literal-pathspecs", "-c", "log.follow=false", "log", *options, *arguments)
    if report is None:
        return None
    commits: list[LoggedCommit] = []
    records = iter(report.split(b"\0"))
    for record in (record.strip() for record in records):
        if record.startswith(b":"):
            old_mode, new_mode, old_blob, new_blob, _ = record[1:].split(b" ")
            entries = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob)
            commits[-1].files[text_of(next(records))] = [entry.decode() for entry in entries]
        elif record:
            commits.append(LoggedCommit(record.decode(), {}))
    return commits
