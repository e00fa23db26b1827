"""Every card of a board in plain words, for the exports that people read."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, TypedDict

from board_mcp.board.cards.history import note_view
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.tables import TABLES
from board_mcp.board.vocabulary import DELETED, PRIORITIES
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.system.clock import timestamp

_AS_STORED = (
    "title",
    "type",
    "points",
    "due",
    "area",
    "platform",
    "repository",
    "severity",
    "verified",
    "proof",
)


class ListedBoard(TypedDict):
    name: str
    cards: list[dict[str, Any]]  # by the names of an export's columns


def _grouped(pairs: Iterable[Any]) -> dict[int, list[Any]]:
    groups: dict[int, list[Any]] = {}
    for card_id, item in pairs:
        groups.setdefault(card_id, []).append(item)
    return groups


@step(effect=Effect.READ, bulk=True)
def export_cards(board: Board) -> ListedBoard:
    """In the order of the columns and of the cards in each. Deleted cards are left out."""

    def select(table: str, what: str, rest: str = "") -> Any:
        return TABLES[table].select(board, what, rest)

    places = {column_id: place for place, column_id in enumerate(board.columns)}
    rows = sorted(
        select("cards", "*", f"AND closed <> {DELETED} ORDER BY id"),
        key=lambda row: (places[row["column_id"]], row["position"]),
    )
    keys = {row["id"]: board.key(row["id"]) for row in rows}
    sprints, label_names = dict(select("sprints", "number, name")), dict(select("labels", "id, name"))
    labels = _grouped(select("card_labels", "card_id, label_id", "ORDER BY card_id, position"))
    needs = _grouped(select("dependencies", "card_id, needs_id", "ORDER BY card_id, needs_id"))
    said = select("events", "*", "AND kind = 'commented' ORDER BY id")
    comments = _grouped((event["card_id"], note_view(board, event)) for event in said)
    bodies = {row[0]: row for row in select("card_bodies", "card_id, description, lists")}
    urls = dict(select("card_origins", "card_id, url"))
    cards = []
    for row in rows:
        card = dict(zip(row.keys(), row))
        card_id, description, lists = bodies[card["id"]]
        cards.append(
            {
                "key": keys[card_id],
                **{name: card[name] for name in _AS_STORED},
                "status": board.columns[card["column_id"]].name,
                "priority": PRIORITIES[card["priority"]],
                "labels": [label_names[label_id] for label_id in labels.get(card_id, ())],
                "assignee": board.user_name(card["assignee_id"]),
                "sprint": sprints.get(card["sprint"]),
                "parent": keys.get(card["parent_id"]),
                "dependsOn": [keys[other] for other in needs.get(card_id, ()) if other in keys],
                "blocked": card["blocked_reason"],
                "creator": board.user_name(card["created_by"]),
                "created": timestamp(card["created_at"]),
                "updated": timestamp(card["updated_at"]),
                "closed": card["closed_at"] and timestamp(card["closed_at"]),
                "url": urls.get(card_id),
                "description": description,
                "criteria": json.loads(lists).get("criteria", []) if lists != "{}" else [],
                "comments": comments.get(card_id, []),
            }
        )
    return {"name": board.name, "cards": cards}
