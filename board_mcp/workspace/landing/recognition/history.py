"""Whether a card's change is in a line of history, however it got there.

Ancestry shows a merge. A squash, a rebase, or a commit of work that was uncommitted shows as the same patch: in
each of the card's files, the same lines added and removed, wherever they stand and however they are indented.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from board_mcp.board.code.content import Changes
from board_mcp.workspace.change.contents import Contents
from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, entry_of
from board_mcp.workspace.git.branches import answer_of, is_ancestor
from board_mcp.workspace.workspace import Workspace

_MOST_COMMITS = 2000
_MOST_PATHS = 200  # on a command line
_MOST_VERSIONS = 50  # of one file, whose lines are compared

Lines = Counter[bytes]


class Version(NamedTuple):
    """One commit's change to one file."""

    order: int
    commit: str
    old: str
    new: str


class Logged(NamedTuple):
    commit: str
    files: Changes


def log_of(root: str, *arguments: str) -> list[Logged] | None:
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
    commits: list[Logged] = []
    records = iter(report.split(b"\0"))
    for record in (record.strip() for record in records):
        if record.startswith(b":"):
            old_mode, new_mode, old_blob, new_blob, _ = record[1:].split(b" ")
            entries = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob)
            commits[-1].files[text_of(next(records))] = [entry.decode() for entry in entries]
        elif record:
            commits.append(Logged(record.decode(), {}))
    return commits


class History:
    """What came into `tip` after `base`, in the named files. Several cards of one base can share it."""

    def __init__(self, workspace: Workspace, tip: str, base: str, names: Iterable[str]) -> None:
        self._root, self._tip = workspace.checkout.root, tip
        self._contents = Contents(workspace)
        self._versions: dict[str, list[Version]] = {}
        self._lines: dict[str, Lines | None] = {}
        paths = sorted(set(names))
        limit = paths if len(paths) <= _MOST_PATHS else []
        span = [tip, f"^{base}"] if base.isalnum() else [tip]
        log = log_of(self._root, f"--max-count={_MOST_COMMITS}", "--first-parent", "-m", *span, "--", *limit)
        for order, (commit, files) in enumerate(log or ()):
            for name, (old, new) in files.items():
                self._versions.setdefault(name, []).append(Version(order, commit, old, new))

    def arrival_of(self, files: Changes, head: str = "") -> str:
        """The commit by which all of the change had arrived; empty if it has not."""
        if head.isalnum() and is_ancestor(self._root, head, self._tip):
            return self._bringer_of(head)
        found: list[Version] = []
        unmatched = [name for name in files if name not in self._versions]
        if not files or not self._are_at_tip({name: files[name][1] for name in unmatched}):
            return ""
        for name in files.keys() - unmatched:
            version = self._first_with(self._versions[name], *files[name])
            if version is None:
                return ""
            found.append(version)
        return max(found).commit if found else self._tip

    def last_to_touch(self, files: Changes) -> str:
        """For the branch that the files were edited on: they were committed, if perhaps after more edits."""
        untouched = {name: after for name, (_, after) in files.items() if name not in self._versions}
        touches = [self._versions[name][0] for name in files.keys() - untouched.keys()]
        return max(touches).commit if touches and self._are_at_tip(untouched) else ""

    def has(self, name: str, before: str, after: str, entry: str) -> bool:
        """Whether a file's change is in this history, or in `entry`, which stands on top of it."""
        versions = self._versions.get(name, [])
        on_top = Version(len(versions), "", versions[-1].new if versions else before, entry)
        return self._first_with([*versions, on_top], before, after) is not None

    def can_compare(self, before: str, after: str) -> bool:
        """Not if the card's content is only on another machine."""
        self._read({before, after})
        return self._patch(before, after) is not None

    def _bringer_of(self, head: str) -> str:
        """The head itself after a fast-forward, or else the merge."""
        line = answer_of(self._root, "rev-list", "--first-parent", "--parents", self._tip, f"^{head}")
        later = set(answer_of(self._root, "rev-list", "--ancestry-path", self._tip, f"^{head}").split())
        for commit, first_parent, *_ in ([*entry.split(), ""] for entry in reversed(line.splitlines())):
            if commit in later:
                return head if first_parent == head else commit
        return head

    def _are_at_tip(self, entries: dict[str, str]) -> bool:
        if not entries:
            return True
        names = list(entries)[:_MOST_PATHS]
        listing = ask_git(self._root, "--literal-pathspecs", "ls-tree", "-r", "-z", self._tip, "--", *names)
        found = {}
        for line in (listing or b"").split(b"\0")[:-1]:
            description, _, path = line.partition(b"\t")
            mode, _, blob = description.split(b" ")
            found[text_of(path)] = entry_of(mode, blob).decode()
        return all(found.get(name, "") == entries[name] for name in names)

    def _first_with(self, versions: list[Version], before: str, after: str) -> Version | None:
        for version in versions:
            # A submodule's entry is its fingerprint on the card, and a commit in history.
            if version.new == after or version.new[:6] == after[:6] == GITLINK.decode():
                return version
        versions = versions[:_MOST_VERSIONS]
        self._read({before, after, *(entry for version in versions for entry in (version.old, version.new))})
        wanted = self._patch(before, after)
        if not after or wanted is None or not any(wanted):
            return None
        for version in versions:
            for patch in (self._patch(version.old, version.new), self._patch(before, version.new)):
                has_its_lines = patch and not wanted[0] - patch[0] and not wanted[1] - patch[1]
                # The same lines may have been added elsewhere in the file, by another card.
                if (
                    has_its_lines
                    and self._contents.merged(version.new, before, after, favour="ours") == version.new
                ):
                    return version
        return None

    def _read(self, entries: set[str]) -> None:
        missing = entries - self._lines.keys()
        texts = self._contents.read(missing)
        for entry in missing:
            lines = (b"".join(line.split()) for line in texts.get(entry, b"").splitlines())
            self._lines[entry] = Counter(filter(None, lines)) if entry in texts else None

    def _patch(self, old: str, new: str) -> tuple[Lines, Lines] | None:
        """The lines added and the lines removed. None where a side cannot be read."""
        before, after = self._lines[old], self._lines[new]
        return None if before is None or after is None else (after - before, before - after)
