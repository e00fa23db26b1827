"""SQLite for a server with many threads, whose transactions take turns."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from board_mcp.store.database import Database
from board_mcp.store.sqlite import SqliteStore
from board_mcp.store.turns import Turns


class QueuedSqliteStore(SqliteStore):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._turns = Turns(1, slow_seconds=0.02)
        self._writing = threading.Lock()  # SQLite's own waiting is by sleeping and trying again

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Database]:
        with self._writing if write else nullcontext():
            turn = self._turns.take(ahead=write)  # a writer has waited already, and others wait for it
            try:
                with super().transaction(write=write) as db:
                    yield db
                    if write:
                        self._turns.end(turn)  # readers need not wait for the disk
            finally:
                self._turns.end(turn)
