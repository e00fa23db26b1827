"""Loading and saving a card's row and its body."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CARDS_PER_BOARD, DELETED
from board_mcp.store.database import Row, in_batches, marks
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import excerpt, fold

_KEY = re.compile(r"(?:([A-Za-z][A-Za-z0-9]*)-|#)?([0-9]{1,9})")


class Card:
    """A row of `cards`; the migrations describe its columns."""

    id: int
    column_id: int
    state: str
    closed: int
    position: float
    type: str
    priority: int
    waiting: int
    blocked: int
    assignee_id: int | None
    parent_id: int | None
    epic_id: int | None
    points: float | None
    due: str | None
    created_by: int | None
    created_at: int
    updated_at: int
    closed_at: int | None
    state_at: int | None
    revision: int
    ground: str | None
    verified: str | None
    proof: str | None
    blocked_reason: str | None
    title: str
    sprint: int | None
    area: str | None
    platform: str | None
    repository: str | None
    severity: str | None

    def __init__(self, board: Board, row: Row) -> None:
        vars(self).update(zip(row.keys(), row))
        self.key = board.key(self.id)


class Criterion(TypedDict):
    text: str
    done: bool


class Body(NamedTuple):
    description: str
    lists: dict[str, list[Any]]  # criteria as {text, done}, and the lists of notes


def select_cards(board: Board, clauses: str, *parameters: object) -> list[Card]:
    """The cards, as `c`, that the clauses after FROM pick."""
    return [Card(board, row) for row in board.db.rows(f"SELECT c.* FROM cards c {clauses}", *parameters)]


def load_cards(board: Board, ids: Collection[int]) -> list[Card]:
    """In the order of `ids`."""
    rows = {row["id"]: row for row in board.db.rows_among("SELECT * FROM cards WHERE id IN ({among})", ids)}
    return [Card(board, rows[card_id]) for card_id in ids]


def load_card(board: Board, card_id: int) -> Card:
    return select_cards(board, "WHERE id = ?", card_id)[0]


def find_card(board: Board, ref: str, field: str = "card", *, deleted_too: bool = False) -> Card:
    """By key in any case, by number, or by the id that it had where it was imported from."""
    match = _KEY.fullmatch(ref.strip())
    by_key: list[Card] = []
    if match and (match[1] or board.prefix).upper() == board.prefix:
        by_key = select_cards(board, "WHERE id = ?", board.first_id + int(match[2]))
    is_own_spelling = by_key and match and not match[2].startswith("0")  # BD-012 may be another's id
    for card in by_key if is_own_spelling else _imported_as(board, ref.strip(), field) or by_key:
        if card.closed == DELETED and not deleted_too:
            restore = next_call("restore_card", card=card.key)
            raise Refusal(
                "CARD_DELETED", f"{card.key} was deleted.", field=field, card=card.key, next=restore
            )
        return card
    message = f"The board {board.name} has no card {excerpt(ref)}. Its keys look like {board.prefix}-12."
    raise Refusal(
        "CARD_NOT_FOUND", message, field=field, next=None if match else next_call("search_cards", q=ref)
    )


def _imported_as(board: Board, original_id: str, field: str) -> list[Card]:
    ids = board.db.column(
        "SELECT card_id FROM card_origins WHERE LOWER(name) IN (LOWER(?), LOWER(?)) AND name IS NOT NULL"
        " AND card_id BETWEEN ? AND ? LIMIT 30",
        *(original_id, "#" + original_id, board.first_id, board.last_id),
    )
    if len(ids) > 1:
        message = f"More than one card was imported as {excerpt(original_id)}. Give its key."
        raise Refusal("CARD_AMBIGUOUS", message, field=field, candidates=list(map(board.key, sorted(ids))))
    return load_cards(board, ids)


def card_id_or_none(board: Board, ref: str, field: str) -> int | None:
    return None if fold(ref) in ("", "none") else find_card(board, ref, field).id


def last_card_id(board: Board) -> int:
    """The highest that was ever given out, also to a card that a restored backup does not have."""
    spent, newest = board.db.rows(
        "SELECT spent_numbers, (SELECT MAX(id) FROM cards WHERE id BETWEEN ? AND ?) FROM boards WHERE id = ?",
        *(board.first_id, board.last_id, board.id),
    )[0]
    return int(max(board.first_id + spent, newest or 0))


def save(board: Board, card: Card, **changes: object) -> None:
    if (changes.get("state", card.state), changes.get("blocked", card.blocked)) != (card.state, card.blocked):
        changes["state_at"] = board.now
    changes.update(updated_at=board.now, revision=card.revision + 1)
    board.db.update("cards", {"id": card.id}, **changes)
    vars(card).update(changes)


def load_bodies(board: Board, ids: Collection[int], *, descriptions: bool = True) -> dict[int, Body]:
    description = "description" if descriptions else "''"
    rows = board.db.rows_among(
        f"SELECT card_id, {description}, lists FROM card_bodies WHERE card_id IN ({{among}})", ids
    )
    return {card_id: Body(text, {} if lists == "{}" else json.loads(lists)) for card_id, text, lists in rows}


def load_body(board: Board, card: Card) -> Body:
    return load_bodies(board, [card.id])[card.id]


def save_body(board: Board, card_id: int, body: Body) -> None:
    board.db.execute(
        "INSERT INTO card_bodies (card_id, lists, description) VALUES (?, ?, ?)"
        " ON CONFLICT (card_id) DO UPDATE SET lists = excluded.lists, description = excluded.description",
        card_id,
        compact({name: items for name, items in body.lists.items() if items}),
        body.description,
    )


def set_derived(
    board: Board, column: Literal["waiting", "epic_id"], values: Mapping[int, int | None]
) -> None:
    """Store what follows from a card's links, by its id. That is no edit, so its revision stays."""
    ids_by_value: dict[int | None, list[int]] = {}
    for card_id, value in values.items():
        ids_by_value.setdefault(value, []).append(card_id)
    for value, ids in ids_by_value.items():
        for some in in_batches(ids):
            board.db.execute(f"UPDATE cards SET {column} = ? WHERE id IN ({marks(some)})", value, *some)


def rehouse_deleted(board: Board, former_column_id: int, column_id: int) -> None:
    where = {"board_id": board.id, "closed": DELETED, "column_id": former_column_id}
    board.db.update("cards", where, column_id=column_id)


def overwrite_cards(board: Board, rows: Mapping[int, Json]) -> tuple[list[int], list[int | None]]:
    """For a mirror. Returns the cards whose state, mark or parent changed, and their parents before and after."""
    known = {row["id"]: row for row in board.db.rows_among("SELECT * FROM cards WHERE id IN ({among})", rows)}
    shifted: list[int] = []
    parents: list[int | None] = []
    for card_id, values in rows.items():
        old = known.get(card_id)
        changes = {name: value for name, value in values.items() if old is None or old[name] != value}
        if old is None:
            board.db.insert("cards", id=card_id, board_id=card_id // CARDS_PER_BOARD, type="task", **values)
            save_body(board, card_id, Body("", {}))
        elif changes:
            board.db.update("cards", {"id": card_id}, **changes)
        if changes.keys() & {"state", "blocked", "parent_id"}:
            shifted.append(card_id)
            parents += [old["parent_id"] if old else None, values.get("parent_id")]
    return shifted, parents


# A query for the ids of an epic, which is its one parameter, and of all the epics under it.
EPICS_WITHIN = """WITH RECURSIVE nested(id) AS (
    SELECT CAST(? AS BIGINT)
    UNION ALL
    SELECT inside.id FROM nested CROSS JOIN cards inside WHERE inside.epic_id = nested.id AND inside.type = 'epic'
) SELECT id FROM nested"""
