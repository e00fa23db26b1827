"""How a board remembers code, which it never sees: by commit, fingerprint and blob ids."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.toolkit.declare import CLEARABLE, Json, Limit

Sha = Annotated[str, Limit(64)]
BranchName = Annotated[str, Limit(1000)]
# For each file, its entry ("<mode> <blob id>") before and after; empty where the file did not exist.
Changes = dict[str, list[str]]


class Code(TypedDict, total=False):
    """A worktree's code at one moment, as a runner in a sandbox can tell it."""

    fingerprint: str
    commit: str
    differences: Annotated[Changes | None, CLEARABLE]  # from the commit; None where there were too many
    nested: Json  # the Code of each repository inside it, by folder


class Work(TypedDict):
    """A card's work in one worktree. Its change is `tip` against `base`."""

    id: Sha  # names the folder that has its objects, on the machine where it was done
    worktree: str
    branch: BranchName
    target: BranchName
    base: Sha  # the code without the card's work
    tip: Sha  # the code as the card left it; empty while it is being worked on
    head: Sha  # the worktree's commit at the last look
    upstream: Sha  # the last commit whose changes from elsewhere `base` has taken in
    firstBase: Sha
    began: int
    dirt: Changes  # what was uncommitted there, and is not the card's
    stashes: list[Sha]  # the entries that the stash had when it began
    unwritten: Changes  # from a migration, which cannot run git: entries to lay over `base` and `tip`
