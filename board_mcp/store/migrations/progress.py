"""What each agent of a run is doing just now."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE agent_progress (
    card_id BIGINT PRIMARY KEY REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    at BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    doing TEXT NOT NULL,
    words TEXT NOT NULL
)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
