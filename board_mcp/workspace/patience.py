"""Under `run`, a call that meets a board's rate limit or outage waits it out, since no one is there to repeat it.

That holds for the run's own process, and for the servers and commands of its agents.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from board_mcp.toolkit.calls import current_call
from board_mcp.workspace.machine import Machine

LONGEST_OUTAGE = 6 * 3600  # seconds
_SAID_AGAIN_AFTER = 600


class Patience:
    def __init__(self, say: Callable[[str], None] | None = None) -> None:
        """`say` is given by the run itself. An agent's call reports its waits as progress."""
        self.is_the_runs = say is not None
        self.say = say or current_call().report_step
        self.gives_up: Callable[[], bool] = lambda: False
        # Until a run is at work, a board that does not answer is more likely a wrong address.
        self.outage_seconds: float = 0 if self.is_the_runs else LONGEST_OUTAGE
        self.outage_met_at = 0.0  # by time.monotonic
        self._said_at: dict[str, float] = {}

    def wait(self, seconds: float, why: str) -> bool:
        """False if the run is being stopped."""
        now = time.monotonic()
        if why not in self._said_at or now - self._said_at[why] > _SAID_AGAIN_AFTER or not self.is_the_runs:
            self.say(why)
        self._said_at[why] = now
        while not self.gives_up():
            current_call().stop_if_cancelled()
            left = now + seconds - time.monotonic()
            if left <= 0:
                return True
            time.sleep(min(left, 0.2))
        return False


_of_this_process: list[Patience] = []


@contextmanager
def as_a_run(say: Callable[[str], None]) -> Iterator[Patience]:
    """For all threads of this process."""
    _of_this_process.append(Patience(say))
    try:
        yield _of_this_process[-1]
    finally:
        _of_this_process.pop()


def of_the_run() -> Patience | None:
    return next(iter(_of_this_process), None)


def patience_of(machine: Machine) -> Patience | None:
    if not _of_this_process and machine.presence.lease():
        return Patience()
    return of_the_run()
