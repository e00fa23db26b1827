"""Where each done card's code is. Cards that are done already get no row, so they hold nothing back."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE landings (
    card_id BIGINT PRIMARY KEY REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    -- uncommitted, unlanded, queued or landed
    state TEXT NOT NULL,
    -- 1 if its dependents wait until it has landed
    holds INTEGER NOT NULL,
    -- the branch that it lands on, where that is known
    target TEXT NOT NULL,
    -- the commit with its completed content, and the one that brought that into the target
    head TEXT,
    landed_as TEXT,
    -- why it has not landed: a refusal's code and message
    cause TEXT,
    problem TEXT,
    -- JSON: the run whose steps passed on the target with the card in it
    run TEXT,
    at BIGINT NOT NULL
);
CREATE INDEX landings_pending ON landings (board_id, holds, at) WHERE state <> 'landed';
CREATE INDEX card_branches_by_name ON card_branches (name)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
