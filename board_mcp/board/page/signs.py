"""Numbers that change when what a page shows has changed. They are equal on every replica."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from zlib import crc32

from board_mcp.board.claims.claim import stalled_claims
from board_mcp.board.transaction import Account, Board

_NEWEST_EVENT = "(SELECT COALESCE(MAX(id), 0) FROM events WHERE board_id = b.id) AS newest_event"
_ABOVE_BOARDS = (
    "SELECT * FROM boards ORDER BY id",
    "SELECT org_id, user_id, role FROM members ORDER BY 1, 2",
    "SELECT uid FROM invitations ORDER BY 1",
    "SELECT uid FROM tokens WHERE kind <> 'browser' ORDER BY 1",
)
_MONITOR = "SELECT minute, errors_used, spans_used, webhook_failure FROM monitors WHERE board_id = ?"
_FIRINGS = "SELECT COUNT(*), MAX(at) FROM monitor_firings WHERE board_id = ? AND in_inbox = 1"
_PROGRESS = "SELECT MAX(at) FROM agent_progress WHERE board_id = ?"


def checksum(rows: Iterable[Iterable[object]]) -> int:
    return crc32(repr(list(map(tuple, rows))).encode())


def read_signs(account: Account, uids: Collection[str], *, in_full: bool) -> dict[str, dict[str, int]]:
    """The newest event of each board and, in full, also what is no event."""
    db = account.db
    signs: dict[str, dict[str, int]] = {uid: {} for uid in uids}
    for row in db.rows_among(f"SELECT b.*, {_NEWEST_EVENT} FROM boards b WHERE b.uid IN ({{among}})", uids):
        signs[row["uid"]]["event"] = row["newest_event"]
        if in_full:
            signs[row["uid"]]["stalled"] = checksum([stalled_claims(Board(account, row))])
            signs[row["uid"]]["alerts"] = checksum(db.rows(_FIRINGS, row["id"]))
            signs[row["uid"]]["agents"] = checksum(db.rows(_PROGRESS, row["id"]))
            signs[row["uid"]]["monitor"] = checksum(db.rows(_MONITOR, row["id"]))
    if in_full:
        accounts = checksum(row for query in _ABOVE_BOARDS for row in db.rows(query))
        for found in signs.values():
            found["accounts"] = accounts
    return signs
