"""Which board a call reaches. Every board is opened here, so access is checked here alone."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.board.columns.roles import add_default_columns
from board_mcp.board.names import MOST_CANDIDATES, choose, matching
from board_mcp.board.transaction import Account, Board, Target
from board_mcp.store.database import Row
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.text import excerpt, fold

_REACHABLE = (
    "SELECT b.id, b.uid, b.name, b.prefix, b.org_id, o.uid AS org_uid, o.name AS org_name, m.role"
    " FROM boards b JOIN members m ON m.org_id = b.org_id JOIN organizations o ON o.id = b.org_id"
    " WHERE m.user_id = ?"
)


class NoBoardYet(Exception):
    """A read came before the project's first write."""


def organizations(account: Account) -> Sequence[Row]:
    return account.db.rows(
        "SELECT o.id, o.uid, o.name, m.role FROM organizations o JOIN members m ON m.org_id = o.id"
        " WHERE m.user_id = ? ORDER BY o.id",
        account.user_id,
    )


def reachable_boards(account: Account) -> Sequence[Row]:
    return account.db.rows(_REACHABLE + " ORDER BY b.id", account.user_id)


def find_organization(account: Account, wanted: str) -> Row:
    known = organizations(account)
    if wanted:
        return choose("organization", "org", wanted, known, lambda org: (org["name"], org["uid"]))
    return _only("organization", "org", known)


def first_organization(account: Account) -> Row:
    """Where a project's own board is made."""
    return _only("organization", "org", organizations(account)[:1])


def _only(kind: str, field: str, rows: Sequence[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    names = [row["name"] for row in rows[:MOST_CANDIDATES]]
    message = f"Say which {kind} with `{field}`." if rows else f"There is no {kind} yet."
    creation = None if rows else next_call(f"create_{kind}", name="…")
    raise Refusal(f"{kind.upper()}_REQUIRED", message, field=field, candidates=names, next=creation)


def _board_names(row: Row) -> tuple[str, ...]:
    return row["name"], f"{row['org_name']}/{row['name']}", row["prefix"], row["uid"]


def find_board(account: Account, org: str, wanted: str) -> Row:
    by_id = account.db.row(_REACHABLE + " AND b.uid = ?", account.user_id, wanted)
    if by_id and not org:
        return by_id
    boards = reachable_boards(account)
    if org or not wanted or len({row["org_id"] for row in matching(wanted, boards, _board_names)}) > 1:
        org_id = find_organization(account, org)["id"]
        boards = [row for row in boards if row["org_id"] == org_id]
    return (
        choose("board", "board", wanted, boards, _board_names) if wanted else _only("board", "board", boards)
    )


def open_board(account: Account, target: Target) -> Board:
    if target.get("source") == "none":
        raise Refusal(
            "WORKSPACE_REQUIRED",
            "This was started outside any project. Start it in one, or with --workspace FOLDER or"
            " BOARD_MCP_WORKSPACE, or call link_workspace with the project's `cwd` or with a `board`.",
            next=next_call("link_workspace", cwd="…"),
        )
    row = _own_board(account, target) if "project" in target else _named_board(account, target)
    if account.writing:
        require_writer(row)
        account.db.lock_board(row["id"])
    return Board(account, row)


def require_writer(membership: Row) -> None:
    if membership["role"] == "viewer":
        raise Refusal("FORBIDDEN", "A viewer can only read. Ask an owner of the organization for more.")


def _named_board(account: Account, target: Target) -> Row:
    try:
        return find_board(account, target.get("org", ""), target.get("board", ""))
    except Refusal as refusal:
        if target.get("source") == "config":
            refusal.message = f"board-mcp.config.json: {refusal.message}"
            if refusal.code in ("ORGANIZATION_NOT_FOUND", "BOARD_NOT_FOUND"):
                kind = refusal.code.partition("_")[0].lower()
                refusal.details["next"] = next_call(
                    f"create_{kind}", name=target.get("board" if kind == "board" else "org")
                )
        if target.get("source") != "link":
            raise
        raise Refusal(
            "LINK_STALE",
            f"This workspace is linked to the board {excerpt(target.get('name'))}, which is gone or out of"
            " reach. Link another board, or unlink.",
            candidates=refusal.details.get("candidates"),
            next=next_call("unlink_workspace"),
        ) from None


def _own_board(account: Account, target: Target) -> Row:
    query = _REACHABLE + " AND b.project = ? ORDER BY b.id", account.user_id, target["project"]
    row = account.db.row(*query)
    if row:
        return row
    if not account.writing:
        raise NoBoardYet
    account.db.lock_board(0)
    if not account.db.row(*query):
        org = first_organization(account)
        taken = {
            fold(name) for name in account.db.column("SELECT name FROM boards WHERE org_id = ?", org["id"])
        }
        add_board(account, org, _unused(target["name"], "-", taken), "", target["project"])
    return account.db.rows(*query)[0]


def add_board(account: Account, org: Row, name: str, prefix: str, project: str | None = None) -> str:
    """Returns the new board's stable id."""
    require_writer(org)
    if not prefix:
        taken = {fold(row["prefix"]) for row in reachable_boards(account)}
        prefix = _unused(_initials(name), "", taken)
    uid = "b_" + random_id(12)
    board_id = account.db.insert(
        "boards", uid=uid, org_id=org["id"], name=name, prefix=prefix, project=project, created_at=account.now
    )
    add_default_columns(account.db, board_id)
    return uid


def add_organization(account: Account, name: str) -> str:
    """Returns the stable id of a new organization that the caller owns."""
    uid = "o_" + random_id(12)
    org_id = account.db.insert("organizations", uid=uid, name=name)
    account.db.insert("members", user_id=account.user_id, org_id=org_id, role="owner")
    return uid


def _initials(name: str) -> str:
    words = re.findall(r"[a-z][a-z0-9]*", fold(name)) or ["card"]
    short = "".join(word[0] for word in words[:4]) if len(words) > 1 else words[0]
    return (short if len(short) <= 4 else short[:3]).upper()


def _unused(name: str, separator: str, taken: set[str]) -> str:
    options = [name, *(f"{name}{separator}{number}" for number in range(2, len(taken) + 3))]
    return next(option for option in options if fold(option) not in taken)
