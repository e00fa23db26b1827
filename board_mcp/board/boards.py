"""Organizations and their boards."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Annotated, TypedDict

from board_mcp.board import access
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.transaction import Account, Board
from board_mcp.board.vocabulary import DELETED
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Effect, Json, Limit, Name, step, tool
from board_mcp.toolkit.errors import Refusal, invalid

NewName = Annotated[str, Limit(100, 1)]


class BoardIdentity(TypedDict):
    id: str  # empty until the first write
    name: str
    prefix: str
    org: str
    orgId: str


def identity(row: Row) -> BoardIdentity:
    return {
        "id": row["uid"],
        "name": row["name"],
        "prefix": row["prefix"] if row["uid"] else "",
        "org": row["org_name"],
        "orgId": row["org_uid"],
    }


@tool(toolset="workspace", effect=Effect.READ, keep=("organizations",))
def list_organizations(account: Account) -> Json:
    """List your organizations, which hold boards."""
    rows = access.organizations(account)
    return {"organizations": [{"id": row["uid"], "name": row["name"], "role": row["role"]} for row in rows]}


@tool(toolset="workspace", effect=Effect.WRITE, only="administrator")
def create_organization(account: Account, name: NewName) -> Json:
    """Create an organization that you own."""
    refuse_if_taken("organization", name, [row["name"] for row in access.organizations(account)])
    return {"id": access.add_organization(account, name.strip()), "name": name.strip()}


class Boards(TypedDict):
    boards: list[BoardIdentity]


@tool(toolset="workspace", effect=Effect.READ, keep=("boards",))
def list_boards(account: Account, org: Name = "", all_organizations: bool = False) -> Boards:
    """List the boards of one organization (by default the current board's), or of all."""
    rows = access.reachable_boards(account)
    if not all_organizations:
        org_id = (not org and _current_org_id(account)) or access.find_organization(account, org)["id"]
        rows = [row for row in rows if row["org_id"] == org_id]
    return {"boards": [identity(row) for row in rows]}


def _current_org_id(account: Account) -> int | None:
    with suppress(Refusal, access.NoBoardYet):
        return access.open_board(account, account.target).org_id
    return None


@tool(toolset="workspace", effect=Effect.WRITE)
def create_board(
    account: Account, name: NewName, org: Name = "", prefix: Annotated[Name, "Of card keys"] = ""
) -> BoardIdentity:
    """Create a board. Use it with link_workspace or select_board."""
    organization = access.find_organization(account, org)
    siblings = [row for row in access.reachable_boards(account) if row["org_id"] == organization["id"]]
    refuse_if_taken("board", name, [row["name"] for row in siblings])
    if prefix and not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,9}", prefix):
        raise invalid("prefix", "must be a letter and up to 9 more letters or digits")
    if prefix.upper() in [row["prefix"] for row in siblings]:
        raise Refusal("NAME_TAKEN", f"Another board has the prefix {prefix.upper()}.", field="prefix")
    uid = access.add_board(account, organization, name.strip(), prefix.upper())
    return identity(access.find_board(account, "", uid))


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


class Summary(Resolved):
    counts: dict[str, int]
    hasContext: bool


@step(effect=Effect.READ)
def summarize_board(board: Board) -> Summary:
    counts = board.db.rows(
        f"SELECT state, SUM(count) FROM card_counts WHERE board_id = ? AND closed <> {DELETED} GROUP BY state",
        board.id,
    )
    return {
        **resolve_board(board, board=board.uid),
        "counts": {state: count for state, count in counts if count},
        "hasContext": bool(board.setting("context")),
    }
