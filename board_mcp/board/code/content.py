"""How a board remembers code, which it never sees: by commit, fingerprint and blob ids."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.toolkit.declare import CLEARABLE, Json

# For each file, its entry ("<mode> <blob id>") before and after; empty where the file did not exist.
Changes = dict[str, list[str]]


class Code(TypedDict, total=False):
    """A worktree's code at one moment. A claim's baseline is the code at the moment of the claim."""

    fingerprint: str
    commit: str
    differences: Annotated[Changes | None, CLEARABLE]  # from the commit; None where there were too many
    nested: Json  # the Code of each repository inside it, by folder
    merging: str  # the commit of a merge that was under way
    reflog: str  # stands for the worktree's last move of HEAD
    at: int


class Work(TypedDict):
    """A card's whole change, and the code that it is part of."""

    files: Changes
    code: Code


class Trace(TypedDict, total=False):
    """Lets another worktree tell whether it has a completed card's code."""

    worktree: str
    commit: str  # empty where the work was not committed
    files: Changes  # the first few
    dirty: dict[str, str]  # the entries of what was uncommitted before the claim
