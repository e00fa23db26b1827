"""The people whom cards can be given to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, TypedDict

from board_mcp.board.claims.changes import stall_claims_of
from board_mcp.board.names import choose, matching, refuse_if_taken
from board_mcp.board.transaction import Board
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.declare import Effect, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import fold


def people(board: Board) -> Sequence[Row]:
    return board.db.rows(
        "SELECT u.id, u.name, u.email, m.role FROM users u JOIN members m ON m.user_id = u.id"
        " WHERE m.org_id = ? ORDER BY u.id",
        board.org_id,
    )


def find_person(board: Board, wanted: str, field: str = "assignee") -> int | None:
    """A user's id, by name, e-mail, id or `me`; None for `none`."""
    if fold(wanted) in ("", "none"):
        return None
    if fold(wanted) == "me":
        return board.user_id
    try:
        person = choose(
            "person",
            field,
            wanted,
            people(board),
            lambda row: (row["name"], row["email"]),
            lambda row: [row["id"]],
        )
    except Refusal as refusal:
        if refusal.code == "PERSON_NOT_FOUND" and _is_embedded(board):
            refusal.details["next"] = next_call("add_person", name=wanted)
        raise
    return int(person["id"])


def former_assignees(board: Board) -> Sequence[Row]:
    """Those who are members no more, and still have cards here."""
    return board.db.rows(
        "SELECT u.id, u.name, u.email FROM users u WHERE u.id IN"
        " (SELECT owner_id FROM tallies WHERE board_id = ? AND kind = 'assignee' AND count > 0)"
        " AND NOT EXISTS (SELECT 1 FROM members m WHERE m.org_id = ? AND m.user_id = u.id) ORDER BY u.id",
        *(board.id, board.org_id),
    )


def find_assignee(board: Board, wanted: str) -> int | None:
    """For a filter, which also finds the cards of someone who has left."""
    try:
        return find_person(board, wanted)
    except Refusal as refusal:
        former = matching(wanted, former_assignees(board), lambda row: (row["name"], row["email"]))
        if refusal.code != "PERSON_NOT_FOUND" or len(former) != 1:
            raise
        return int(former[0]["id"])


def _is_embedded(board: Board) -> bool:
    return bool(board.db.value("SELECT is_local FROM users WHERE id = ?", board.user_id))


def enrol(board: Board, name: str, email: str | None) -> int:
    """Add someone who can be named on cards but has no way to sign in."""
    user_id = board.db.insert("users", name=name, email=email)
    board.db.insert("members", user_id=user_id, org_id=board.org_id, role="member")
    return user_id


class AddedPerson(TypedDict):
    id: int
    name: str


@tool(toolset="workspace", effect=Effect.WRITE)
def add_person(board: Board, name: Annotated[str, Limit(100, 1)], email: Name = "") -> AddedPerson:
    """Add someone whom cards can be assigned to, on an embedded board."""
    if not _is_embedded(board):
        raise Refusal("FORBIDDEN", "On a team server, people join by invitation.")
    taken = [text for row in people(board) for text in (row["name"], row["email"]) if text]
    for text in filter(None, (name, email)):
        refuse_if_taken("person", text, [*taken, "me", "none"])
    return {"id": enrol(board, name.strip(), email.strip() or None), "name": name.strip()}


def add_user(db: Database, name: str) -> int:
    return db.insert("users", name=name)


def take_account(db: Database, user_id: int, name: str, email: str | None) -> None:
    """The user now signs in, under this name."""
    db.execute(
        "UPDATE users SET name = ?, email = COALESCE(?, email), is_local = 0 WHERE id = ?",
        name,
        email,
        user_id,
    )


def set_membership(db: Database, org_id: int, user_id: int, role: str | None) -> None:
    """None removes the member."""
    db.execute("DELETE FROM members WHERE org_id = ? AND user_id = ?", org_id, user_id)
    if role:
        db.insert("members", org_id=org_id, user_id=user_id, role=role)
    if role in (None, "viewer"):
        stall_claims_of(db, user_id, org_id)
