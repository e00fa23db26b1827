"""A blocked or cancelled card holds its descendants back, and an epic can become ready work."""

from __future__ import annotations

from board_mcp.store.database import Database

_CHANGES = """
DROP INDEX cards_ready;
CREATE INDEX cards_ready ON cards (board_id, priority, position, id)
    WHERE state = 'todo' AND waiting = 0 AND blocked = 0;
UPDATE cards SET blocked_reason = NULL WHERE blocked = 0 AND blocked_reason IS NOT NULL;
UPDATE cards SET waiting = 1 WHERE type = 'epic' AND waiting = 0
    AND NOT EXISTS (SELECT 1 FROM cards child WHERE child.parent_id = cards.id AND child.state = 'done');
UPDATE cards SET waiting = 1 WHERE waiting = 0 AND id IN (
    WITH RECURSIVE below(id, state) AS (
        SELECT child.id, child.state FROM cards child JOIN cards stopped ON stopped.id = child.parent_id
        WHERE stopped.state = 'cancelled' OR (stopped.blocked = 1 AND stopped.closed = 0)
        UNION
        SELECT child.id, child.state FROM below JOIN cards child ON child.parent_id = below.id
        WHERE below.state <> 'deleted'
    )
    SELECT id FROM below
)
"""


def apply(db: Database) -> None:
    db.define(_CHANGES)
