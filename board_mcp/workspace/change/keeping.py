"""A card's work at the moments that the board keeps it: as a claim begins, and as it ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.content import Work
from board_mcp.board.code.steps import CardInGit
from board_mcp.board.code.work_steps import OthersWork, record_work
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.base import Look
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.objects import sweep_work
from board_mcp.workspace.change.stashes import give_back_stashes
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.workspace import Workspace


def begin_work(workspace: Workspace, card: str, code: Snapshot) -> None:
    """For a card that has just been claimed in this worktree."""
    look = Look(workspace, card, code)
    left: list[OthersWork] = []
    for other in look.around["idle"]:
        change = look.as_left(other["work"])
        change.pack()
        left.append({"key": other["key"], "work": change.work})
    work = look.begin()
    if left or work != look.around["own"] or work != look.around["latest"]:
        workspace.tracker.run(
            record_work, card=card, claim=look.around["claim"], work=work, left_by_others=left
        )
    if look.around["own"] is None:
        sweep_work(workspace.machine.settings.home)


@contextmanager
def putting_aside(workspace: Workspace, card: CardInGit) -> Iterator[Work | None]:
    """Around the end of a claim. Code that cannot be read must not keep it from ending."""
    change = None
    with suppress(Refusal):
        change = _change_in_claimed_worktree(workspace, card)
    yield change.work if change else None
    if change:
        with suppress(Refusal):
            give_back_stashes(change)
            change.pack()


def change_of(workspace: Workspace, card: CardInGit) -> Change | None:
    """A done or handed-in card's as it was completed; a claimed card's as it is in its worktree."""
    if not card["isHandedIn"] and (change := _change_in_claimed_worktree(workspace, card)):
        return change
    work = card["work"]
    if work is None:
        return None
    # Landing removes the worktree, and then its clone's main checkout has the code.
    main = WorktreeId.parse(work["worktree"]).main
    there = workspace.of_worktree(work["worktree"]) or workspace.of_worktree(str(main)) or workspace
    return Change(there, work) if there.checkout.common_dir else None


def _change_in_claimed_worktree(workspace: Workspace, card: CardInGit) -> Change | None:
    there = workspace.of_worktree(card["worktree"]) if card["worktree"] else None
    if there is None or there.checkout.common_dir is None:
        return None
    return Look(there, card["key"], snapshot_of(there), tracker=workspace.tracker).change()
