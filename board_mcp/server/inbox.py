"""Sends what is new in a board's inbox to its webhook."""

from __future__ import annotations

from board_mcp.board.inbox import webhook
from board_mcp.board.transaction import Account, Board
from board_mcp.server.ingest.jobs import deliver
from board_mcp.server.routing import job
from board_mcp.server.service import Service
from board_mcp.store.database import Database


@job(seconds=2)
def send_inbox_news(service: Service) -> None:
    with service.store.transaction(write=False) as db:
        due = [] if service.settings.read_only else webhook.boards_due(db)
        with_news = [board_id for board_id in due if webhook.news_of(_board(service, db, board_id))]
    for board_id in with_news:
        with service.store.transaction(write=True) as db:
            db.lock_board(board_id)
            board = _board(service, db, board_id)
            news = webhook.news_of(board)
            delivery = news and webhook.lease(board, news)
        if news and delivery and deliver(delivery) is None:
            with service.store.transaction(write=True) as db:
                webhook.mark_sent(db, board_id, news)


def _board(service: Service, db: Database, board_id: int) -> Board:
    no_one = Account(db, service.caller(db, 0), {}, writing=False)
    return Board(no_one, db.rows("SELECT * FROM boards WHERE id = ?", board_id)[0])
