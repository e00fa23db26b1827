"""Which board a call reaches. Every board is opened here, so access is checked here alone."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from board_mcp.board.columns.roles import add_default_columns
from board_mcp.board.names import MOST_CANDIDATES, choose, matching, without_id_mark
from board_mcp.board.transaction import Account, Board, Target
from board_mcp.store.database import Row
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.text import excerpt, fold

_REACHABLE = (
    "SELECT b.id, b.uid, b.name, b.prefix, b.org_id, o.uid AS org_uid, o.name AS org_name, m.role,"
    " b.state, b.former_names, b.project"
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


def all_boards(account: Account) -> Sequence[Row]:
    """Also the archived and the deleted, which keep their names and prefixes."""
    return account.db.rows(_REACHABLE + " ORDER BY b.id", account.user_id)


def reachable_boards(account: Account) -> Sequence[Row]:
    return [row for row in all_boards(account) if row["state"] == "active"]


def find_organization(account: Account, wanted: str) -> Row:
    known = organizations(account)
    if wanted:
        return choose(
            "organization", "org", wanted, known, lambda org: [org["name"]], lambda org: [org["uid"]]
        )
    return _only("organization", "org", known)


def organization_for_new_board(account: Account, name: str) -> Row:
    """Where a project's own board is made. Other people will read it there, so that is never a guess."""
    known = organizations(account)
    if account.db.value("SELECT is_local FROM users WHERE id = ?", account.user_id):
        known = known[:1]  # an embedded store has one reader
    writable = [org for org in known if org["role"] != "viewer"] or known[:1]
    if len(writable) > 1:
        raise Refusal(
            "ORGANIZATION_REQUIRED",
            "This project has no board yet, and you are in several organizations. Create it in the right one.",
            field="org",
            candidates=[org["name"] for org in writable[:MOST_CANDIDATES]],
            next=next_call("create_board", name=name, org="…"),
        )
    return _only("organization", "org", writable)


def _only(kind: str, field: str, rows: Sequence[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    names = [row["name"] for row in rows[:MOST_CANDIDATES]]
    message = f"Say which {kind} with `{field}`." if rows else f"There is no {kind} yet."
    creation = None if rows else next_call(f"create_{kind}", name="…")
    raise Refusal(f"{kind.upper()}_REQUIRED", message, field=field, candidates=names, next=creation)


def _board_names(row: Row) -> tuple[str, ...]:
    return row["name"], f"{row['org_name']}/{row['name']}"


def _board_aliases(row: Row) -> tuple[str, ...]:
    return row["uid"], row["prefix"], *json.loads(row["former_names"])


def find_board(account: Account, org: str, wanted: str, *, by_name_only: bool = False) -> Row:
    """By its name; failing that by its id, its prefix or a name that it once had."""
    by_id = account.db.row(_REACHABLE + " AND b.uid = ?", account.user_id, without_id_mark(wanted))
    if by_id and not org:
        return by_id
    boards = all_boards(account) if wanted else reachable_boards(account)
    aliases = None if by_name_only else _board_aliases
    found = matching(wanted, boards, _board_names, aliases)
    if org or not wanted or len({row["org_id"] for row in found}) > 1:
        org_id = find_organization(account, org)["id"]
        boards = [row for row in boards if row["org_id"] == org_id]
    if not wanted:
        return _only("board", "board", boards)
    return choose("board", "board", wanted, boards, _board_names, aliases)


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
    if row["state"] != "active":
        _refuse_if_put_away(row, writing=account.writing)
    return Board(account, row)


def _refuse_if_put_away(row: Row, *, writing: bool) -> None:
    restore = next_call("restore_board", board=row["uid"])
    if row["state"] == "deleted":
        message = f"The board {row['name']} was deleted. Restore it, link another, or have a person purge it."
        raise Refusal("BOARD_DELETED", message, next=restore)
    if writing:
        raise Refusal(
            "BOARD_ARCHIVED", f"The board {row['name']} is archived, and can only be read.", next=restore
        )


def require_owner(membership: Row, refusal: str) -> None:
    if membership["role"] != "owner":
        raise Refusal("FORBIDDEN", refusal)


def require_writer(membership: Row) -> None:
    if membership["role"] == "viewer":
        raise Refusal("FORBIDDEN", "A viewer can only read. Ask an owner of the organization for more.")


def _named_board(account: Account, target: Target) -> Row:
    try:
        by_name_only = target.get("source") == "name"
        return find_board(account, target.get("org", ""), target.get("board", ""), by_name_only=by_name_only)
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


def project_boards(account: Account, project: str) -> Sequence[Row]:
    return account.db.rows(_REACHABLE + " AND b.project = ? ORDER BY b.id", account.user_id, project)


def _own_board(account: Account, target: Target) -> Row:
    found = project_boards(account, target["project"])
    if not found and not account.writing:
        raise NoBoardYet
    if not found:
        account.db.lock_board(0)
        found = project_boards(account, target["project"]) or [_add_own_board(account, target)]
    found = [row for row in found if row["state"] == "active"] or found[:1]
    if len(found) > 1:
        raise Refusal(
            "ORGANIZATION_REQUIRED",
            "This project has a board in several of your organizations. Link the one to use.",
            candidates=[f"{row['org_name']}/{row['name']}" for row in found[:MOST_CANDIDATES]],
            next=next_call("link_workspace", board="…"),
        )
    return found[0]


def _add_own_board(account: Account, target: Target) -> Row:
    org = organization_for_new_board(account, target["name"])
    taken = {fold(name) for name in account.db.column("SELECT name FROM boards WHERE org_id = ?", org["id"])}
    name = _unused(target["name"], "-", taken)
    row = find_board(account, "", add_board(account, org, name, "", target["project"]))
    account.created_board = {"name": name, "org": org["name"]}
    return row


def add_board(account: Account, org: Row, name: str, prefix: str, project: str | None = None) -> str:
    """Returns the new board's stable id."""
    require_writer(org)
    if not prefix:
        taken = {fold(row["prefix"]) for row in all_boards(account)}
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
