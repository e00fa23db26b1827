"""Where and how a card lands: `land` in the configuration, or else the branch that the card started from."""

from __future__ import annotations

import os
from typing import Literal, TypedDict, get_args

from board_mcp.board.code.landing_steps import Pending
from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.checkout.worktrees import worktree_named
from board_mcp.workspace.git import branches
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

Strategy = Literal["squash", "merge"]
_SHAPE = '"land" takes "target" (a branch), "strategy" ("squash" or "merge") and "push" (true or false)'


class Route(TypedDict):
    target: str
    strategy: Strategy
    push: bool


def main_workspace(workspace: Workspace) -> Workspace:
    """The checkout that outlasts the cards' worktrees. A bare repository has none, and stands for itself."""
    main = worktree_named(workspace.checkout, "")
    return workspace.at(main.root if main else workspace.checkout.common_dir or "")


def configured_route(workspace: Workspace) -> Route:
    """Read in the main checkout, so that no card chooses its own way. The target is empty if none is set."""
    main = main_workspace(workspace)
    source = workspace if main.checkout.is_bare() else main
    given = source.config.get("land") or {}
    fields = {fold(key): value for key, value in given.items()} if isinstance(given, dict) else {"": given}
    target, strategy = fields.pop("target", None) or "", fields.pop("strategy", None) or "squash"
    push = fields.pop("push", None) or False
    is_typed = isinstance(target, str) and isinstance(strategy, str) and isinstance(push, bool)
    if fields or not is_typed or fold(strategy) not in get_args(Strategy):
        raise source.machine.file(os.path.join(source.checkout.root, CONFIG_FILE)).damaged(_SHAPE)
    return {
        "target": target.strip().removeprefix("origin/"),
        "strategy": "merge" if fold(strategy) == "merge" else "squash",
        "push": push,
    }


def usual_target(workspace: Workspace) -> str:
    main = main_workspace(workspace).checkout.root
    return branches.default_branch(main) or branches.current_branch(main)


def route_of(workspace: Workspace, card: Pending) -> Route:
    route = configured_route(workspace)
    target = route["target"] or card["target"].removeprefix("origin/")
    is_cards_branch = branches.card_named_by(card["branch"], card["key"].rpartition("-")[0])
    if not target and card["worktree"].endswith("/") and not is_cards_branch:
        target = card["branch"]  # worked on in the main checkout, on the branch that was there
    return {**route, "target": target or usual_target(workspace)}
