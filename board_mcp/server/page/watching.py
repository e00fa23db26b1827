"""Lets open pages wait for the next change.

A page sends the *signs* of the state that it shows, and is answered once one of them differs. Signs are read from
the store alone, so a write through another replica or by another process counts like any other. One thread reads
them for all the pages of this process, and only while a page waits.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count

from board_mcp.toolkit.errors import Refusal

LONGEST_WAIT_SECONDS = 25  # proxies commonly give up after 30 or 60
MOST_WAITING = 1000  # half the listener's connections
_TICK_SECONDS = 0.04
# Each page that is woken reads its whole screen again. While agents keep the server at work for more than this
# share of the time, pages take turns.
_BUSY_SHARE = 0.25
_TURN_SECONDS = 0.25
_MOST_WOKEN_IN_A_TICK = 8  # about as many as can be served in one, so a rush of agents is noticed in time

Signs = dict[str, int]
# The signs of each of these boards. Unless asked for all, only those that are cheap to read.
Reader = Callable[[Collection[str], bool], dict[str, Signs]]


class _Page:
    def __init__(self, board: str, seen: Signs) -> None:
        self.board = board
        self.seen = seen
        self.woken = threading.Event()

    def is_behind(self, signs: Signs) -> bool:
        return any(signs.get(name, value) != value for name, value in self.seen.items())


class Watcher:
    def __init__(self, read: Reader, *, is_shared: bool) -> None:
        self._read = read
        self._ticks_per_full_reading = 20 if is_shared else 3  # a team has more to read
        self._changing = threading.Lock()
        self._waiting: dict[_Page, None] = {}  # the longest waiting first
        self._is_running = False
        self._next_turn = 0.0
        self._work = 0.0, 0.0  # seconds of it, and when

    def count_work(self, seconds: float) -> None:
        """Of a request that did not come from a page. A long one has mostly waited, so it counts only in part."""
        self._work = self._recent_work() + min(seconds, _TICK_SECONDS), time.monotonic()

    def _recent_work(self) -> float:
        """Work fades within about a second, so this is the share of the time that it takes."""
        seconds, at = self._work
        return seconds * math.exp(at - time.monotonic())

    @property
    def is_watched(self) -> bool:
        return bool(self._waiting)

    @property
    def has_room(self) -> bool:
        return len(self._waiting) < MOST_WAITING

    def wait(self, board: str, seen: Signs, closed: threading.Event) -> bool:
        """Whether a sign has changed. It gives up after the longest wait."""
        page = _Page(board, seen)
        with self._changing:
            self._waiting[page] = None
            if not self._is_running:
                threading.Thread(target=self._watch, args=[closed], daemon=True).start()
                self._is_running = True
        try:
            return page.woken.wait(LONGEST_WAIT_SECONDS)
        finally:
            with self._changing:
                del self._waiting[page]

    def _watch(self, closed: threading.Event) -> None:
        try:
            for tick in count(1):
                if closed.wait(_TICK_SECONDS) or not self._waiting:
                    return
                # A store that is away for a moment must not end the watch.
                with suppress(Refusal):
                    self._wake_those_behind(in_full=tick % self._ticks_per_full_reading == 0)
        finally:
            with self._changing:
                self._is_running = False
                # One that came just now would wait unwatched.
                for page in self._waiting:
                    page.woken.set()

    def _wake_those_behind(self, *, in_full: bool) -> None:
        # The pages are listed before the signs are read, so no sign is older than what a page has seen.
        with self._changing:
            pages = [page for page in self._waiting if not page.woken.is_set()]
        is_busy = self._recent_work() > _BUSY_SHARE
        if not pages or (is_busy and not in_full and time.monotonic() < self._next_turn):
            return
        signs = self._read({page.board for page in pages}, in_full)
        behind = [page for page in pages if page.is_behind(signs[page.board])]
        for page in behind[: 1 if is_busy else _MOST_WOKEN_IN_A_TICK]:
            page.woken.set()
            self._next_turn = time.monotonic() + _TURN_SECONDS
