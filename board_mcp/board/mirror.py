"""A local board that copies another system's tasks, so that the claim and gate rules run on them unchanged.

The other system has the truth, so its changes are stored as they are: with no history, and no rule to pass.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from board_mcp.board.cards.card import overwrite_cards
from board_mcp.board.claims.changes import end_outdated_claims
from board_mcp.board.links import readiness
from board_mcp.board.people import add_user, set_membership
from board_mcp.board.transaction import Account, Board, Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, DELETED
from board_mcp.store.database import Database
from board_mcp.toolkit.declare import Json

ME = HOME = ORG = 1  # the first row of each table


class MirrorIdentity(NamedTuple):
    """Whose copy it is, and of what."""

    user: str
    organization: str
    uid: str
    name: str
    prefix: str


class MirroredBoard(Board):
    def __init__(self, db: Database, caller: Caller, identity: MirrorIdentity, unknown_key: str) -> None:
        """`unknown_key` stands for a card of another project that cannot be read."""
        if not db.value("SELECT 1 FROM users"):
            db.insert("users", name=identity.user, is_local=1)
            db.insert("organizations", uid="mirror", name=identity.organization)
            set_membership(db, ORG, ME, "owner")
            board_for(db, identity.uid, identity.prefix)
        db.update("boards", {"id": HOME}, name=identity.name, prefix=identity.prefix)
        super().__init__(
            Account(db, caller, {}, writing=True), db.rows("SELECT * FROM boards WHERE id = ?", HOME)[0]
        )
        self._unknown_key = unknown_key

    def key(self, card_id: int) -> str:
        """A blocker from another project is on a board of its own."""
        board_id, number = divmod(card_id, CARDS_PER_BOARD)
        if board_id == HOME:
            return super().key(card_id)
        prefix = self.db.value("SELECT prefix FROM boards WHERE id = ?", board_id)
        return f"{prefix}-{number}" if number else self._unknown_key


def board_for(db: Database, uid: str, prefix: str) -> int:
    known = db.value("SELECT id FROM boards WHERE uid = ? OR prefix = ?", uid, prefix)
    return int(known or db.insert("boards", uid=uid, org_id=ORG, name=prefix, prefix=prefix, created_at=0))


def users_named(board: Board, names: Iterable[str]) -> dict[str, int]:
    """The ids of other people, who are added where they are new."""
    known = {name: user_id for user_id, name in board.db.rows("SELECT id, name FROM users WHERE id <> ?", ME)}
    return {name: known.get(name) or add_user(board.db, name) for name in dict.fromkeys(names)}


def copy_cards(board: Board, rows: Mapping[int, Json], *, whole: bool = False) -> None:
    """Store these values of `cards`, by id. If they are the `whole` board, its other cards are deleted."""
    if whole:
        present = board.db.column(f"SELECT id FROM cards WHERE board_id = ? AND closed <> {DELETED}", HOME)
        gone: dict[int, Json] = {card_id: {"state": "deleted", "closed": DELETED} for card_id in present}
        rows = {**gone, **rows}
    shifted, parents = overwrite_cards(board, rows)
    dependents = board.db.rows_among("SELECT card_id FROM dependencies WHERE needs_id IN ({among})", shifted)
    touched = readiness.with_descendants(board, {*shifted, *(row[0] for row in dependents)})
    readiness.refresh(board, [*touched, *parents])
    end_outdated_claims(board)


def blocked_before(board: Board, card_id: int | None) -> list[str]:
    """In a random order: the caller's cards that would come before this one, were it not for a dependency."""
    ids = board.db.column(
        "SELECT c.id FROM cards c WHERE c.board_id = ? AND c.state = 'todo' AND c.waiting = 1"
        " AND COALESCE(c.assignee_id, ?) = ? AND NOT EXISTS (SELECT 1 FROM cards o WHERE o.id = ?"
        " AND (o.priority, o.position) < (c.priority, c.position)) ORDER BY RANDOM()",
        *(HOME, ME, ME, card_id or 0),
    )
    blocked = {row[0] for row in readiness.open_dependencies(board, ids)}
    return [board.key(each) for each in ids if each in blocked]
