"""Choosing another board than the repository's own: for this process, or for good."""

from __future__ import annotations

from typing import TypedDict, cast

from board_mcp.board.boards import BoardIdentity, summarize_board
from board_mcp.board.claims.my_work import cards_in_progress
from board_mcp.board.paging import Paged, page_among
from board_mcp.toolkit.declare import Cursor, Effect, Json, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.links import choose_board, other_links, save_link
from board_mcp.workspace.machine import Link, Machine
from board_mcp.workspace.workspace import Folder, Workspace

# The board in use cannot be found, which must not stop anyone from choosing another.
_NO_CURRENT_BOARD: tuple[str, ...] = ("LINK_STALE", "WORKSPACE_REQUIRED", "BOARD_", "ORGANIZATION_")
_NO_CURRENT_BOARD += ("AUTH_REQUIRED", "UNREACHABLE", "INSECURE_SERVER", "NOT_A_BOARD_SERVER")


class LinkView(TypedDict, total=False):
    root: str
    server: str
    board: str
    boardId: str
    org: str
    linkedBy: str | None
    linkedAt: str
    inherited: bool | None
    linkedByAnotherUser: bool
    stale: bool | None


class Standing(TypedDict, total=False):
    root: str
    git: bool
    server: str
    source: str
    link: LinkView | None
    authenticated: bool
    user: str | None
    board: BoardIdentity
    counts: dict[str, int]
    inbox: int | None
    hasContext: bool
    problem: str  # why there is no board, with its refusal's `code` and `next`
    code: str
    next: str | None


class Unlinked(Standing):
    unlinked: str


class SelectedBoard(TypedDict):
    board: str
    org: str
    source: str


class WorkspaceLinks(Paged):
    links: list[LinkView]


@tool(toolset="workspace", effect=Effect.WRITE, changes_process=True)
def select_board(workspace: Workspace, board: Name = "", org: Name = "", cwd: Folder = "") -> SelectedBoard:
    """Use a board in this worktree until this server ends."""
    here = workspace.at(cwd)
    choice = here.machine.selections[here.checkout.root] = choose_board(here, org, board)
    return {"board": choice["board"], "org": choice["org"], "source": "selection"}


@tool(toolset="workspace", effect=Effect.WRITE)
def link_workspace(
    workspace: Workspace, board: Name = "", org: Name = "", cwd: Folder = "", plane: Name = ""
) -> Standing:
    """Use a board, or with `plane` a Plane project, in this worktree from now on.

    Worktrees without a link of their own follow the main one's. A server that was started outside any
    project, or whose folder is gone, takes `cwd` as its project.
    """
    here = workspace.at(cwd)
    adopts_folder = bool(cwd) and not workspace.is_project
    if board or org or plane or not adopts_folder:
        choice = choose_board(here, org, board, plane)
        refuse_if_in_progress(here)
        save_link(here, choice)
    if adopts_folder:
        here.machine.folder = here.checkout.root
    return workspace_status(workspace.at(here.checkout.root))


@tool(toolset="workspace", effect=Effect.WRITE)
def unlink_workspace(workspace: Workspace, cwd: Folder = "") -> Unlinked:
    """Remove this worktree's link. No board changes."""
    here = workspace.at(cwd)
    link = here.link
    if link is None:
        raise Refusal("NOT_LINKED", "This workspace has no link.")
    if link["worktree"] != here.worktree_id:
        main = here.of_worktree(link["worktree"])
        there = next_call("unlink_workspace", cwd=main.checkout.root if main else link["root"])
        raise Refusal("NOT_LINKED", "This worktree follows the main worktree's link.", next=there)
    refuse_if_in_progress(here)
    with here.machine.file("workspaces.json").edit() as content:
        content["links"] = other_links(content, link)
    return {"unlinked": link["board"], **workspace_status(workspace.at(here.checkout.root))}


def refuse_if_in_progress(workspace: Workspace) -> None:
    """In this worktree, or in one that would follow it to another board."""
    try:
        claims = workspace.tracker.run(cards_in_progress, machine=workspace.machine.id())
    except Refusal as refusal:
        if refusal.code.startswith(_NO_CURRENT_BOARD):
            return
        raise
    linked = {link["worktree"] for link in workspace.machine.links()}
    for claim in claims:
        follows = not workspace.checkout.worktree and claim["worktree"].startswith(workspace.worktree_id)
        if claim["worktree"] == workspace.worktree_id or (follows and claim["worktree"] not in linked):
            message = f"{claim['key']} is in progress here. Complete or release it first."
            raise Refusal("CARD_IN_PROGRESS", message, next=next_call("release_card", card=claim["key"]))


@tool(toolset="workspace", effect=Effect.READ)
def workspace_status(workspace: Workspace, cwd: Folder = "") -> Standing:
    """Which board this folder uses, and why."""
    status = standing(workspace.at(cwd))
    status.pop("counts", None)
    status.pop("hasContext", None)
    return status


def standing(workspace: Workspace) -> Standing:
    """The workspace, its link and its board's summary; or why there is no board."""
    link = workspace.link
    status: Json = {
        "root": workspace.checkout.root,
        "git": workspace.checkout.common_dir is not None,
        "server": workspace.server,
        "source": workspace.target["source"],
        "link": link and {**_link_view(link), "inherited": link["worktree"] != workspace.worktree_id or None},
    }
    if workspace.server.startswith("http"):
        # The embedded board needs no HTTP client
        from board_mcp.workspace.team.accounts import sign_in_status

        status.update(sign_in_status(workspace))
        if link and status.get("user") not in (None, link["linkedBy"]):
            status["link"]["linkedByAnotherUser"] = True
    try:
        status.update(workspace.tracker.run(summarize_board))
    except Refusal as refusal:
        if not refusal.code.startswith(_NO_CURRENT_BOARD):
            raise
        status.update(problem=refusal.message, code=refusal.code, next=refusal.details.get("next"))
        if refusal.code == "LINK_STALE":
            status["link"]["stale"] = True
    return cast(Standing, status)


def _link_view(link: Link) -> LinkView:
    return {
        "org": link["org"],
        "boardId": link["boardId"],
        "board": link["board"],
        "linkedBy": link["linkedBy"],
        "linkedAt": link["linkedAt"],
    }


@tool(toolset="workspace", effect=Effect.READ, keep=("links",))
def list_workspace_links(machine: Machine, cursor: Cursor = "") -> WorkspaceLinks:
    """All links on this machine."""
    links: list[LinkView] = [
        {
            "root": link["root"],
            "server": link["server"],
            **_link_view(link),
            "stale": _is_stale(machine, link),
        }
        for link in machine.links()
    ]
    shown, next_cursor = page_among("links", links, cursor)
    return {"total": len(links), "links": shown, "nextCursor": next_cursor}


def _is_stale(machine: Machine, link: Link) -> bool | None:
    try:
        machine.connect(link["server"], {"source": "link", "board": link["boardId"]}).run(summarize_board)
    except Refusal as refusal:
        return refusal.code in ("LINK_STALE", "BOARD_DELETED") or None
    return None
