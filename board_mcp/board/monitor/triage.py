"""The monitor's sections of the inbox."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.monitor.alerts import Firing, firing_view, firings
from board_mcp.board.monitor.errors import card_of, error_key
from board_mcp.board.monitor.reports import UNTRUSTED
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import shorten

_WITHOUT_CARD = (
    "FROM monitor_errors e LEFT JOIN cards c ON c.id = e.card_id WHERE e.board_id = ? AND e.status = 'unresolved'"
    " AND (c.id IS NULL OR c.state IN ('done', 'cancelled', 'deleted'))"
)


class ErrorToTriage(TypedDict):
    error: str
    title: str
    count: int
    regression: bool | None
    next: str


class FiringToTriage(Firing):
    next: str


class ErrorSection(TypedDict, total=False):
    total: int
    untrusted: str
    items: list[ErrorToTriage]


class AlertSection(TypedDict, total=False):
    total: int
    untrusted: str
    items: list[FiringToTriage]


def errors_without_card(board: Board, limit: int) -> ErrorSection:
    """And those that have come back after their card was done, or whose card was cancelled."""

    def item(error: Row) -> ErrorToTriage:
        key, card = error_key(error["number"]), card_of(board, error)
        reopening = next_call("move_card", card=card.key, column="todo") if card else None
        return {
            "error": key,
            "title": shorten(error["title"], 100),
            "count": error["count"],
            "regression": bool(error["regressed"]) or None,
            "next": reopening or next_call("monitor_create_card_from_error", error=key),
        }

    query = f"SELECT e.* {_WITHOUT_CARD} ORDER BY e.regressed DESC, e.count DESC, e.number LIMIT ?"
    items = list(map(item, board.db.rows(query, board.id, limit)))
    total = board.db.value(f"SELECT COUNT(*) {_WITHOUT_CARD}", board.id)
    return {"total": total, "untrusted": UNTRUSTED, "items": items} if total else {}


def fired_alerts(board: Board, limit: int) -> AlertSection:
    waiting = [firing for firing in firings(board) if firing["is_open"]]
    items: list[FiringToTriage] = [
        {
            **firing_view(board, firing),
            "text": shorten(firing["text"], 120),
            "acknowledged": None,
            "id": None,
            "next": next_call("monitor_update_alert", alert=firing["alert"], firing=firing["uid"]),
        }
        for firing in waiting[:limit]
    ]
    return {"total": len(waiting), "untrusted": UNTRUSTED, "items": items} if waiting else {}
