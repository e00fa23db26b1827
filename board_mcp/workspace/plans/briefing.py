"""Leads a card's agent to its plan, and to the documents beside it."""

from __future__ import annotations

import os
from pathlib import Path

from board_mcp.board.transfer.plans.places import PlanBriefing
from board_mcp.workspace.checkout.git import ask_git

_BESIDE = (
    *("proposal.md", "spec.md", "requirements.md", "prd.md", "design.md", "plan.md", "data-model.md"),
    *("research.md", "quickstart.md", "specs/*/spec.md", "contracts/*"),
)
_MOST_BESIDE = 20


def complete_briefing(plan: PlanBriefing, worktree: str, main: str) -> None:
    """What the worktree lacks of the main checkout's text is named by its path there."""
    file = Path(main, plan["file"])
    if os.path.isabs(plan["file"]) or not _is_inside(file, main):
        return
    beside = [found for pattern in _BESIDE for found in sorted(file.parent.glob(pattern)) if found != file]
    if file.parent == Path(main):  # there, `specs` are other plans'
        beside = [found for found in beside if found.parent == file.parent]
    names = [str(found.relative_to(main)) for found in beside[:_MOST_BESIDE] if _is_inside(found, main)]
    unseen = uncommitted_among(main, [plan["file"], *names]) if worktree != main else []
    shown = [os.path.join(main, name) if name in unseen else name for name in (plan["file"], *names)]
    plan["file"], *plan["beside"] = shown
    plan["uncommitted"] = [os.path.join(main, name) for name in unseen]
    plan["note"] = "Read what bears on this card. Leave the plan's boxes alone."


def _is_inside(file: Path, root: str) -> bool:
    return file.is_file() and file.resolve().is_relative_to(os.path.realpath(root))


def uncommitted_among(root: str, names: list[str]) -> list[str]:
    """Those that are new, edited or ignored."""
    paths = ("--", *names)
    tracked = _listed(root, "ls-tree", "-r", "-z", "--name-only", "HEAD", *paths)
    edited = _listed(root, "diff", "-z", "--name-only", "HEAD", *paths)
    return [name for name in names if name in edited or name not in tracked]


def _listed(root: str, *arguments: str) -> list[str]:
    return os.fsdecode(ask_git(root, "--literal-pathspecs", *arguments) or b"").split("\0")


def is_edited(root: str, name: str) -> bool:
    return name in _listed(root, "diff", "-z", "--name-only", "HEAD", "--", name)
