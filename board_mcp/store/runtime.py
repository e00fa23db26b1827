"""runtime.db: this machine's sessions and their activity. It is history only, so no call waits for it."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections import deque
from contextlib import closing, suppress
from typing import NamedTuple

from board_mcp.store.database import marks
from board_mcp.store.sqlite import journal_mode
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.disks import require_locks
from board_mcp.toolkit.system.files import open_private

RUNTIME_FILE = "runtime.db"
KEPT_FOR = 30 * clock.DAY
MOST_EVENTS = 10_000
HEARTBEAT_SECONDS = 30.0
_PRUNED_EVERY = 100  # events
_CHECKPOINT_EVERY = 500
_PATIENCE_SECONDS = 1
_FIRST_RETRY_SECONDS = 0.005
_SCHEMA = """
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 0;
PRAGMA journal_mode = {journal_mode};
BEGIN;
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, client, pid, host, root, started_at, heartbeat_at, state, tool, card
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, at, session, state, tool, card);
COMMIT;
"""


class SessionRow(NamedTuple):
    id: str
    client: str
    pid: int
    host: str
    root: str
    started_at: int
    heartbeat_at: int
    state: str
    tool: str | None
    card: str | None


_SAVE_SESSION = f"REPLACE INTO sessions VALUES ({marks(SessionRow._fields)})"


class RuntimeLog:
    """One session's writer.

    An event is written at once if the file is open and free. A thread does all else: opening, trying again,
    the heartbeat, and the checkpoints, which wait for the disk.
    """

    def __init__(self, home: str) -> None:
        self._path = os.path.join(home, RUNTIME_FILE)
        self._connection: sqlite3.Connection | None = None
        self._session: SessionRow | None = None
        self._unwritten: deque[tuple[object, ...]] = deque(maxlen=MOST_EVENTS // 10)
        self._writing = threading.Lock()
        self._wanted = threading.Event()
        self._is_patient = True
        self._closed = self._checkpoint_is_due = False
        threading.Thread(target=self._keep_up, daemon=True).start()

    def add(self, session: SessionRow, card: str | None) -> None:
        """Record the session as it is now, and the event on `card` that made it so."""
        self._session = session
        self._unwritten.append((session.heartbeat_at, session.id, session.state, session.tool, card))
        # Behind earlier events, it is the thread's to write.
        if len(self._unwritten) == 1 and not (self._connection and self._write(patient=False)):
            self._wanted.set()

    def close(self) -> None:
        self._write()
        with self._writing:
            self._closed = True
            self._wanted.set()
            if self._connection:
                self._connection.close()

    def _keep_up(self) -> None:
        pause = HEARTBEAT_SECONDS
        while not self._closed:
            is_wanted = self._wanted.wait(pause) or pause < HEARTBEAT_SECONDS
            self._wanted.clear()
            self._checkpoint_is_due |= not is_wanted  # heartbeats fill the journal too
            is_current = self._write() and not self._unwritten
            retry = _FIRST_RETRY_SECONDS if pause == HEARTBEAT_SECONDS else min(pause * 2, 10)
            pause = HEARTBEAT_SECONDS if is_current else retry

    def _write(self, *, patient: bool = True) -> bool:
        if not self._writing.acquire(patient):
            return False
        try:
            if self._session and not self._closed:
                db = self._connection = self._connection or self._connect()
                if patient != self._is_patient:
                    db.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE_SECONDS if patient else 0}")
                    self._is_patient = patient
                if patient and self._checkpoint_is_due:
                    self._checkpoint_is_due = False
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                events = list(self._unwritten)
                with db:
                    db.execute(_SAVE_SESSION, self._session._replace(heartbeat_at=clock.now()))
                    for event in events:
                        self._insert(db, event)
                for _ in events:
                    self._unwritten.popleft()
        except (OSError, sqlite3.Error, Refusal):
            return False
        finally:
            self._writing.release()
        return True

    def _insert(self, db: sqlite3.Connection, event: tuple[object, ...]) -> None:
        number = db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", event).lastrowid or 0
        if number % _PRUNED_EVERY == 0:
            _prune(db)
        if number % _CHECKPOINT_EVERY == 0:
            self._checkpoint_is_due = True
            self._wanted.set()

    def _connect(self) -> sqlite3.Connection:
        require_locks(os.path.dirname(self._path))
        with suppress(FileExistsError):
            os.close(open_private(self._path, os.O_EXCL))
        db = sqlite3.connect(self._path, timeout=_PATIENCE_SECONDS, check_same_thread=False)
        try:
            db.executescript(_SCHEMA.format(journal_mode=journal_mode(self._path)))
            with db:
                _prune(db)
                db.execute("DELETE FROM events WHERE at < ?", [clock.now() - KEPT_FOR])
                db.execute("DELETE FROM sessions WHERE heartbeat_at < ?", [clock.now() - KEPT_FOR])
        except sqlite3.Error:
            db.close()
            raise
        return db


def _prune(db: sqlite3.Connection) -> None:
    """Leaves room for the events that come before the next pruning."""
    db.execute(
        "DELETE FROM events WHERE id <= (SELECT MAX(id) FROM events) - ?", [MOST_EVENTS - _PRUNED_EVERY]
    )


def read_only(path: str, sql: str, *parameters: object) -> list[Json]:
    """A query on any SQLite file of the state folder, which creates and migrates nothing."""
    if not os.path.exists(path):
        return []
    try:
        with closing(sqlite3.connect(path)) as db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA query_only = ON")
            has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchone()
            return list(map(dict, db.execute(sql, parameters))) if has_tables else []
    except sqlite3.DatabaseError as error:
        raise Refusal("STORE_DAMAGED", f"{path} cannot be read ({error}).") from None
