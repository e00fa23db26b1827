"""What a merge, pull, rebase or change of branch brought into a worktree during a claim.

The commits alone do not tell: a pull that fast-forwards looks like the card's own commits. The worktree's reflog
says which commits were made there. Without one, those on the line of first parents count as the card's.
"""

from __future__ import annotations

import re
import zlib
from typing import NamedTuple

from board_mcp.board.code.content import Code
from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checkout.worktrees import Checkout

# Reflog messages of moves to a commit that existed already. Any other move made its commit.
_ONLY_MOVED = re.compile(
    rb"(checkout|reset|clone)\b|(?!commit).*: fast-forward( |$)"
    rb"|(rebase|pull).*?(: checkout | finished: |\((start|reset|finish|abort)\): )",
    re.IGNORECASE,
)

Parents = dict[str, list[str]]


class Arrival(NamedTuple):
    """All that differs between these two commits came from elsewhere."""

    old: str
    new: str


class _Moves(NamedTuple):
    made: set[str]
    has_switched: bool


def _mark_of(line: bytes) -> str:
    return f"{zlib.crc32(line):08x}"


def position_in(checkout: Checkout) -> Code:
    """What `arrivals` needs to know of a moment, besides its commit."""
    last_move = checkout.own_file("logs/HEAD").rstrip(b"\n").rpartition(b"\n")[2]
    merging = checkout.own_file("MERGE_HEAD").partition(b"\n")[0]
    return {"reflog": _mark_of(last_move), "merging": text_of(merging)}


def arrivals(root: str, worktree: Checkout | None, began: Code, ended: Code) -> list[Arrival]:
    """`worktree` is None where it is gone."""
    known, heads = _heads(began), _heads(ended)
    if set(heads) <= set(known):
        return []
    listing = ask_git(root, "rev-list", "--parents", "--topo-order", *heads, "--not", *known, "--")
    if listing is None:
        return []
    parents = {commit: rest for commit, *rest in map(str.split, text_of(listing).splitlines())}
    moves = _moves_since(worktree, began, ended) or _Moves(_first_parents(parents, ended["commit"]), False)

    on_own_work: set[str] = set()
    later_commits = []
    for commit, its_parents in reversed(parents.items()):
        if commit in moves.made or on_own_work.intersection(its_parents):
            on_own_work.add(commit)
            if commit not in moves.made and len(its_parents) == 1:
                later_commits.append(Arrival(its_parents[0], commit))
    built_on = {*heads, *(parent for commit in on_own_work for parent in parents[commit])}
    tips = sorted(built_on - on_own_work - set(known))
    if len(tips) > 1:
        tips = text_of(ask_git(root, "merge-base", "--independent", *tips) or b"").split()

    reached = {*heads, *(parent for its_parents in parents.values() for parent in its_parents)}
    has_left_its_branch = moves.has_switched and began["commit"] not in reached
    found: list[Arrival] = []
    for tip in tips:
        old = began["commit"] if has_left_its_branch and not found else fork_point(root, tip, *known)
        found.append(Arrival(old, tip))
        known.append(tip)
    return found + later_commits


def fork_point(root: str, tip: str, *known: str) -> str:
    """Empty where they have no history in common."""
    return text_of(ask_git(root, "merge-base", tip, *known) or b"").strip()


def _heads(code: Code) -> list[str]:
    # They come from the board, and go on a command line.
    return [commit for commit in (code["commit"], code.get("merging", "")) if commit.isalnum()]


def _moves_since(worktree: Checkout | None, began: Code, ended: Code) -> _Moves | None:
    lines = worktree.own_file("logs/HEAD").splitlines() if worktree else []
    if not lines:
        return None
    made: set[str] = set()
    has_switched = False
    for line in reversed(lines):
        mark = _mark_of(line)
        if mark == ended.get("reflog"):
            made, has_switched = set(), False  # the lines so far came after the claim
        if mark == began.get("reflog"):
            return _Moves(made, has_switched)
        move, _, message = line.partition(b"\t")
        old, new = move[:200].split(b" ")[:2]
        is_new_worktree = not message and not old.strip(b"0")
        has_switched = has_switched or message.startswith(b"checkout:")
        if not is_new_worktree and not _ONLY_MOVED.match(message):
            made.add(text_of(new))
    return _Moves(made, True)  # the claim began in another worktree


def _first_parents(parents: Parents, commit: str) -> set[str]:
    line = set()
    while commit in parents:
        line.add(commit)
        commit = next(iter(parents[commit]), "")
    return line
