"""Which board a worktree is linked to."""

from __future__ import annotations

from board_mcp.board.boards import resolve_board
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock
from board_mcp.workspace.machine import PLANE, BoardChoice, Link
from board_mcp.workspace.workspace import Workspace


def choose_board(workspace: Workspace, org: str, board: str, plane: str = "") -> BoardChoice:
    server = PLANE if plane else workspace.boards_server
    tracker = workspace.machine.connect(server, workspace.target)
    resolved = tracker.run(resolve_board, org=org, board=plane or board)
    found = resolved["board"]
    return {
        "server": resolved.get("server") or server,
        "orgId": found["orgId"],
        "org": found["org"],
        "boardId": found["id"],
        "board": found["name"],
        "linkedBy": resolved["user"],
    }


def save_link(workspace: Workspace, choice: BoardChoice) -> None:
    link: Link = {
        **choice,
        "worktree": workspace.worktree_id,
        "root": workspace.checkout.root,
        "named": workspace.machine.user_has_named(choice["server"]),
        "linkedAt": clock.timestamp(clock.now()),
    }
    with workspace.machine.file("workspaces.json").edit() as content:
        content["links"] = [*other_links(content, link), link]
    workspace.machine.selections.pop(workspace.checkout.root, None)


def other_links(content: Json, link: Link) -> list[Link]:
    key = link["server"], link["worktree"]
    return [other for other in content.get("links", []) if (other["server"], other["worktree"]) != key]
