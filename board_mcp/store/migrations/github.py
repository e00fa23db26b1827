"""A pull request is known by its repository's id, and keeps its target and the time of its latest news."""

from __future__ import annotations

from board_mcp.store.database import Database

_CHANGES = """
ALTER TABLE pull_requests ADD COLUMN repository_id BIGINT;
ALTER TABLE pull_requests ADD COLUMN base TEXT;
ALTER TABLE pull_requests ADD COLUMN news_at TEXT;
DROP INDEX pull_requests_by_number;
CREATE INDEX pull_requests_by_number ON pull_requests (number)
"""


def apply(db: Database) -> None:
    db.define(_CHANGES)
