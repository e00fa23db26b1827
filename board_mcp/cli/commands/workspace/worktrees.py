"""The worktrees that were made for cards."""

from __future__ import annotations

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.cli.style import Line, table
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.git.mode import require_git_tools
from board_mcp.workspace.landing.clearing.ignored_files import kept_text
from board_mcp.workspace.landing.tracking import notice_quietly
from board_mcp.workspace.tools.worktrees import cards_worktrees, prune_worktrees

_COLOURS = {"landed": "green", "doing": "cyan"}


@command("worktrees")
def list_worktrees(console: Console, arguments: Json) -> None:
    """List this repository's worktrees that were made for cards, each with its card and state."""

    def render(answer: Json) -> list[Line]:
        rows: list[Line] = [
            [
                (row["card"], "bold"),
                (row["state"], _COLOURS.get(row["state"], "yellow")),
                row["title"],
                row["folder"],
            ]
            for row in answer["worktrees"]
        ]
        return table(rows, console.width, stretch=2) or [["No card has a worktree."]]

    here = console.workspace(writing=False)
    here.require_git()
    found = cards_worktrees(main_workspace(here))
    if not console.settings.read_only and any(row["state"] in ("unlanded", "uncommitted") for row in found):
        notice_quietly(console.workspace(writing=True))
        found = cards_worktrees(main_workspace(here))
    console.show(pruned({"worktrees": found}, ("worktrees",)), render)


@command("worktrees prune")
def prune(console: Console, arguments: Json) -> None:
    """Remove the worktrees and branches whose work has landed. One with anything more is kept."""

    def render(answer: Json) -> list[Line]:
        removed: list[Line] = [[("Removed ", "green"), row["folder"]] for row in answer["removed"]]
        removed += [[kept_text(row["keptFiles"])] for row in answer["removed"] if "keptFiles" in row]
        kept: list[Line] = [
            [("Kept ", "yellow"), f"{row['folder']}: {row['kept']}"] for row in answer["kept"]
        ]
        return [*removed, *kept] or [["No card has a worktree."]]

    here = console.workspace(writing=True)
    require_git_tools(here)
    found = prune_worktrees(main_workspace(here))
    kept = [row for row in found if row["kept"]]
    removed = [row for row in found if not row["kept"]]
    console.show(pruned({"removed": removed, "kept": kept}, ("removed", "kept")), render)
