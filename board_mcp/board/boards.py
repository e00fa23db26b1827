"""Organizations and their boards."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Annotated, Literal, TypedDict, cast

from board_mcp.board import access
from board_mcp.board.inbox.sources import inbox_count
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.paging import Paged, page_among, page_made_of
from board_mcp.board.transaction import Account, Board
from board_mcp.board.vocabulary import DELETED
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Limit, Name, PageSize, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold

NewName = Annotated[str, Limit(100, 1)]
BoardName = Annotated[str, Limit(200, 1)]
_FORMER_NAMES_KEPT = 10


class BoardIdentity(TypedDict):
    id: str  # empty until the first write
    name: str
    prefix: str
    org: str
    orgId: str


class Organization(TypedDict, total=False):
    id: str
    name: str
    role: str


class Organizations(Paged):
    organizations: list[Organization]


class BoardView(BoardIdentity, total=False):
    state: str | None
    undo: str


class Boards(Paged):
    boards: list[BoardView]


def identity(row: Row) -> BoardIdentity:
    return {
        "id": row["uid"],
        "name": row["name"],
        "prefix": row["prefix"] if row["uid"] else "",
        "org": row["org_name"],
        "orgId": row["org_uid"],
    }


@tool(toolset="workspace", effect=Effect.READ, keep=("organizations",))
def list_organizations(account: Account, cursor: Annotated[Cursor, RARE] = "") -> Organizations:
    """List your organizations, which hold boards."""
    rows: list[Organization] = [
        {"id": row["uid"], "name": row["name"], "role": row["role"]} for row in access.organizations(account)
    ]
    shown, next_cursor = page_among("organizations", rows, cursor)
    return {"total": len(rows), "organizations": shown, "nextCursor": next_cursor}


@tool(toolset="workspace", effect=Effect.WRITE, only="administrator")
def create_organization(account: Account, name: NewName) -> Organization:
    """Create an organization that you own."""
    refuse_if_taken("organization", name, [row["name"] for row in access.organizations(account)])
    return {"id": access.add_organization(account, name.strip()), "name": name.strip()}


@tool(toolset="workspace", effect=Effect.READ, keep=("boards",))
def list_boards(
    account: Account,
    org: Name = "",
    all_organizations: bool = False,
    state: Literal["active", "archived", "deleted", "all"] = "active",
    limit: Annotated[PageSize, RARE] = 1000,
    cursor: Cursor = "",
) -> Boards:
    """List the boards of one organization (by default the current board's), or of all."""
    rows = [row for row in access.all_boards(account) if state in ("all", row["state"])]
    if not all_organizations:
        org_id = (not org and _current_org_id(account)) or access.find_organization(account, org)["id"]
        rows = [row for row in rows if row["org_id"] == org_id]
    shown, next_cursor = page_made_of("boards", rows, cursor, limit, _view)
    return {"total": len(rows), "boards": shown, "nextCursor": next_cursor}


def _view(row: Row) -> BoardView:
    return cast(BoardView, {**identity(row), "state": None if row["state"] == "active" else row["state"]})


def _current_org_id(account: Account) -> int | None:
    with suppress(Refusal, access.NoBoardYet):
        return access.open_board(account, account.target).org_id
    return None


@tool(toolset="workspace", effect=Effect.WRITE)
def create_board(
    account: Account, name: NewName, org: Name = "", prefix: Annotated[Name, "Of card keys"] = ""
) -> BoardIdentity:
    """Create a board. Use it with link_workspace or select_board.

    In a project that has no board yet, one that is named after the project's folder becomes its own.
    """
    organization = access.find_organization(account, org)
    siblings = [row for row in access.all_boards(account) if row["org_id"] == organization["id"]]
    _refuse_if_name_is_taken(name, siblings)
    if prefix and not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,9}", prefix):
        raise invalid("prefix", "must be a letter and up to 9 more letters or digits")
    if prefix.upper() in [row["prefix"] for row in siblings]:
        raise Refusal("NAME_TAKEN", f"Another board has the prefix {prefix.upper()}.", field="prefix")
    project = account.target.get("project")
    if project and (fold(name) != fold(account.target["name"]) or access.project_boards(account, project)):
        project = None
    uid = access.add_board(account, organization, name.strip(), prefix.upper(), project)
    return identity(access.find_board(account, "", uid))


def _refuse_if_name_is_taken(name: str, siblings: list[Row]) -> None:
    for row in siblings:
        if row["state"] != "active" and fold(row["name"]) == fold(name):
            message = f"The {row['state']} board {row['name']} has that name. Restore it, or rename it."
            raise Refusal(
                "NAME_TAKEN", message, field="name", next=next_call("restore_board", board=row["uid"])
            )
    refuse_if_taken("board", name, [row["name"] for row in siblings])


@tool(toolset="workspace", effect=Effect.WRITE)
def rename_board(account: Account, board: BoardName, name: NewName) -> BoardView:
    """Rename a board. Its keys stay, and its old name still finds it."""
    row = access.find_board(account, "", board)
    access.require_writer(row)
    siblings = [other for other in access.all_boards(account) if other["org_id"] == row["org_id"]]
    _refuse_if_name_is_taken(name, [other for other in siblings if other["id"] != row["id"]])
    former = list(dict.fromkeys([row["name"], *json.loads(row["former_names"])]))[:_FORMER_NAMES_KEPT]
    changed = _change(account, row, "board_renamed", name=name.strip(), former_names=compact(former))
    return {**changed, "undo": next_call("rename_board", board=row["uid"], name=row["name"])}


@tool(toolset="workspace", effect=Effect.WRITE)
def archive_board(account: Account, board: BoardName) -> BoardView:
    """Make a board read-only and leave it out of lists. restore_board undoes it."""
    return _set_state(account, board, "archived")


@tool(toolset="workspace", effect=Effect.GUARDED)
def delete_board(account: Account, board: BoardName) -> BoardView:
    """Delete a board. restore_board brings it back, until a person purges it."""
    return _set_state(account, board, "deleted")


@tool(toolset="workspace", effect=Effect.WRITE, sought_as="unarchive undelete")
def restore_board(account: Account, board: BoardName) -> BoardView:
    """Bring back an archived or deleted board."""
    return _set_state(account, board, "active")


def _set_state(account: Account, wanted: str, state: str) -> BoardView:
    row = access.find_board(account, "", wanted)
    access.require_owner(row, "Only an owner of the organization can archive, delete or restore a board.")
    if state == "active":
        return _change(account, row, "board_restored", state=state)
    changed = _change(account, row, f"board_{state}", state=state)
    return {**changed, "undo": next_call("restore_board", board=row["uid"])}


def _change(account: Account, row: Row, event: str, **values: str) -> BoardView:
    account.db.lock_board(row["id"])
    account.db.update("boards", {"id": row["id"]}, **values)
    changed = access.find_board(account, "", row["uid"])
    Board(account, changed).record(None, event, changed["name"])
    return _view(changed)


class _Elsewhere(TypedDict, total=False):
    server: str  # from a tracker that knows its address better than its caller does


class Resolved(_Elsewhere):
    board: BoardIdentity
    user: str | None


@step(effect=Effect.READ)
def resolve_board(account: Account, org: Name = "", board: Name = "") -> Resolved:
    return {
        "board": identity(access.find_board(account, org, board)),
        "user": account.user_name(account.user_id),
    }


class BoardSummary(Resolved):
    counts: dict[str, int]
    inbox: int | None  # how many things wait for a person
    hasContext: bool


@step(effect=Effect.READ)
def summarize_board(board: Board) -> BoardSummary:
    counts = board.db.rows(
        f"SELECT state, SUM(count) FROM card_counts WHERE board_id = ? AND closed <> {DELETED} GROUP BY state",
        board.id,
    )
    return {
        **resolve_board(board, board=board.uid),
        "counts": {state: count for state, count in counts if count},
        "inbox": inbox_count(board) or None,
        "hasContext": bool(board.setting("context")),
    }
