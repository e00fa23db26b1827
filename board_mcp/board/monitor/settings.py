"""A board's monitor: its DSN, its limits and its webhook."""

from __future__ import annotations

from typing import Annotated, TypedDict, cast
from urllib.parse import urlsplit

from board_mcp.board.monitor.scope import MOST_DAYS
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.http import origin_of

RETENTION_DAYS = 30
EVENTS_PER_MINUTE = 6000
_IS_ADMINISTRATOR = "SELECT is_admin FROM logins WHERE user_id = ?"
_CHANGE_NAMES = {
    "ingest_key": "a new DSN",
    "retention_days": "how long events are kept",
    "events_per_minute": "the rate limit",
    "webhook_url": "the webhook",
}
Address = Annotated[str, Limit(2000)]


class MonitorLimits(TypedDict):
    retentionDays: int
    eventsPerMinute: int


class MonitorSetup(MonitorLimits, total=False):
    dsn: str
    note: str


class MonitorSettings(MonitorLimits):
    webhook: str | None
    webhookSecret: str | None


def ensure_monitor(board: Board) -> Row:
    board.db.execute(
        "INSERT INTO monitors (board_id, ingest_key, user_id, retention_days, events_per_minute)"
        " VALUES (?, ?, ?, ?, ?) ON CONFLICT (board_id) DO NOTHING",
        *(board.id, random_id(32), board.user_id, RETENTION_DAYS, EVENTS_PER_MINUTE),
    )
    return board.db.rows("SELECT * FROM monitors WHERE board_id = ?", board.id)[0]


def _limits(monitor: Row) -> MonitorLimits:
    return {"retentionDays": monitor["retention_days"], "eventsPerMinute": monitor["events_per_minute"]}


@tool(toolset="monitor", effect=Effect.WRITE)
def monitor_setup(
    board: Board,
    url: Annotated[Address, "Where applications reach the server, if not where you do", RARE] = "",
) -> MonitorSetup:
    """The DSN with which a Sentry SDK reports to this board.

    Calling it again gives the same DSN.
    """
    if not url:
        raise invalid("url", "is required here: the address at which applications reach this server")
    scheme, _, host = str(origin_of(url)).partition("://")
    monitor = ensure_monitor(board)
    dsn = f"{scheme}://{monitor['ingest_key']}@{host}{urlsplit(url).path.rstrip('/')}/{board.id}"
    return cast(MonitorSetup, {"dsn": dsn, **_limits(monitor)})


@tool(toolset="monitor", effect=Effect.GUARDED)
def monitor_configure(
    board: Board,
    rotate_key: Annotated[bool, "Stop accepting the present DSN", RARE] = False,
    retention_days: Annotated[int, Limit(MOST_DAYS, 1), RARE] = 0,
    events_per_minute: Annotated[
        int, Limit(1_000_000, 1), "Errors; spans may be ten times as many", RARE
    ] = 0,
    webhook_url: Annotated[Address | None, "Where webhook alerts go; empty removes it", RARE] = None,
) -> MonitorSettings:
    """Owners: set retentionDays, eventsPerMinute, webhookUrl or rotateKey.

    A new webhook's signing secret is shown once.
    """
    query = "SELECT role FROM members WHERE user_id = ? AND org_id = ?"
    if board.db.value(query, board.user_id, board.org_id) != "owner":
        raise Refusal("FORBIDDEN", "Only an owner of the organization can configure its monitor.")
    ensure_monitor(board)
    given = {
        "ingest_key": rotate_key and random_id(32),
        "retention_days": retention_days,
        "events_per_minute": events_per_minute,
    }
    changes: Json = {name: value for name, value in given.items() if value}
    if webhook_url is not None:
        changes.update(_webhook(board, webhook_url.strip()))
    if changes:
        board.db.update("monitors", {"board_id": board.id}, **changes)
        board.record(
            None,
            "monitor_configured",
            ", ".join(_CHANGE_NAMES[name] for name in changes if name in _CHANGE_NAMES),
        )
    monitor = ensure_monitor(board)
    return {
        **_limits(monitor),
        "webhook": webhook_origin(monitor),
        "webhookSecret": changes.get("webhook_secret"),
    }


def webhook_origin(monitor: Row) -> str | None:
    """The rest of a webhook's address is often its password."""
    return str(origin_of(monitor["webhook_url"])) if monitor["webhook_url"] else None


def _webhook(board: Board, url: str) -> Json:
    query = "SELECT is_local FROM users WHERE id = ?"
    runs_the_server = (
        board.db.value(query, board.user_id) or board.db.value(_IS_ADMINISTRATOR, board.user_id) or 0
    )
    if url:
        origin = origin_of(url)
        if not (url.isascii() and url.isprintable()) or " " in url or "@" in urlsplit(url).netloc:
            raise invalid("webhookUrl", "must be percent-encoded, and hold no user or password")
        if not runs_the_server and (origin.scheme != "https" or origin.is_loopback):
            raise invalid("webhookUrl", "must be a public https:// address, unless an administrator sets it")
    return {
        "webhook_url": url or None,
        "webhook_secret": random_id(48) if url else None,
        "webhook_trusted": runs_the_server,
        "webhook_failure": None,
    }
