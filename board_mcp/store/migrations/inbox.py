"""Questions, held completions, and what else the inbox lists."""

from __future__ import annotations

from board_mcp.store.database import Database

_CHANGES = """
-- when its state or its blocked mark last changed, unless that was at its creation
ALTER TABLE cards ADD COLUMN state_at BIGINT;
UPDATE cards SET state_at = updated_at WHERE closed = 0 AND (blocked = 1 OR state = 'review');
CREATE INDEX cards_in_inbox ON cards (board_id, blocked, (COALESCE(state_at, created_at)), id)
    WHERE closed = 0 AND (blocked = 1 OR state = 'review');
-- the newest event that its holder has been shown
ALTER TABLE claims ADD COLUMN read_to BIGINT NOT NULL DEFAULT 0;
UPDATE claims SET read_to = (SELECT COALESCE(MAX(id), 0) FROM events);
CREATE TABLE finished_claims (
    card_id {serial} REFERENCES cards,
    -- JSON: the row of claims under which the card was completed
    claim TEXT NOT NULL
);
CREATE TABLE holds (
    card_id {serial} REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    at BIGINT NOT NULL,
    user_id BIGINT REFERENCES users,
    agent TEXT,
    -- 1 once changes were asked for
    sent_back INTEGER NOT NULL,
    -- the completion that accepting it will record
    verified TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX holds_of_board ON holds (board_id, sent_back, at);
CREATE TABLE questions (
    card_id BIGINT NOT NULL REFERENCES cards,
    number INTEGER NOT NULL,
    board_id BIGINT NOT NULL REFERENCES boards,
    at BIGINT NOT NULL,
    user_id BIGINT REFERENCES users,
    agent TEXT,
    question TEXT NOT NULL,
    -- JSON: the options, and the run that had failed
    details TEXT NOT NULL,
    PRIMARY KEY (card_id, number)
);
CREATE INDEX questions_of_board ON questions (board_id, at);
CREATE TABLE review_files (
    card_id BIGINT NOT NULL REFERENCES cards,
    position INTEGER NOT NULL,
    path TEXT NOT NULL,
    -- JSON: how it changed, and by how many lines
    summary TEXT NOT NULL,
    patch TEXT,
    PRIMARY KEY (card_id, position)
);
CREATE TABLE awaited_approvals (
    board_id BIGINT NOT NULL REFERENCES boards,
    user_id BIGINT NOT NULL REFERENCES users,
    machine TEXT NOT NULL,
    uid TEXT NOT NULL,
    card_id BIGINT REFERENCES cards,
    agent TEXT,
    capability TEXT NOT NULL,
    at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (board_id, user_id, machine, uid)
);
CREATE TABLE inbox_webhooks (
    board_id {serial} REFERENCES boards,
    -- JSON: the ids of the items that it has been sent
    sent TEXT NOT NULL,
    failures INTEGER NOT NULL,
    due_at BIGINT NOT NULL
)
"""


def apply(db: Database) -> None:
    db.define(_CHANGES)
