"""The worktrees that were made for cards, and clearing away those whose work has landed."""

from __future__ import annotations

import os

from board_mcp.board.claims.worktrees import CardOnBranch, cards_on_branches
from board_mcp.board.code.landing_steps import CardToLand, cards_to_land
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.branches import usual_parent
from board_mcp.workspace.checkout.worktrees import branch_in, worktrees
from board_mcp.workspace.landing.clearing import cleanup
from board_mcp.workspace.landing.entries import KeptFiles
from board_mcp.workspace.landing.tracking import notice
from board_mcp.workspace.leases import leases
from board_mcp.workspace.workspace import Workspace


class CardsWorktree(CardOnBranch):
    folder: str
    kept: str | None  # why `prune` left it
    keptFiles: KeptFiles | None  # the ignored files that were in it


def cards_worktrees(main: Workspace) -> list[CardsWorktree]:
    linked = [each for each in worktrees(main.checkout).values() if each.worktree]
    # One that was switched away from its card's branch is still named after that.
    usual = os.path.realpath(usual_parent(main.checkout))
    folders = {
        os.path.basename(each.root): each.root for each in linked if os.path.dirname(each.root) == usual
    }
    folders.update({branch_in(each): each.root for each in linked})
    cards = main.tracker.run(cards_on_branches, branches=list(filter(None, folders)))
    return [{**card, "folder": folders[card["branch"]], "kept": None, "keptFiles": None} for card in cards]


def prune_worktrees(main: Workspace) -> list[CardsWorktree]:
    """Returns them all. Those that are still there have `kept`."""
    notice(main)  # a person may have merged some by hand
    found = cards_worktrees(main)
    lent = {lease["root"] for lease in leases(main.machine.settings.home)}
    for worktree in found:
        try:
            if worktree["state"] != "landed":
                worktree["kept"] = "Its work has not landed."
            elif worktree["folder"] in lent:
                worktree["kept"] = "An agent is still there."
            else:
                removed, worktree["keptFiles"] = cleanup.prune(main, _landed_from(main, worktree))
                worktree["kept"] = (
                    None if removed else "Others may use its branch, or it has gone on to another."
                )
        except Refusal as refusal:
            worktree["kept"] = refusal.message
    return found


def _landed_from(main: Workspace, worktree: CardsWorktree) -> CardToLand:
    card = main.tracker.run(cards_to_land, cards=[worktree["card"]])[0]
    if worktree["branch"] not in (card["branch"], card["ownBranch"]):
        raise Refusal("WORKTREE_KEPT", "The card was completed on another branch.")
    return card
