"""Bounds what a board's monitor keeps: by age, and by number where a flood would outrun that."""

from __future__ import annotations

from board_mcp.board.monitor.rollups import DAY_GRAIN, GRAINS, METRICS, MINUTES_KEPT
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.system.clock import DAY, HOUR, MINUTE

MOST_ERRORS = 5000
MOST_EVENTS = MOST_SAMPLES = 10_000
MOST_PENDING = 50_000
MOST_FIRINGS = 1000
_WAIT = {"spans": 15 * MINUTE, "vitals": 15 * MINUTE, "page": DAY}
_IS_LATEST = (
    "number = (SELECT count FROM monitor_errors e WHERE e.board_id = t.board_id AND e.number = t.error)"
)


def prune(board: Board, monitor: Row) -> None:
    def delete(table: str, condition: str, *values: object) -> int:
        return board.db.execute(
            f"DELETE FROM monitor_{table} WHERE board_id = ? AND {condition}", board.id, *values
        )

    def cap(table: str, most: int, key: str, first_to_go: str) -> int:
        excess = board.db.value(f"SELECT COUNT(*) FROM monitor_{table} WHERE board_id = ?", board.id) - most
        losers = f"SELECT {key} FROM monitor_{table} t WHERE board_id = ? ORDER BY {first_to_go} LIMIT ?"
        return delete(table, f"({key}) IN ({losers})", board.id, excess) if excess > 0 else 0

    oldest = board.now - monitor["retention_days"] * DAY
    for table in ("events", "samples", "firings", "refusals"):
        delete(table, "at < ?", oldest)
    for kind, wait in _WAIT.items():
        delete("pending", "kind = ? AND at < ?", kind, board.now - wait)
    # Figures are kept twice as long, for comparing with the period before.
    days = 2 * monitor["retention_days"] + 1
    for metric in METRICS:
        for grain in GRAINS:
            first = board.now // MINUTE - (MINUTES_KEPT if grain == 1 else days * DAY_GRAIN)
            delete("rollups", "metric = ? AND grain = ? AND slot < ?", metric, grain, first)
    # An error that someone has acted on stays, so that its return is recognised.
    untouched = "card_id IS NULL AND status = 'unresolved'"
    delete("errors", f"{untouched} AND last_seen < ?", oldest)
    if cap("errors", MOST_ERRORS, "number", f"({untouched}) DESC, count, last_seen"):
        delete("events", "error NOT IN (SELECT number FROM monitor_errors WHERE board_id = ?)", board.id)
    cap("events", MOST_EVENTS, "error, number", f"({_IS_LATEST}), at")
    # The last hour's stay longest, and then each route's slowest of each day.
    rank = f"ROW_NUMBER() OVER (PARTITION BY route, at / {DAY} ORDER BY ms DESC)"
    cap("samples", MOST_SAMPLES, "uid", f"at > {board.now - HOUR}, {rank} DESC, ms")
    cap("pending", MOST_PENDING, "kind, uid", "at")
    cap("firings", MOST_FIRINGS, "uid", "at")
    board.db.update("monitors", {"board_id": board.id}, pruned_at=board.now)
