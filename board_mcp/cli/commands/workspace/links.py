"""Linking a folder to a board."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.cli.style import Line, table
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.links import choose_board


@command("workspace link", tool="link_workspace", without=("board", "cwd"))
def link(console: Console, arguments: Json) -> None:
    """Use another board in this worktree. Without --org and --board, choose from a list."""
    chosen = {
        "org": arguments.get("org", ""),
        "board": console.board or "",
        "plane": arguments.get("plane", ""),
    }
    console.board = None
    workspace = console.workspace(writing=False)
    while True:
        try:
            choice = choose_board(workspace, **chosen)
            break
        except Refusal as refusal:
            if refusal.code not in ("ORGANIZATION_REQUIRED", "BOARD_REQUIRED"):
                raise
            chosen[refusal.details["field"]] = console.choose(refusal, refusal.details["candidates"])
    console.confirm(f"Link {workspace.checkout.root} to {choice['org']}/{choice['board']}?")
    console.show(
        console.call("link_workspace", {"plane" if chosen["plane"] else "board": choice["boardId"]}), _status
    )


@command("workspace status")
def status(console: Console, arguments: Json) -> None:
    """Show which board this folder uses, and why."""
    console.show(console.call("workspace_status"), _status)


@command("workspace list")
def list_links(console: Console, arguments: Json) -> None:
    """List all links on this machine."""

    def render(answer: Json) -> list[Line]:
        rows: list[Line] = [
            [
                link["root"],
                f"{link['org']}/{link['board']}",
                link["server"],
                ("stale" if link.get("stale") else "", "red"),
            ]
            for link in answer["links"]
        ]
        return table(rows, None) or [["No links."]]

    console.show(console.call("list_workspace_links"), render)


@command("workspace unlink")
def unlink(console: Console, arguments: Json) -> None:
    """Go back to the repository's own board."""
    if linked := console.call("workspace_status").get("link"):
        console.confirm(f"Unlink this workspace from {linked['board']}?")
    console.show(console.call("unlink_workspace"), _status)


def _status(answer: Json) -> Iterator[Line]:
    board = answer.get("board")
    name = (
        f"{board['org']}/{board['name']}{'' if 'id' in board else ' (made by the first write)'}"
        if board
        else "none"
    )
    rows = {
        "folder": answer["root"],
        "board": name,
        "chosen by": answer["source"],
        "server": answer["server"],
    }
    yield from table([[(label, "dim"), value] for label, value in rows.items()], None)
    if "problem" in answer:
        yield [(answer["problem"], "red")]
