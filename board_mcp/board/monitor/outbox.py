"""Webhooks that wait to be sent. One is leased and settled in two transactions, and sent between them."""

from __future__ import annotations

from typing import NamedTuple

from board_mcp.board.monitor.errors import error_key
from board_mcp.board.monitor.reports import UNTRUSTED
from board_mcp.store.database import Database
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import to_bytes

# Before each further attempt. The first also outlasts an attempt, so that no other replica repeats that.
RETRY_MINUTES = (1, 5, 15, 60, 240)


class Delivery(NamedTuple):
    board_id: int
    uid: str
    attempt: int
    url: str | None
    secret: str
    may_be_private: bool
    body: bytes


def due(db: Database) -> list[tuple[int, str]]:
    query = "SELECT board_id, uid FROM monitor_firings WHERE due_at <= ? ORDER BY due_at LIMIT 20"
    return [(board_id, uid) for board_id, uid in db.rows(query, clock.now())]


def lease(db: Database, board_id: int, uid: str) -> Delivery | None:
    """None if another process was quicker."""
    db.lock_board(board_id)
    row = db.row(
        "SELECT f.*, a.name, a.kind, b.name AS board, m.webhook_url, m.webhook_secret, m.webhook_trusted"
        " FROM monitor_firings f JOIN monitor_alerts a ON a.board_id = f.board_id AND a.number = f.alert"
        " JOIN monitors m ON m.board_id = f.board_id JOIN boards b ON b.id = f.board_id"
        " WHERE f.board_id = ? AND f.uid = ? AND f.due_at <= ?",
        *(board_id, uid, clock.now()),
    )
    if row is None:
        return None
    attempt = row["attempts"] + 1
    due_at = clock.now() + RETRY_MINUTES[min(attempt, len(RETRY_MINUTES)) - 1] * clock.MINUTE
    db.update("monitor_firings", {"board_id": board_id, "uid": uid}, attempts=attempt, due_at=due_at)
    error = row["error"] and error_key(row["error"])
    body = {
        "id": uid,
        # Chat services show `text` and act on mentions in it, so it holds nothing that was reported.
        "text": f"{row['board']}: the alert {row['name']} fired ({error or row['text']})",
        "board": row["board"],
        "alert": row["name"],
        "kind": row["kind"],
        "at": clock.timestamp(row["at"]),
        "error": error,
        "detail": row["text"],
        "untrusted": UNTRUSTED,
    }
    trusted = bool(row["webhook_trusted"])
    return Delivery(
        board_id, uid, attempt, row["webhook_url"], row["webhook_secret"], trusted, to_bytes(body)
    )


def settle(db: Database, delivery: Delivery, failure: str | None) -> None:
    """What cannot be delivered goes to the inbox."""
    db.lock_board(delivery.board_id)
    db.update("monitors", {"board_id": delivery.board_id}, webhook_failure=failure)
    if not failure or not delivery.url or delivery.attempt > len(RETRY_MINUTES):
        where = {"board_id": delivery.board_id, "uid": delivery.uid}
        db.update("monitor_firings", where, due_at=None, in_inbox=int(bool(failure)))
