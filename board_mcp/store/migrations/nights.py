"""What a run leaves for the morning: its summary, and a target that it found red."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE run_summaries (
    board_id BIGINT NOT NULL REFERENCES boards,
    clone TEXT NOT NULL,
    at BIGINT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (board_id, clone)
);
CREATE TABLE red_targets (
    board_id BIGINT NOT NULL REFERENCES boards,
    clone TEXT NOT NULL,
    target TEXT NOT NULL,
    at BIGINT NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (board_id, clone, target)
)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
