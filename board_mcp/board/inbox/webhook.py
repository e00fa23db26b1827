"""New items for the board's webhook. A delivery is leased and settled in two transactions, and sent between them."""

from __future__ import annotations

import json
from typing import NamedTuple

from board_mcp.board.inbox.items import Item
from board_mcp.board.inbox.sources import waiting_for_a_person
from board_mcp.board.monitor.outbox import RETRY_MINUTES, Delivery
from board_mcp.board.transaction import Board
from board_mcp.store.database import Database
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact, to_bytes
from board_mcp.toolkit.system.text import count_of

MOST_WATCHED = 5000
_MOST_SENT_AT_ONCE = 20
_SENT_FIELDS = ("id", "kind", "card", "title", "at", "by", "text")


class InboxNews(NamedTuple):
    items: list[Item]
    sent: list[str]  # what has been sent and still waits, once these are


def is_on(board: Board) -> bool:
    return bool(board.db.value("SELECT 1 FROM inbox_webhooks WHERE board_id = ?", board.id))


def switch(board: Board, *, on: bool) -> None:
    """What waits already is not sent."""
    board.db.execute("DELETE FROM inbox_webhooks WHERE board_id = ?", board.id)
    if not on:
        return
    if not board.db.value("SELECT webhook_url FROM monitors WHERE board_id = ?", board.id):
        setting = next_call("monitor_configure", webhookUrl="…")
        raise Refusal("WEBHOOK_REQUIRED", "The board has no webhook yet.", next=setting)
    waiting = [item["id"] for item in waiting_for_a_person(board, MOST_WATCHED).items]
    board.db.insert("inbox_webhooks", board_id=board.id, sent=compact(waiting), failures=0, due_at=0)


def boards_due(db: Database) -> list[int]:
    return db.column(
        "SELECT w.board_id FROM inbox_webhooks w JOIN monitors m ON m.board_id = w.board_id"
        " WHERE w.due_at <= ? AND m.webhook_url IS NOT NULL",
        clock.now(),
    )


def news_of(board: Board) -> InboxNews | None:
    """None if there is none, or if another process is sending it."""
    query = "SELECT sent FROM inbox_webhooks WHERE board_id = ? AND due_at <= ?"
    stored = board.db.value(query, board.id, board.now)
    if stored is None:
        return None
    sent, waiting = set(json.loads(stored)), waiting_for_a_person(board, MOST_WATCHED).items
    new = [item for item in waiting if item["id"] not in sent][:_MOST_SENT_AT_ONCE]
    if not new:
        return None
    return InboxNews(new, [item["id"] for item in waiting if item["id"] in sent or item in new])


def lease(board: Board, news: InboxNews) -> Delivery:
    attempt = board.db.value("SELECT failures FROM inbox_webhooks WHERE board_id = ?", board.id) + 1
    due_at = board.now + RETRY_MINUTES[min(attempt, len(RETRY_MINUTES)) - 1] * clock.MINUTE
    board.db.update("inbox_webhooks", {"board_id": board.id}, failures=attempt, due_at=due_at)
    monitor = board.db.rows("SELECT * FROM monitors WHERE board_id = ?", board.id)[0]
    named = ", ".join(f"{item['card'] or ''} {item['kind']}".strip() for item in news.items)
    body = {
        "id": random_id(),
        # Chat services show `text` and act on mentions in it, so it holds nothing that an agent wrote.
        "text": f"{board.name}: {count_of(len(news.items), 'new item')} in the inbox ({named})",
        "board": board.name,
        "kind": "inbox",
        "at": clock.timestamp(board.now),
        "items": [{name: item.get(name) for name in _SENT_FIELDS} for item in news.items],
    }
    address = monitor["webhook_url"], monitor["webhook_secret"], bool(monitor["webhook_trusted"])
    return Delivery(board.id, "", attempt, *address, to_bytes(body))


def mark_sent(db: Database, board_id: int, news: InboxNews) -> None:
    db.update("inbox_webhooks", {"board_id": board_id}, sent=compact(news.sent), failures=0, due_at=0)
