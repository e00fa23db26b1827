"""Keeps a server's threads from all running their transactions at once.

Python hands the interpreter to another thread at every statement or row. Many transactions side by side spend their
time on switching, and the one that holds a lock starves among them. Turns only order the work: nothing is kept
safe by them, and nobody waits long for a slow one.
"""

from __future__ import annotations

import threading
import time
from collections import deque


class Turns:
    """A few at a time, in order of arrival. A slow one no longer counts, and goes on beside the next."""

    def __init__(self, at_once: int, slow_seconds: float) -> None:
        self.at_once = at_once
        self._slow_seconds = slow_seconds
        self._changing = threading.Lock()
        self._waiting: deque[threading.Lock] = deque()
        self._running: dict[threading.Lock, float] = {}  # since when, the oldest first

    def take(self, *, ahead: bool = False) -> threading.Lock:
        turn = threading.Lock()
        turn.acquire()
        with self._changing:
            place = 0 if ahead else len(self._waiting)
            self._waiting.insert(place, turn)
            self._pass_on()
        # Those further back look less often, since waking costs time too.
        while not turn.acquire(timeout=self._slow_seconds * (1 + place / 10)):
            with self._changing:
                self._pass_on()
        return turn

    def end(self, turn: threading.Lock) -> None:
        with self._changing:
            self._running.pop(turn, None)
            self._pass_on()

    def _pass_on(self) -> None:
        now = time.monotonic()
        while self._waiting:
            if len(self._running) >= self.at_once:
                oldest, since = next(iter(self._running.items()))
                if now - since < self._slow_seconds:
                    return
                del self._running[oldest]
            turn = self._waiting.popleft()
            self._running[turn] = now
            turn.release()
