"""A local board that copies another system's tasks, so that the claim and gate rules run on them unchanged.

The other system has the truth, so its changes are stored as they are: with no history, and no rule to pass.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, cast

from board_mcp.board.cards.card import Card, overwrite_cards
from board_mcp.board.claims.changes import end_outdated_claims
from board_mcp.board.code.landings import end_landing
from board_mcp.board.inbox.closing import before_closing
from board_mcp.board.links import readiness
from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.board.people import add_user, set_membership
from board_mcp.board.transaction import Account, Board, Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, DELETED, OPEN
from board_mcp.store.database import Database
from board_mcp.toolkit.calls import PERSONS_CLIENTS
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
    is_mirror = True

    def __init__(self, db: Database, caller: Caller, identity: MirrorIdentity, unknown_key: str) -> None:
        """`unknown_key` stands for a card of another project that cannot be read."""
        if not db.value("SELECT 1 FROM users"):
            db.insert("users", name=identity.user, is_local=1)
            db.insert("organizations", uid="mirror", name=identity.organization)
            set_membership(db, ORG, ME, "owner")
            board_for(db, identity.uid, identity.prefix)
        if tuple(db.rows("SELECT name, prefix FROM boards WHERE id = ?", HOME)[0]) != identity[-2:]:
            db.execute("UPDATE boards SET prefix = uid WHERE prefix = ?", identity.prefix)  # it is ours now
            db.update("boards", {"id": HOME}, name=identity.name, prefix=identity.prefix)
        super().__init__(
            Account(db, caller, {}, writing=True), db.rows("SELECT * FROM boards WHERE id = ?", HOME)[0]
        )
        self._unknown_key = unknown_key

    def as_person(self, user_id: int) -> Board:
        """For what someone did in the other system."""
        caller = self.caller._replace(user_id=user_id, session=None, client=min(PERSONS_CLIENTS), agent="")
        row = self.db.rows("SELECT * FROM boards WHERE id = ?", HOME)[0]
        return Board(Account(self.db, caller, {}, writing=True), row)

    def key(self, card_id: int) -> str:
        """A blocker from another project is on a board of its own."""
        board_id, number = divmod(card_id, CARDS_PER_BOARD)
        if board_id == HOME:
            return super().key(card_id)
        prefix = self.db.value("SELECT prefix FROM boards WHERE id = ?", board_id)
        return f"{prefix}-{number}" if number else self._unknown_key


def board_for(db: Database, uid: str, prefix: str) -> int:
    """A project may be renamed, even to the prefix that another once had."""
    db.execute("UPDATE boards SET prefix = uid WHERE prefix = ? AND uid <> ? AND id <> ?", prefix, uid, HOME)
    known = db.value("SELECT id FROM boards WHERE uid = ?", uid)
    if known:
        db.update("boards", {"id": known}, prefix=prefix)
    return int(known or db.insert("boards", uid=uid, org_id=ORG, name=prefix, prefix=prefix, created_at=0))


def users_named(board: Board, names: Iterable[str]) -> dict[str, int]:
    """The ids of other people, who are added where they are new."""
    known = {name: user_id for user_id, name in board.db.rows("SELECT id, name FROM users WHERE id <> ?", ME)}
    return {name: known.get(name) or add_user(board.db, name) for name in dict.fromkeys(names)}


def copied_cards(board: Board, ids: Collection[int]) -> list[Card]:
    """Those of these cards that are here already."""
    return [Card(board, row) for row in board.db.rows_among("SELECT * FROM cards WHERE id IN ({among})", ids)]


def copy_cards(board: MirroredBoard, rows: Mapping[int, Json]) -> None:
    """Store these values of `cards`, by id."""
    _cut_loops(board, rows)
    person = board.as_person(ME)
    for card in copied_cards(board, rows):
        values = rows[card.id]
        if values.get("closed") and not card.closed:
            before_closing(person, card, values["state"])
        if card.state == "done" and values.get("state", "done") != "done":
            end_landing(board, card)
    shifted, parents = overwrite_cards(board, rows)
    dependents = board.db.rows_among("SELECT card_id FROM dependencies WHERE needs_id IN ({among})", shifted)
    touched = readiness.with_descendants(board, {*shifted, *(row[0] for row in dependents)})
    readiness.refresh(board, [*touched, *parents])
    end_outdated_claims(board)


def _cut_loops(board: Board, rows: Mapping[int, Json]) -> None:
    """The other system may let parents form a loop, which the board's rules must never meet."""

    def parent_of(card_id: int) -> int | None:
        if "parent_id" in rows.get(card_id, ()):
            return cast("int | None", rows[card_id]["parent_id"])
        return cast("int | None", board.db.value("SELECT parent_id FROM cards WHERE id = ?", card_id))

    for values in rows.values():
        above = values.get("parent_id")
        for _ in range(MAX_DEPTH):
            above = above and parent_of(above)
        if above:
            values["parent_id"] = None


def card_ids(board: Board) -> list[int]:
    return board.db.column(f"SELECT id FROM cards WHERE board_id = ? AND closed <> {DELETED}", HOME)


def own_cards_in_progress(board: Board, limit: int) -> list[int]:
    query = f"SELECT id FROM cards WHERE assignee_id = ? AND board_id = ? AND closed = {OPEN}"
    return board.db.column(f"{query} AND state IN ('doing', 'review') LIMIT ?", ME, HOME, limit)


def cards_with_questions(board: Board, limit: int) -> list[int]:
    """In a random order, so that each has its turn."""
    return board.db.column("SELECT card_id FROM questions GROUP BY card_id ORDER BY RANDOM() LIMIT ?", limit)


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
