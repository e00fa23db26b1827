"""A done card's proof stands in its row, beside how it was verified."""

from __future__ import annotations

from board_mcp.store.database import Database


def apply(db: Database) -> None:
    db.define("ALTER TABLE cards ADD COLUMN proof TEXT")
