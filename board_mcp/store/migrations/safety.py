"""Boards that are put away, cards that are erased, imports that arrive in parts, and check logs without secrets."""

from __future__ import annotations

import json

from board_mcp.store.database import Database, in_batches
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.scrubbing import scrub_all

TABLES = """
-- active, archived or deleted
ALTER TABLE boards ADD COLUMN state TEXT NOT NULL DEFAULT 'active';
-- JSON: files and habits may still name it so
ALTER TABLE boards ADD COLUMN former_names TEXT NOT NULL DEFAULT '[]';
CREATE INDEX card_origins_by_name ON card_origins (LOWER(name), card_id) WHERE name IS NOT NULL;
CREATE TABLE uploads (
    user_id BIGINT NOT NULL,
    uid TEXT NOT NULL,
    number INTEGER NOT NULL,
    expires_at BIGINT NOT NULL,
    part TEXT NOT NULL,
    PRIMARY KEY (user_id, uid, number)
)
"""

_CAPTURED = ("log", "steps", "checks", "verification")  # keys of a run, and of a completion
_COUNTED = ("board_id", "column_id", "state", "closed", "type", "priority", "waiting", "blocked")
_UNCOUNT = "UPDATE card_counts SET count = count - 1 WHERE " + " AND ".join(
    f"{name} = OLD.{name}" for name in _COUNTED
)


def apply(db: Database) -> None:
    db.define(TABLES)
    db.define_trigger("uncount_erased_card", "DELETE ON cards", _UNCOUNT)
    db.execute("DELETE FROM answered_requests")  # answers to clients that are now refused, with logs in them
    scrub_logs(db)


def _scrubbed(stored: str) -> str:
    content = json.loads(stored)
    return compact({**content, **{name: scrub_all(content[name]) for name in _CAPTURED if name in content}})


def scrub_logs(db: Database) -> None:
    for table, column in (("validation_runs", "run"), ("completions", "record"), ("pull_requests", "record")):
        for cards in in_batches(db.column(f"SELECT DISTINCT card_id FROM {table}"), 100):
            query = (
                f"SELECT card_id, {column} FROM {table} WHERE card_id IN ({{among}}) AND {column} IS NOT NULL"
            )
            for card_id, stored in db.rows_among(query, cards):
                if (scrubbed := _scrubbed(stored)) != stored:
                    db.update(table, {"card_id": card_id, column: stored}, **{column: scrubbed})
    if db.value("SELECT 1 FROM users LIMIT 1"):  # a new store has nothing to wipe
        db.give_back_space(wiping=True)
