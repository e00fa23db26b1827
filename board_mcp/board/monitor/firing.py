"""When an alert fires, and what that does. It is decided in the transaction that stores the cause, and so once."""

from __future__ import annotations

from collections.abc import Sequence

from board_mcp.board.monitor.errors import add_backlog_card, card_for, error_key, find_error
from board_mcp.board.monitor.scope import Scope
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import HOUR, MINUTE
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.text import count_of, fold

THRESHOLD_KINDS = ("rate", "p95")
FIRINGS_PER_HOUR = 20  # of one alert, since anyone can invent errors
FEWEST_REQUESTS = 5  # for a p95 that means something
_HEADLINES = {"new_error": "New error", "regression": "Regression of"}


def enabled_alerts(board: Board) -> Sequence[Row]:
    return board.db.rows("SELECT * FROM monitor_alerts WHERE board_id = ? AND enabled = 1", board.id)


def check_error(board: Board, alerts: Sequence[Row], kind: str, number: int, environments: list[str]) -> None:
    """The error is new, or back, in these environments. "" stands for the board as a whole."""
    for alert in alerts:
        if alert["kind"] == kind and fold(alert["environment"]) in map(fold, environments):
            error = find_error(board, str(number))
            _fire(board, alert, f"{_HEADLINES[kind]} {error_key(number)}: {error['title']}", error)


def check_thresholds(board: Board, alerts: Sequence[Row], *, has_errors: bool, has_requests: bool) -> None:
    for alert in alerts:
        if {"rate": has_errors, "p95": has_requests}.get(alert["kind"]) and (text := _breach(board, alert)):
            board.db.update("monitor_alerts", _where(board, alert), breached_at=board.now)
            if board.now - (alert["breached_at"] or 0) > (alert["window_minutes"] + 1) * MINUTE:
                _fire(board, alert, text, None)


def _breach(board: Board, alert: Row) -> str | None:
    scope = Scope(board, {"period": f"{alert['window_minutes']}m", "environment": alert["environment"]})
    within = f"in {count_of(alert['window_minutes'], 'minute')}, above {alert['threshold']:g}"
    if alert["kind"] == "rate":
        count = scope.count("errors")
        return f"{count_of(count, 'error')} {within}" if count > alert["threshold"] else None
    requests = scope.requests(alert["route"])
    p95 = requests.percentile(95)
    return (
        f"p95 of {p95} ms {within}"
        if requests.count >= FEWEST_REQUESTS and p95 > alert["threshold"]
        else None
    )


def _where(board: Board, alert: Row) -> dict[str, int]:
    return {"board_id": board.id, "number": alert["number"]}


def _fire(board: Board, alert: Row, text: str, error: Row | None) -> None:
    query = "SELECT COUNT(*) FROM monitor_firings WHERE board_id = ? AND alert = ? AND at > ?"
    if board.db.value(query, board.id, alert["number"], board.now - HOUR) >= FIRINGS_PER_HOUR:
        return
    card = None
    if alert["action"] == "card" and any(column.role == "backlog" for column in board.columns.values()):
        description = (
            f"The alert {alert['name']} fired: {text}. Start with `{next_call('monitor_overview')}`."
        )
        card = (
            card_for(board, error, "high")
            if error
            else add_backlog_card(board, f"{alert['name']}: {text}", description, "high")
        )
    is_webhook = alert["action"] == "webhook"
    board.db.insert(
        "monitor_firings",
        board_id=board.id,
        uid=random_id(),
        alert=alert["number"],
        at=board.now,
        error=error and error["number"],
        card_id=card and card.id,
        in_inbox=int(not is_webhook and (card is None or bool(card.closed))),
        due_at=board.now if is_webhook else None,
        text=text,
    )
    board.db.update("monitor_alerts", _where(board, alert), fired_at=board.now)
    board.record(None, "alert_fired", alert["name"])
