"""Runs calls in the order they came, without letting a slow one hold up the next."""

from __future__ import annotations

import threading
import time
from collections import deque

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SLOW_SECONDS = 0.25
MAX_THREADS = 32


class Workers:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Callable[[], None]] = deque()
        self._running: list[float] = []  # when each began, oldest first
        self._threads = 0

    def submit(self, job: Callable[[], None]) -> None:
        with self._changed:
            self._waiting.append(job)
            self._ensure_free_thread()

    def drain(self, patience_seconds: float) -> None:
        """Wait until all is done, or until nothing has finished for that long."""
        with self._changed:
            while (self._waiting or self._running) and self._changed.wait(patience_seconds):
                pass

    def _ensure_free_thread(self) -> None:
        if self._threads == len(self._running) < MAX_THREADS:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()
        self._changed.notify()

    def _work(self) -> None:
        while True:
            job, began = self._take()
            try:
                job()
            finally:
                with self._changed:
                    self._running.remove(began)
                    self._changed.notify_all()

    def _take(self) -> tuple[Callable[[], None], float]:
        with self._changed:
            while True:
                now = time.monotonic()
                delay = self._running[-1] + SLOW_SECONDS - now if self._running else 0
                if self._waiting and delay <= 0:
                    break
                self._changed.wait(delay if self._waiting else None)
            self._running.append(now)
            job = self._waiting.popleft()
            if self._waiting:
                self._ensure_free_thread()
            return job, now
