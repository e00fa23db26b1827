"""A card keeps what was done under its earlier claims."""

from __future__ import annotations

from board_mcp.store.database import Database

_CHANGES = """
CREATE TABLE stints (
    id {serial},
    card_id BIGINT NOT NULL REFERENCES cards,
    claim_uid TEXT NOT NULL,
    worktree TEXT NOT NULL,
    -- JSON: the code when the claim began or, where `files` is known, when the first one did
    began TEXT,
    -- JSON: the code when it ended; NULL until someone has looked
    ended TEXT,
    -- JSON: all that the card had changed by then
    files TEXT
);
CREATE INDEX stints_of_card ON stints (card_id);
CREATE INDEX stints_in_worktree ON stints (worktree, id);
CREATE INDEX stints_open ON stints (worktree) WHERE ended IS NULL
"""


def apply(db: Database) -> None:
    db.define(_CHANGES)
