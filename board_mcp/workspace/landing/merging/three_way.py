"""Merging a card with the target, in the landing checkout or in the card's worktree.

Git merges by lines. Changelogs and lock files that both sides changed are then made anew, since that is wrong for them.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.history import entries_at
from board_mcp.workspace.change.objects import merge_texts
from board_mcp.workspace.checkout.branches import SLOW_GIT_SECONDS
from board_mcp.workspace.checkout.changes import between_commits, blob_of, is_file
from board_mcp.workspace.checkout.git import path_of, run_git, start_git, text_of
from board_mcp.workspace.checkout.worktrees import Checkout
from board_mcp.workspace.checks.lock_files import is_lock_file, manifests_among, update_lock_file
from board_mcp.workspace.landing.merging.changelogs import SectionReleased, is_changelog, merge_changelog
from board_mcp.workspace.plans.ticks import merge_plans

# What the user has set for merges of their own must not decide ours.
PLAIN_MERGE = (
    "-c",
    "rerere.enabled=false",
    "-c",
    "merge.autoStash=false",
    "-c",
    "merge.verifySignatures=false",
)


class Conflict(NamedTuple):
    files: list[str]
    unmarked: dict[str, str]  # those whose conflict is not one of lines, each with what its agent is to do


class Sides(NamedTuple):
    base: str
    target: str
    card: str


def begin_merge_commit(checkout: Checkout, other: str) -> None:
    """The checkout's next commit gets `other` as its second parent."""
    Path(checkout.own_path("MERGE_MODE")).write_text("no-ff")
    Path(checkout.own_path("MERGE_HEAD")).write_text(f"{other}\n")


def merge(root: str, sides: Sides, other: str) -> Conflict | None:
    """`other` is the side that the checkout is not at. From the card's own base, where `git merge` would choose one."""
    by_lines = merge_by_lines(root, "merge-recursive", sides.base, "--", "HEAD", other)
    by_lines = by_lines and _without_plans(root, sides, by_lines)
    of_card = between_commits(root, sides.base, sides.card) or {}
    if not any(is_changelog(name) or is_lock_file(name) for name in of_card):
        return by_lines
    of_target = between_commits(root, sides.base, sides.target) or {}
    files, unmarked = dict.fromkeys(by_lines.files if by_lines else ()), {}
    both = [name for name in of_card if name in of_target and _differ(of_card[name], of_target[name])]
    for name in sorted(both, key=is_lock_file):
        advice = None
        if is_changelog(name):
            advice = _merge_changelog(root, name, of_card[name], of_target[name][1], is_marked=name in files)
        elif is_lock_file(name):
            advice = _make_lock_file(root, name, of_card, of_target[name][1], list(files))
        if advice == "":
            run_git(root, "--literal-pathspecs", "add", "--", os.fsdecode(path_of(name)))
            files.pop(name, None)
        elif advice:
            files[name], unmarked[name] = None, advice
    return Conflict(list(files), unmarked) if files else None


def merge_by_lines(root: str, *arguments: str) -> Conflict | None:
    with start_git(root, *PLAIN_MERGE, *arguments, seconds=SLOW_GIT_SECONDS) as git:
        merged = git.finish()
    if not merged.status:
        return None
    files = text_of(run_git(root, "diff", "--name-only", "-z", "--diff-filter=U")).split("\0")[:-1]
    if not files:
        raise Refusal("MERGE_REFUSED", f"git could not merge it: {text_of(merged.errors).strip()[-1500:]}")
    return Conflict(files, {})


def _without_plans(root: str, sides: Sides, conflict: Conflict) -> Conflict | None:
    """Ticks on neighbouring lines conflict for git."""
    left = [name for name in conflict.files if not _merge_plan(root, sides, name)]
    return Conflict(left, {}) if left else None


def _merge_plan(root: str, sides: Sides, name: str) -> bool:
    if not name.lower().endswith((".md", ".markdown", "prd.json")):
        return False
    entries = [entries_at(root, commit, [name]).get(name, "") for commit in sides]
    if not all(entry.startswith("100") for entry in entries):
        return False
    base, target, card = (_content(root, name, entry) for entry in entries)
    merged = merge_plans(base, target, card, merge_texts)
    if merged is not None:
        _write(root, name, merged)
        run_git(root, "--literal-pathspecs", "add", "--", os.fsdecode(path_of(name)))
    return merged is not None


def _differ(one: list[str], other: list[str]) -> bool:
    return one[1] != other[1] and all(entry.startswith("100") for entry in (one[1], other[1]))


def _content(root: str, name: str, entry: str) -> bytes:
    """As a checkout has it, with its line ends."""
    if not is_file(entry):
        return b""
    return run_git(root, "cat-file", "--filters", f"--path={os.fsdecode(path_of(name))}", blob_of(entry))


def _write(root: str, name: str, content: bytes) -> None:
    Path(root, os.fsdecode(path_of(name))).write_bytes(content)


def _merge_changelog(root: str, name: str, card: list[str], target: str, *, is_marked: bool) -> str | None:
    """Empty once it is merged; what its agent has to decide; or None, where git's result stands."""
    try:
        merged = merge_changelog(*(_content(root, name, entry) for entry in (card[0], target, card[1])))
    except SectionReleased:
        if is_marked:
            return None
        return "a section that one side adds to has been released by the other. Put each new entry where it now belongs"
    if merged is None:
        return None
    _write(root, name, merged)
    return ""


def _make_lock_file(root: str, name: str, of_card: Changes, target: str, conflicts: list[str]) -> str:
    """Empty once it is made; otherwise it is left as the target has it, and this says what to do."""
    of_target = _content(root, name, target)
    _write(root, name, of_target)
    if not manifests_among(name, of_card):
        return "it is now the target's. Make this card's change to it again, with the package manager"
    if manifests_among(name, conflicts):
        return "it is now the target's. Once the manifest is settled, set_up_worktree brings it up to date"
    try:
        update_lock_file(root, name)
    except Refusal as refusal:
        _write(root, name, of_target)
        return f"it is now the target's, since {refusal.message} {refusal.details['log'][-500:].strip()}"
    tidied = [
        os.fsdecode(path_of(manifest)) for manifest in manifests_among(name, of_card) if of_card[manifest][1]
    ]
    if tidied:  # go tidies its manifest too
        run_git(root, "--literal-pathspecs", "add", "--", *tidied)
    return ""
