"""The call that the current thread is serving: who asks, how much may be said, and whether to stop."""

from __future__ import annotations

import threading

from board_mcp.toolkit.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    ProgressListener = Callable[[float, float | None, str | None], None]

# The names of our own clients. The command line is TERMINAL where a person can be at it, and SCRIPT otherwise.
PAGE, TERMINAL, SCRIPT = "web", "cli", "script"
PERSONS_CLIENTS = (PAGE, TERMINAL)


class Call:
    def __init__(self, client: str = "", on_progress: ProgressListener | None = None) -> None:
        self.client = client
        self.budget: int | None = None  # bytes for the answer; None where no model reads it
        self.cancelled = False
        self.created_board: dict[str, str] | None = None  # on the way, which the answer must tell
        self.on_cancel: list[Callable[[], None]] = []
        self._on_progress = on_progress
        self._progress = 0.0

    def __enter__(self) -> Call:
        self._outer = getattr(_serving, "call", None)
        _serving.call = self
        return self

    def __exit__(self, *exception: object) -> None:
        _serving.call = self._outer

    def report_progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        if self._on_progress and done > self._progress and not self.cancelled:
            self._progress = done
            self._on_progress(done, total, message)

    def report_step(self, message: str) -> None:
        """Progress of a call that does not know how many steps it has."""
        self.report_progress(self._progress + 1, None, message)

    def cancel(self) -> None:
        self.cancelled = True
        for stop in list(self.on_cancel):
            stop()

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise Refusal("CANCELLED", "The call was cancelled.")


_serving = threading.local()


def current_call() -> Call:
    return getattr(_serving, "call", None) or Call()
