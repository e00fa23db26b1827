"""Alert rules, and what they have fired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from board_mcp.board.columns.roles import first_column
from board_mcp.board.monitor.errors import error_key, find_error
from board_mcp.board.monitor.firing import THRESHOLD_KINDS
from board_mcp.board.monitor.reports import UNTRUSTED
from board_mcp.board.monitor.rollups import EXACT_MINUTES
from board_mcp.board.monitor.settings import ensure_monitor, webhook_origin
from board_mcp.board.names import choose, refuse_if_taken, shown_id
from board_mcp.board.paging import Paged, page_made_of
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import timestamp

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_ALERTS = 30
_FIRINGS_SHOWN = 15
AlertName = Annotated[str, Limit(100, 1)]
Kind = Literal["new_error", "regression", "rate", "p95"]


class Rule(TypedDict, total=False):
    action: Literal["inbox", "card", "webhook"]
    threshold: Annotated[float, Limit(10**9), "Errors, or ms"]
    windowMinutes: Annotated[int, Limit(EXACT_MINUTES, 1), "Default 5", RARE]
    environment: Annotated[Name, RARE]
    route: Annotated[Name, "For p95", RARE]


_COLUMNS = {
    **{name: name for name in ("name", "kind", "action", "threshold", "environment", "route")},
    "windowMinutes": "window_minutes",
}


class ChangedAlert(TypedDict, total=False):
    alert: int | str
    deleted: bool


class AlertView(TypedDict):
    alert: int | str
    name: str
    kind: Kind
    action: str
    threshold: float | None
    environment: str
    route: str
    windowMinutes: int | None
    enabled: bool
    lastFiredAt: str | None


class Undelivered(TypedDict):
    attempts: int
    nextAttemptAt: str | None


class Firing(TypedDict):
    id: str | None
    alert: int | str
    name: str
    text: str
    undelivered: Undelivered | None
    at: str
    error: str | None
    card: str | None
    acknowledged: bool | None


class WebhookState(TypedDict):
    origin: str | None
    waiting: int | None
    lastFailure: str | None


class Alerts(TypedDict):
    untrusted: str | None
    alerts: list[AlertView]
    fired: list[Firing]
    moreFired: int | None
    webhook: WebhookState | None


class Firings(Paged):
    firings: list[Firing]


def _alerts(board: Board) -> Sequence[Row]:
    return board.db.rows("SELECT * FROM monitor_alerts WHERE board_id = ? ORDER BY number", board.id)


def _find_alert(board: Board, wanted: str) -> Row:
    return choose(
        "alert",
        "alert",
        wanted,
        _alerts(board),
        lambda alert: [alert["name"]],
        lambda alert: [alert["number"]],
    )


def _alert_id(board: Board, number: int) -> int | str:
    return shown_id(number, [alert["name"] for alert in _alerts(board) if alert["number"] != number])


def _checked(board: Board, rule: Mapping[str, Any], number: int) -> Json:
    """The columns of a whole rule that can fire."""
    refuse_if_taken(
        "alert", rule["name"], [alert["name"] for alert in _alerts(board) if alert["number"] != number]
    )
    if (rule["kind"] in THRESHOLD_KINDS) != (rule["threshold"] is not None):
        raise invalid(
            "threshold", "is required for rate (errors in the window) and p95 (ms), and for no other kind"
        )
    if rule["route"] and rule["kind"] != "p95":
        raise invalid("route", "is only for p95")
    if rule["action"] == "card":
        first_column(board, "backlog")
    if rule["action"] == "webhook" and not ensure_monitor(board)["webhook_url"]:
        message = "No webhook is configured. An owner of the organization sets it."
        raise Refusal(
            "WEBHOOK_REQUIRED", message, field="action", next=next_call("monitor_configure", webhookUrl="…")
        )
    return {column: rule[name] for name, column in _COLUMNS.items()}


@tool(toolset="monitor", effect=Effect.WRITE)
def monitor_create_alert(board: Board, name: AlertName, kind: Kind, **rule: Unpack[Rule]) -> ChangedAlert:
    """Add an alert, by default into the inbox.

    `rate` and `p95` fire when the window holds more errors, or a higher p95, than the threshold, and again only
    after a whole window below it.
    """
    number = ensure_monitor(board)["last_alert"] + 1
    if len(_alerts(board)) >= MOST_ALERTS:
        raise Refusal("LIMIT_REACHED", f"A board has at most {MOST_ALERTS} alerts.")
    defaults = {"action": "inbox", "threshold": None, "windowMinutes": 5, "environment": "", "route": ""}
    columns = _checked(board, {**defaults, **rule, "name": name, "kind": kind}, number)
    board.db.update("monitors", {"board_id": board.id}, last_alert=number)
    board.db.insert("monitor_alerts", board_id=board.id, number=number, enabled=1, **columns)
    board.record(None, "alert_created", name)
    return {"alert": _alert_id(board, number)}


@tool(toolset="monitor", effect=Effect.WRITE)
def monitor_update_alert(
    board: Board,
    alert: AlertName,
    name: Annotated[AlertName, RARE] = "",
    enabled: bool | None = None,
    acknowledge: Annotated[bool, "Take what it has fired out of the inbox", RARE] = False,
    firing: Annotated[Name, "Acknowledge only the one with this id", RARE] = "",
    **rule: Unpack[Rule],
) -> ChangedAlert:
    """Change, pause or acknowledge an alert."""
    found = _find_alert(board, alert)
    where = {"board_id": board.id, "number": found["number"]}
    if rule or name:
        present = {field: found[column] for field, column in _COLUMNS.items()}
        columns = _checked(board, {**present, **rule, "name": name or found["name"]}, found["number"])
        board.db.update(
            "monitor_alerts", where, **columns, breached_at=None if rule else found["breached_at"]
        )
    if enabled is not None:
        board.db.update("monitor_alerts", where, enabled=int(enabled))
    if acknowledge or firing:
        fired = {"board_id": board.id, "alert": found["number"], **({"uid": firing} if firing else {})}
        if not board.db.update("monitor_firings", fired, in_inbox=0) and firing:
            raise Refusal("NOT_FOUND", "That alert has no such firing.", field="firing")
    board.record(None, "alert_updated", name or found["name"])
    return {"alert": _alert_id(board, found["number"])}


@tool(toolset="monitor", effect=Effect.GUARDED)
def monitor_delete_alert(board: Board, alert: AlertName) -> ChangedAlert:
    """Delete an alert and its history."""
    found = _find_alert(board, alert)
    for table, column in (("monitor_firings", "alert"), ("monitor_alerts", "number")):
        board.db.execute(
            f"DELETE FROM {table} WHERE board_id = ? AND {column} = ?", board.id, found["number"]
        )
    board.record(None, "alert_deleted", found["name"])
    return {"alert": found["number"], "deleted": True}


@tool(toolset="monitor", effect=Effect.READ, keep=("alerts",))
def monitor_list_alerts(board: Board) -> Alerts:
    """Alerts, and what they fired lately; what is still open comes first."""
    monitor = board.db.row("SELECT * FROM monitors WHERE board_id = ?", board.id)
    every = sorted(firings(board), key=lambda firing: not _needs_attention(firing))
    fired = [firing_view(board, firing) for firing in every[:_FIRINGS_SHOWN]]
    unsent = "SELECT COUNT(*) FROM monitor_firings WHERE board_id = ? AND due_at IS NOT NULL"
    return {
        "untrusted": UNTRUSTED if fired else None,
        "alerts": [_alert_view(board, alert) for alert in _alerts(board)],
        "fired": fired,
        "moreFired": len(every[_FIRINGS_SHOWN:]) or None,
        "webhook": {
            "origin": webhook_origin(monitor),
            "waiting": board.db.value(unsent, board.id) or None,
            "lastFailure": monitor["webhook_failure"],
        }
        if monitor
        else None,
    }


@step(effect=Effect.READ)
def list_firings(board: Board, error: Name = "", limit: PageSize = 20, cursor: Cursor = "") -> Firings:
    """All that an error has fired or, without one, all that is open or has yet to be delivered."""
    if error:
        number = find_error(board, error)["number"]
        found = [firing for firing in firings(board) if firing["error"] == number]
    else:
        found = list(filter(_needs_attention, firings(board)))
    shown, next_cursor = page_made_of(
        "firings", found, cursor, limit, lambda firing: firing_view(board, firing)
    )
    return {"total": len(found), "firings": shown, "nextCursor": next_cursor}


def _needs_attention(firing: Row) -> bool:
    return bool(firing["is_open"]) or firing["due_at"] is not None


def _undelivered(firing: Row) -> Undelivered | None:
    """Of a firing whose webhook has not been accepted. One that is given up goes to the inbox."""
    if firing["due_at"] is None and not (firing["attempts"] and firing["in_inbox"]):
        return None
    return {"attempts": firing["attempts"], "nextAttemptAt": firing["due_at"] and timestamp(firing["due_at"])}


def _alert_view(board: Board, alert: Row) -> AlertView:
    return {
        "alert": _alert_id(board, alert["number"]),
        "name": alert["name"],
        "kind": alert["kind"],
        "action": alert["action"],
        "threshold": alert["threshold"],
        "environment": alert["environment"],
        "route": alert["route"],
        "windowMinutes": alert["window_minutes"] if alert["kind"] in THRESHOLD_KINDS else None,
        "enabled": bool(alert["enabled"]),
        "lastFiredAt": alert["fired_at"] and timestamp(alert["fired_at"]),
    }


def firings(board: Board) -> Sequence[Row]:
    """Newest first. One is dealt with once its error is resolved or ignored."""
    return board.db.rows(
        "SELECT f.*, a.name, CASE WHEN f.error IS NULL OR e.status = 'unresolved' THEN f.in_inbox ELSE 0 END AS is_open"
        " FROM monitor_firings f JOIN monitor_alerts a ON a.board_id = f.board_id AND a.number = f.alert"
        " LEFT JOIN monitor_errors e ON e.board_id = f.board_id AND e.number = f.error"
        " WHERE f.board_id = ? ORDER BY f.at DESC, f.error DESC",
        board.id,
    )


def firing_view(board: Board, firing: Row) -> Firing:
    return {
        "id": firing["uid"],
        "alert": _alert_id(board, firing["alert"]),
        "name": firing["name"],
        "text": firing["text"],
        "undelivered": _undelivered(firing),
        "at": timestamp(firing["at"]),
        "error": firing["error"] and error_key(firing["error"]),
        "card": firing["card_id"] and board.key(firing["card_id"]),
        "acknowledged": not firing["is_open"],
    }
