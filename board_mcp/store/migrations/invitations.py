"""An invitation can be for a person who is on the cards already, and an owner can issue a password link."""

from __future__ import annotations

from board_mcp.store.database import Database

CHANGES = """
ALTER TABLE invitations ADD COLUMN person_id BIGINT REFERENCES users;
ALTER TABLE invitations ADD COLUMN issuer_id BIGINT REFERENCES users
"""


def apply(db: Database) -> None:
    db.define(CHANGES)
