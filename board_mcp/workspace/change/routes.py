"""Where and how a card lands: `land` in the configuration, or else the branch that the card started from."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Literal, TypedDict, get_args

from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.landing_steps import PendingLanding
from board_mcp.board.code.work_steps import Surroundings
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.worktrees import worktree_named
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

Strategy = Literal["squash", "merge"]
_SHAPE = '"land" takes "target" (a branch), "strategy" ("squash" or "merge"), and "push" and "tick" (true or false)'


class Route(TypedDict):
    target: str
    strategy: Strategy
    push: bool


def main_workspace(workspace: Workspace) -> Workspace:
    """The checkout that outlasts the cards' worktrees.

    In a bare repository that is the worktree of its own branch; with none, the repository stands for itself.
    """
    main, common_dir = worktree_named(workspace.checkout, ""), workspace.checkout.common_dir or ""
    if main is None and common_dir:
        branch = branches.current_branch(common_dir)
        main = checkout_of(workspace.checkout, branch) or checkout_of(
            workspace.checkout, branches.default_branch(common_dir)
        )
    return workspace.at(main.root if main else common_dir)


def configured_route(workspace: Workspace) -> Route:
    """Read in the main checkout, so that no card chooses its own way. The target is empty if none is set."""
    source, fields = _settings(workspace)
    target, strategy = fields.pop("target", None) or "", fields.pop("strategy", None) or "squash"
    push = fields.pop("push", None) or False
    is_typed = isinstance(target, str) and isinstance(strategy, str) and isinstance(push, bool)
    is_typed = is_typed and isinstance(fields.pop("tick", True), bool)
    if fields or not is_typed or fold(strategy) not in get_args(Strategy):
        raise source.machine.file(os.path.join(source.checkout.root, CONFIG_FILE)).damaged(_SHAPE)
    return {
        "target": target.strip().removeprefix("origin/"),
        "strategy": "merge" if fold(strategy) == "merge" else "squash",
        "push": push,
    }


def ticks_plans(workspace: Workspace) -> bool:
    return _settings(workspace)[1].get("tick") is not False


def _settings(workspace: Workspace) -> tuple[Workspace, Json]:
    main = main_workspace(workspace)
    source = workspace if main.checkout.is_bare() else main
    given = source.config.get("land") or {}
    return source, {fold(key): value for key, value in given.items()} if isinstance(given, dict) else {
        "": given
    }


def usual_target(workspace: Workspace) -> str:
    main = main_workspace(workspace).checkout.root
    return branches.default_branch(main) or branches.current_branch(main)


def route_of(workspace: Workspace, card: PendingLanding) -> Route:
    route = configured_route(workspace)
    if not route["target"]:
        route["target"] = _own_target(
            workspace, card["key"], card["target"], card["worktree"], card["branch"]
        )
    return route


def target_in(workspace: Workspace, card: Surroundings, branch: str) -> str:
    """For a card that is being worked on. A mistake in the configuration is for its landing to name."""
    with suppress(Refusal):
        if configured := configured_route(workspace)["target"]:
            return configured
    return _own_target(workspace, card["key"], card["target"], workspace.worktree_id, branch)


def _own_target(workspace: Workspace, key: str, made_from: str, worktree: str, branch: str) -> str:
    if made_from:
        return made_from.removeprefix("origin/")
    is_cards_branch = branches.card_named_by(branch, key.rpartition("-")[0])
    if branch and WorktreeId.parse(worktree).is_main and not is_cards_branch:
        return branch  # it was worked on in the main checkout, on the branch that was there
    return usual_target(workspace)
