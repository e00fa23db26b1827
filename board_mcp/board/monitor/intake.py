"""Takes reports in, within their key's rate limit. The key alone opens the board."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from board_mcp.board.cards.history import comment
from board_mcp.board.monitor import firing
from board_mcp.board.monitor.errors import card_of, error_key
from board_mcp.board.monitor.reports import Event, IngestedBatch
from board_mcp.board.monitor.retention import prune
from board_mcp.board.monitor.rollups import Additions
from board_mcp.board.monitor.samples import store_timings
from board_mcp.board.transaction import Account, Board, Caller
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.system.clock import DAY, MINUTE
from board_mcp.toolkit.system.jsontext import compact

EVENTS_KEPT = 25  # of one error
SPANS_PER_EVENT = 10  # the rate limit on spans, as a multiple of that on errors
_MOST_ENVIRONMENTS = 50
_EVENT_COLUMNS = ("board_id", "error", "number", "uid", "at", "platform", "environment", "release", "data")


def monitor_with_key(db: Database, key: str) -> Row | None:
    return db.row(
        "SELECT m.* FROM monitors m JOIN boards b ON b.id = m.board_id WHERE m.ingest_key = ? AND b.state = 'active'",
        key,
    )


def open_for_writing(db: Database, board_id: int) -> tuple[Board, Row]:
    """The board, locked and in the name of whoever set its monitor up, and that monitor."""
    db.lock_board(board_id)
    monitor = db.rows("SELECT * FROM monitors WHERE board_id = ?", board_id)[0]
    account = Account(
        db,
        Caller(monitor["user_id"], None, "monitor", lambda user_id, session: True, agent="monitor"),
        {},
        writing=True,
    )
    board = Board(account, db.rows("SELECT * FROM boards WHERE id = ?", board_id)[0])
    return board, monitor


class Allowance:
    """What is left of a key's current minute."""

    def __init__(self, monitor: Row, now: int) -> None:
        self.minute = now // MINUTE
        is_current = monitor["minute"] == self.minute
        self.used = {kind: monitor[f"{kind}_used"] if is_current else 0 for kind in ("errors", "spans")}
        self._most = {
            "errors": monitor["events_per_minute"],
            "spans": monitor["events_per_minute"] * SPANS_PER_EVENT,
        }

    def left(self, kind: str) -> int:
        return max(int(self._most[kind] - self.used[kind]), 0)

    def exhausted(self) -> set[str]:
        return {kind for kind in self.used if not self.left(kind)}


def take(db: Database, board_id: int, reports: Sequence[IngestedBatch]) -> list[set[str]]:
    """Store what the rate limit allows. Returns, for each report, the kinds of which something was dropped."""
    board, monitor = open_for_writing(db, board_id)
    allowance, taken = Allowance(monitor, board.now), IngestedBatch()
    was_exhausted = allowance.exhausted()
    dropped = []
    for report in reports:
        errors_left, spans_left = allowance.left("errors"), allowance.left("spans")
        dropped.append({"errors"} if report.error_cost > errors_left else set())
        taken.events += report.events[:errors_left]
        taken.refusals += report.refusals[:errors_left]
        allowance.used["errors"] += report.error_cost
        if spans_left:  # a batch goes in whole, since half of one would skew the figures
            taken.add_timings(report)
            allowance.used["spans"] += report.span_cost
        elif report.span_cost:
            dropped[-1].add("spans")
    if allowance.exhausted() and not was_exhausted:
        taken.refusals.append("rate_limit")
    used = {f"{kind}_used": count for kind, count in allowance.used.items()}
    db.update("monitors", {"board_id": board.id}, minute=allowance.minute, **used)
    _store(board, monitor, taken)
    if board.now - monitor["pruned_at"] >= MINUTE:
        prune(board, monitor)
    return dropped


def _store(board: Board, monitor: Row, report: IngestedBatch) -> None:
    additions, alerts = Additions(board), firing.enabled_alerts(board)
    by_error = defaultdict(list)
    for event in report.events:
        if board.now - event.at < monitor["retention_days"] * DAY:
            by_error[event.fingerprint].append(event)
    for events in by_error.values():
        _store_events(board, events, additions, alerts)
    store_timings(board, report, additions)
    additions.save()
    firing.check_thresholds(board, alerts, has_errors=bool(by_error), has_requests=bool(report.requests))
    for reason, count in Counter(report.refusals).items():
        board.db.execute(
            "INSERT INTO monitor_refusals VALUES (?, ?, ?, ?) ON CONFLICT (board_id, reason)"
            " DO UPDATE SET count = monitor_refusals.count + excluded.count, at = excluded.at",
            *(board.id, reason, count, board.now),
        )


def _store_events(board: Board, events: list[Event], additions: Additions, alerts: Sequence[Row]) -> None:
    """All of one error."""
    db = board.db
    query = "SELECT * FROM monitor_errors WHERE board_id = ? AND fingerprint = ?"
    error = db.row(query, board.id, events[0].fingerprint) or _add_error(board, events[0])
    of_error = board.id, error["number"]
    seen = db.column("SELECT uid FROM monitor_events WHERE board_id = ? AND error = ?", *of_error)
    events = sorted(
        {event.uid: event for event in events if event.uid not in seen}.values(), key=lambda e: e.at
    )
    if not events:
        return
    count, latest = error["count"] + len(events), events[-1]
    changes: dict[str, object] = {"count": count, "first_seen": min(error["first_seen"], events[0].at)}
    if latest.at >= error["last_seen"]:
        changes.update(
            last_seen=latest.at, last_release=latest.source.release, title=latest.title, level=latest.level
        )
    # An event that was on its way when the error was resolved is no regression.
    returned = [
        event for event in events if error["status"] == "resolved" and event.at >= error["resolved_at"]
    ]
    if returned:
        changes.update(status="unresolved", regressed=1)
    known = [] if returned else json.loads(error["environments"])
    fresh = sorted({event.source.environment for event in returned or events} - {*known})
    fresh = fresh[: _MOST_ENVIRONMENTS - len(known)]
    changes["environments"] = compact(known + fresh)
    db.update("monitor_errors", {"board_id": board.id, "number": error["number"]}, **changes)
    numbered = list(enumerate(events, error["count"] + 1))[-EVENTS_KEPT:]
    db.insert_many(
        "monitor_events",
        _EVENT_COLUMNS,
        [(*of_error, number, event.uid, event.at, *event.source, event.data) for number, event in numbered],
    )
    if count > EVENTS_KEPT:
        oldest = "DELETE FROM monitor_events WHERE board_id = ? AND error = ? AND number <= ?"
        db.execute(oldest, *of_error, count - EVENTS_KEPT)
    for event in events:
        additions.count("errors", event.at, event.source)
        additions.count("error", event.at, event.source, str(error["number"]))
    if returned and (card := card_of(board, error)):
        comment(board, card, f"The production error {error_key(error['number'])} has come back.")
    if fresh and (returned or error["status"] == "unresolved"):
        kind = "regression" if returned or error["regressed"] else "new_error"
        firing.check_error(board, alerts, kind, error["number"], fresh if known else ["", *fresh])


def _add_error(board: Board, event: Event) -> Row:
    board.db.execute("UPDATE monitors SET last_error = last_error + 1 WHERE board_id = ?", board.id)
    number = board.db.value("SELECT last_error FROM monitors WHERE board_id = ?", board.id)
    board.db.insert(
        "monitor_errors",
        board_id=board.id,
        number=number,
        fingerprint=event.fingerprint,
        status="unresolved",
        count=0,
        first_seen=event.at,
        last_seen=event.at,
        first_release=event.source.release,
        last_release=event.source.release,
        platform=event.source.platform,
        level=event.level,
        culprit=event.culprit,
        title=event.title,
    )
    return board.db.rows("SELECT * FROM monitor_errors WHERE board_id = ? AND number = ?", board.id, number)[
        0
    ]
