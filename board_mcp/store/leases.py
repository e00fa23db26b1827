"""Keeps a replica that stops in mid-write from holding up the others on PostgreSQL.

A paused process keeps its connections, and with them its locks. So every process pings its open transactions,
however long it computes between two statements. One that has been silent for longer belongs to a process that has
stopped. Whoever waits then ends all sessions of that process: each of them may be next in line for the same lock.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from board_mcp.store.libpq import PgConnection, PostgresError
from board_mcp.toolkit.system.files import random_id

PING_SECONDS = 1.5
SILENT_SECONDS = 8
_NAME = "board-mcp-process"
_END_STOPPED_PROCESSES = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name IN (
    SELECT silent.application_name FROM pg_stat_activity silent, pg_stat_activity waiting
    WHERE silent.datname = current_database() AND silent.application_name LIKE '{_NAME} %'
    AND silent.application_name <> $1 AND silent.state LIKE 'idle in transaction%'
    AND silent.state_change < clock_timestamp() - CAST($2 AS interval)
    AND waiting.wait_event_type = 'Lock' AND silent.pid = ANY(pg_blocking_pids(waiting.pid))
)"""

Ping = Callable[[], None]


class Leases:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._id = random_id(8)
        self._open: dict[Ping, float] = {}  # since when
        self._changing = threading.Lock()
        self._watched_in = 0  # the id of the process whose thread does

    @property
    def process_name(self) -> str:
        """A WSGI server may fork after this is made."""
        return f"{_NAME} {self._id}-{os.getpid()}"

    @contextmanager
    def held(self, ping: Ping) -> Iterator[None]:
        with self._changing:
            self._open[ping] = time.monotonic()
            if self._watched_in != os.getpid():
                self._watched_in = os.getpid()
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            with self._changing:
                del self._open[ping]

    def _watch(self) -> None:
        while True:
            time.sleep(PING_SECONDS)
            with self._changing:
                if not self._open:
                    self._watched_in = 0
                    return
                slow = [ping for ping, since in self._open.items() if time.monotonic() - since > PING_SECONDS]
            for ping in slow:
                ping()
            if slow:
                # On a connection of its own, since all others may be waiting.
                with suppress(PostgresError), closing(PgConnection(self._options)) as connection:
                    connection.query(_END_STOPPED_PROCESSES, [self.process_name, f"{SILENT_SECONDS} seconds"])
