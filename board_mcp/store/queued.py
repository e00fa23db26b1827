"""SQLite for a server with many threads.

Python hands the interpreter to another thread at every row, so transactions that run side by side spend their
time on switching, and a writer starves among the readers. Here they take turns, in order of arrival.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from board_mcp.store.database import Database
from board_mcp.store.sqlite import SqliteStore

SLOW_SECONDS = 0.02


class Turns:
    """One at a time, but a slow one is left to go on beside the next."""

    def __init__(self) -> None:
        self._changing = threading.Lock()
        self._waiting: deque[threading.Lock] = deque()
        self._holder: threading.Lock | None = None
        self._since = 0.0

    def take(self) -> threading.Lock:
        turn = threading.Lock()
        turn.acquire()
        with self._changing:
            self._waiting.append(turn)
            # Those further back look less often, since waking costs time too.
            patience = SLOW_SECONDS * (1 + len(self._waiting) / 10)
            if self._holder is None:
                self._pass_on()
        while not turn.acquire(timeout=patience):
            with self._changing:
                if time.monotonic() - self._since > SLOW_SECONDS:
                    self._pass_on()
        return turn

    def end(self, turn: threading.Lock) -> None:
        with self._changing:
            if self._holder is turn:
                self._pass_on()

    def _pass_on(self) -> None:
        self._holder = self._waiting.popleft() if self._waiting else None
        self._since = time.monotonic()
        if self._holder:
            self._holder.release()


class QueuedSqliteStore(SqliteStore):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._turns = Turns()
        self._writing = threading.Lock()  # SQLite's own waiting is by sleeping and trying again

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Database]:
        turn = self._turns.take()
        if write and not self._writing.acquire(timeout=SLOW_SECONDS / 4):
            self._turns.end(turn)
            self._writing.acquire()
        try:
            with super().transaction(write=write) as db:
                yield db
                self._turns.end(turn)  # others need not wait for the disk
        finally:
            if write:
                self._writing.release()
            self._turns.end(turn)
