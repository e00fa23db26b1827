"""Indexes from which reports read done cards, and the few among them that need a second look."""

from __future__ import annotations

from board_mcp.store.database import Database

_INDEXES = """
CREATE INDEX cards_done ON cards (board_id, closed_at, id, type, verified, ground, sprint, created_at, state)
    WHERE state = 'done';
CREATE INDEX bodies_with_notes ON card_bodies (card_id) WHERE lists LIKE '%"unverifiedClaims":%';
CREATE INDEX events_of_accepting ON events (card_id, kind) WHERE kind = 'accepted' AND data IS NOT NULL;
CREATE INDEX events_of_validating ON events (card_id, kind, id, data) WHERE kind = 'validated';
CREATE INDEX events_of_reopening ON events (card_id, from_state, id, to_state) WHERE from_state = 'done'
"""


def apply(db: Database) -> None:
    db.define(_INDEXES)
