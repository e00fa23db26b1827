"""Each time that `run` started an agent on a card, and what that took."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE agent_attempts (
    card_id BIGINT NOT NULL REFERENCES cards,
    number INTEGER NOT NULL,
    board_id BIGINT NOT NULL REFERENCES boards,
    at BIGINT NOT NULL,
    client TEXT NOT NULL,
    outcome TEXT NOT NULL,
    why TEXT NOT NULL,
    seconds BIGINT NOT NULL,
    -- NULL where the client does not say
    input_tokens BIGINT,
    output_tokens BIGINT,
    microdollars BIGINT,
    PRIMARY KEY (card_id, number)
);
CREATE INDEX agent_attempts_by_time ON agent_attempts (board_id, at)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
