"""Where imported cards came from, and the keys that a restored backup must not give out again."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE card_origins (
    card_id {serial} REFERENCES cards,
    -- the tool, and what it knows the card by for good
    source TEXT NOT NULL,
    ref TEXT NOT NULL,
    name TEXT,
    url TEXT,
    -- JSON: its status and further assignees there, the links that were carried, and a checksum of its fields
    facts TEXT NOT NULL
);
ALTER TABLE boards ADD COLUMN spent_numbers INTEGER NOT NULL DEFAULT 0
"""


def apply(db: Database) -> None:
    db.define(TABLES)
