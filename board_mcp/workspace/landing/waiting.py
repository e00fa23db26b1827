"""Joining the queue and waiting for it. The landing runs in a thread of its own, so it outlasts the call."""

from __future__ import annotations

import fcntl
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.system.files import open_private, try_lock
from board_mcp.workspace.landing.entries import LandingOutcome, QueueFile
from board_mcp.workspace.landing.queue import Lander
from board_mcp.workspace.landing.watch import is_lander_at_work, lock_path
from board_mcp.workspace.workspace import Workspace

_POLL_SECONDS = 0.02


@contextmanager
def turn(main: Workspace, is_needless: Callable[[], bool] = lambda: False) -> Iterator[bool]:
    """Holds the repository's lock; or gives False, once another lander has done what it was wanted for."""
    descriptor = open_private(lock_path(main))
    try:
        while not try_lock(descriptor, fcntl.LOCK_EX):
            if is_needless():
                yield False
                return
            current_call().stop_if_cancelled()
            time.sleep(_POLL_SECONDS)
        yield True
    finally:
        os.close(descriptor)


class Turn:
    """One caller's lander."""

    def __init__(self, main: Workspace, entries: Collection[str]) -> None:
        self.place = "Waiting for another landing in this repository" if is_lander_at_work(main) else ""
        self._main, self._entries, self._client = main, entries, current_call().client
        self.outcomes: dict[str, LandingOutcome] = {}
        self._queue = QueueFile(main)
        self._failure: BaseException | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            with Call(self._client), turn(self._main, self._is_settled) as is_ours:
                if is_ours:
                    Lander(self._main, self._say).drain()
        except OSError as error:
            self._failure = from_os_error(error)
        except Exception as error:
            self._failure = error
        finally:
            self._ended.set()

    def _is_settled(self) -> bool:
        """Takes note of the outcomes so far, which the queue's file does not keep for long."""
        known = self._queue.outcomes()
        self.outcomes.update({entry: known[entry] for entry in self._entries if entry in known})
        return len(self.outcomes) == len(self._entries)

    def _say(self, place: str) -> None:
        self.place = place

    def wait(self, seconds: float | None) -> None:
        """Until its entries are settled, or for that long. With None, also for the others that it has taken on.

        A cancelled call stops waiting; the landing goes on, since it may hold others' cards.
        """
        call, began, told = current_call(), time.monotonic(), ""
        while not self._ended.wait(_POLL_SECONDS):
            call.stop_if_cancelled()
            is_settled = self._is_settled()
            if seconds is not None and (is_settled or time.monotonic() - began >= seconds):
                return
            if told != self.place:
                told = self.place
                call.report_step(told)
        if not self._is_settled() and self._failure:
            if isinstance(self._failure, Refusal):
                self._failure.message += " Nothing is lost: land again to go on."
            raise self._failure
