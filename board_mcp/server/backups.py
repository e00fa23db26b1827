"""The daily backup of a server's SQLite store."""

from __future__ import annotations

from board_mcp.server.routing import job
from board_mcp.server.service import Service
from board_mcp.store import daily
from board_mcp.store.sqlite import SqliteStore


@job(seconds=daily.LOOK_EVERY_SECONDS)
def back_up_daily(service: Service) -> None:
    if isinstance(service.store, SqliteStore):
        daily.start_if_due(service.store.path)
