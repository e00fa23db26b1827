"""Whether a line of history has a card's change, however it got there.

Ancestry shows a merge. After a squash, a rebase, or a commit of work that was uncommitted, each of the card's files
has a version that the card's change adds nothing to.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.system import clock
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.branches import answer_of, commit_of, is_ancestor
from board_mcp.workspace.checkout.changes import log_of
from board_mcp.workspace.checkout.git import ask_git, path_of, run_git, text_of
from board_mcp.workspace.checkout.snapshot import entry_of

_REVERTS = "This reverts commit"
_MOST_COMMITS = 2000
_MOST_PATHS = 200  # on a command line
_MOST_VERSIONS = 50  # of one file, that are merged with the change


class Version(NamedTuple):
    """A file as one commit left it."""

    order: int
    commit: str
    entry: str


def commit_with_change(change: Change, tip: str, head: str = "", *, edits_count: bool = False) -> str:
    """The commit of `tip`'s history by which all of the change had arrived; empty if it has not.

    `head` is a commit that has the change. With `edits_count`, its lines may have been edited before they were
    committed, as on the branch that they were written on.
    """
    root, files = change.objects.root, change.files
    if head and is_ancestor(root, head, tip):
        return _bringer_of(root, head, tip)
    if not files:
        return ""
    versions = _versions(root, tip, change.work["head"], files)
    at_tip = entries_at(root, tip, files)
    if all(change.presence_in(name, at_tip.get(name, "")) == "lacks" for name in files):
        return ""  # if it was there, it has been undone
    accepted = ("has", "edited") if edits_count else ("has",)
    found = []
    for name, (_, after) in files.items():
        candidates = versions.get(name) or [Version(-1, tip, at_tip.get(name, ""))]
        exact = (version for version in candidates if version.entry == after)
        merged = (v for v in candidates[:_MOST_VERSIONS] if change.presence_in(name, v.entry) in accepted)
        first = next(chain(exact, merged), None)
        if first is None:
            return ""
        found.append(first)
    return max(found).commit


def _versions(root: str, tip: str, since: str, files: Changes) -> dict[str, list[Version]]:
    paths = sorted(files) if len(files) <= _MOST_PATHS else []
    span = [tip, f"^{since}"] if since.isalnum() else [tip]
    options = ("--ignore-missing", f"--max-count={_MOST_COMMITS}", "--first-parent", "-m")
    versions: dict[str, list[Version]] = {}
    for order, (commit, changed) in enumerate(log_of(root, *options, *span, "--", *paths) or ()):
        for name, (_, entry) in changed.items():
            versions.setdefault(name, []).append(Version(order, commit, entry))
    return versions


def entries_at(root: str, commit: str, names: Collection[str]) -> dict[str, str]:
    paths = [os.fsdecode(path_of(name)) for name in names] if len(names) <= _MOST_PATHS else []
    listing = ask_git(root, "--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *paths)
    found = {}
    for line in (listing or b"").split(b"\0")[:-1]:
        description, _, path = line.partition(b"\t")
        mode, _, blob = description.split(b" ")
        found[text_of(path)] = entry_of(mode, blob).decode()
    return found


def _bringer_of(root: str, head: str, tip: str) -> str:
    """The head itself after a fast-forward, or else the merge."""
    line = answer_of(root, "rev-list", "--first-parent", "--parents", tip, f"^{head}")
    later = set(answer_of(root, "rev-list", "--ancestry-path", tip, f"^{head}").split())
    for commit, first_parent, *_ in ([*entry.split(), ""] for entry in reversed(line.splitlines())):
        if commit in later:
            return head if first_parent == head else commit
    return head


def commits_outside(root: str, commits: Collection[str], tips: Sequence[str]) -> set[str]:
    """Those that this repository has, and that none of the tips leads to."""
    lines = [*filter(str.isalnum, commits), *(f"^{tip}" for tip in tips)]
    listing = run_git(root, "rev-list", "--ignore-missing", "--stdin", feed="\n".join([*lines, ""]).encode())
    return set(text_of(listing).split()).intersection(commits)


def reverted_commits(root: str, tips: Sequence[str], since: int) -> set[str]:
    """Those that `git revert` has undone since then, unless that was reverted in its turn."""
    options = ("--no-show-signature", "--topo-order", "-z", "--format=%H %B", f"--grep={_REVERTS}")
    start = f"--since=@{max(since - clock.DAY, 0) // clock.SECOND} +0000"  # clocks differ
    reverted: set[str] = set()
    for record in answer_of(root, "log", *options, start, *tips, "--").split("\0"):
        commit, _, message = record.partition(" ")
        if commit not in reverted:
            named = re.findall(rf"{_REVERTS} ([0-9a-f]{{7,}})", message)
            reverted.update(name if len(name) == len(commit) else commit_of(root, name) for name in named)
    return reverted
