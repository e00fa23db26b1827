"""A board's repositories, and each card's branches, commits and pull requests."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE repositories (
    board_id BIGINT NOT NULL REFERENCES boards,
    -- owner/name
    name TEXT NOT NULL,
    folded TEXT NOT NULL,
    PRIMARY KEY (board_id, folded)
);
CREATE TABLE card_branches (
    card_id BIGINT NOT NULL REFERENCES cards,
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    -- the branch that it was made from
    base TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (card_id, repository, name)
);
CREATE TABLE card_commits (
    card_id BIGINT NOT NULL REFERENCES cards,
    sha TEXT NOT NULL,
    repository TEXT NOT NULL,
    subject TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (card_id, sha)
);
CREATE TABLE pull_requests (
    card_id BIGINT NOT NULL REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    -- owner/name in lower case
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    url TEXT NOT NULL,
    branch TEXT NOT NULL,
    -- open, closed or merged
    state TEXT NOT NULL,
    -- why its merge did not close the card
    problem TEXT,
    -- the card's attempt that it belongs to
    attempt INTEGER NOT NULL,
    -- from submit_work alone: the validated commit and tree, and the completion that a merge will record
    head TEXT,
    tree TEXT,
    verified TEXT,
    record TEXT,
    at BIGINT NOT NULL,
    PRIMARY KEY (card_id, repository, number)
);
CREATE INDEX pull_requests_by_number ON pull_requests (repository, number);
CREATE INDEX pull_requests_of_board ON pull_requests (board_id, state)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
