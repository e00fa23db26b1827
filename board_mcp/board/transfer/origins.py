"""Where an imported card came from."""

from __future__ import annotations

import json

from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json


def origin_of(board: Board, card_id: int) -> Json | None:
    row = board.db.row("SELECT source, name, url, facts FROM card_origins WHERE card_id = ?", card_id)
    if row is None:
        return None
    facts = json.loads(row["facts"])
    shown = {name: facts.get(name) for name in ("status", "alsoAssigned")}
    return {"source": row["source"], "id": row["name"], "url": row["url"], **shown}


def searched_origin(board: Board, card_id: int) -> list[str]:
    row = board.db.row("SELECT name, url FROM card_origins WHERE card_id = ?", card_id)
    return list(filter(None, row or ()))
