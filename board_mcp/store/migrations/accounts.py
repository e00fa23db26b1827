"""What a team server adds: ways to sign in, and its memory of clients. Secrets are kept only as hashes."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE logins (
    user_id {serial} REFERENCES users,
    -- the user's name and e-mail, folded
    name TEXT NOT NULL UNIQUE,
    email TEXT UNIQUE,
    password TEXT,
    is_admin INTEGER NOT NULL
);
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    user_id BIGINT NOT NULL REFERENCES logins ON DELETE CASCADE,
    -- key, login or browser
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
) {clustered};
CREATE INDEX tokens_of_user ON tokens (user_id);
CREATE TABLE invitations (
    hash TEXT PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    -- setup, member or password
    kind TEXT NOT NULL,
    org_id BIGINT REFERENCES organizations,
    role TEXT,
    email TEXT,
    -- who invites, or whose password is set
    user_id BIGINT REFERENCES logins ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE TABLE device_codes (
    hash TEXT PRIMARY KEY,
    code TEXT NOT NULL UNIQUE,
    client TEXT NOT NULL,
    -- pending, approved or denied
    state TEXT NOT NULL,
    user_id BIGINT REFERENCES logins ON DELETE CASCADE,
    polled_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE TABLE attempts (
    bucket TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE TABLE heartbeats (
    user_id BIGINT NOT NULL,
    session TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (user_id, session)
) {clustered};
CREATE TABLE answered_requests (
    user_id BIGINT NOT NULL,
    uid TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    answer TEXT,
    PRIMARY KEY (user_id, uid)
);
CREATE TABLE github_webhooks (
    org_id {serial} REFERENCES organizations,
    -- not hashed: checking a signature needs it
    secret TEXT NOT NULL
)
"""


def apply(db: Database) -> None:
    db.define(TABLES)
