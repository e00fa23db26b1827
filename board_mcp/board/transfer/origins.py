"""Where an imported card came from."""

from __future__ import annotations

import json
from typing import TypedDict

from board_mcp.board.transaction import Board


class CardOrigin(TypedDict):
    source: str
    id: str
    url: str | None
    status: str | None
    alsoAssigned: list[str] | None


def origin_of(board: Board, card_id: int) -> CardOrigin | None:
    row = board.db.row("SELECT source, name, url, facts FROM card_origins WHERE card_id = ?", card_id)
    if row is None:
        return None
    facts = json.loads(row["facts"])
    return {
        "source": row["source"],
        "id": row["name"],
        "url": row["url"],
        "status": facts.get("status"),
        "alsoAssigned": facts.get("alsoAssigned"),
    }


def searched_origin(board: Board, card_id: int) -> list[str]:
    row = board.db.row("SELECT name, url FROM card_origins WHERE card_id = ?", card_id)
    return list(filter(None, row or ()))
