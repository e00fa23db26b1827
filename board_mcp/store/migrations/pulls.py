"""A pull request keeps what GitHub last said of it, its rounds, and what people wrote on it."""

from __future__ import annotations

from board_mcp.store.database import Database

_CHANGES = """
ALTER TABLE pull_requests ADD COLUMN facts TEXT;
ALTER TABLE pull_requests ADD COLUMN rounds INTEGER;
ALTER TABLE pull_requests ADD COLUMN returned_head TEXT;
CREATE TABLE pull_remarks (
    card_id BIGINT NOT NULL REFERENCES cards,
    -- counted for each card
    number INTEGER NOT NULL,
    board_id BIGINT NOT NULL REFERENCES boards,
    pull_number BIGINT NOT NULL,
    -- GitHub's kind and id
    uid TEXT NOT NULL,
    state TEXT NOT NULL,
    remark TEXT NOT NULL,
    answer TEXT,
    at BIGINT NOT NULL,
    PRIMARY KEY (card_id, number)
);
CREATE INDEX pull_remarks_by_state ON pull_remarks (board_id, state)
"""


def apply(db: Database) -> None:
    db.define(_CHANGES)
