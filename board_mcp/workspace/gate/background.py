"""Running a ticket's steps in the server, for clients with no terminal. A run outlasts the call that began it."""

from __future__ import annotations

import shlex
import threading
import time

from board_mcp.board.inbox.wording import way_out
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.gate.runner import run_step
from board_mcp.workspace.gate.tickets import Ticket


class BackgroundRun:
    def __init__(
        self, ticket: Ticket, steps: list[list[str]], generating: list[list[str]], root: str
    ) -> None:
        """The steps are those that were approved, never the ticket's: a sandboxed agent can write there."""
        self.ticket = ticket
        self.place = ""
        self.is_clean = False  # whether it can serve the card's landing too
        self._generating = generating
        self._executor = ServerExecutor()
        self.refusal: Refusal | None = None
        self.ended = threading.Event()
        threading.Thread(target=self._run_all, args=(steps, root), daemon=True).start()

    def stop(self) -> None:
        self._executor.stop()

    @property
    def stopped(self) -> bool:
        return bool(self._executor.interruption)

    def log(self, most_characters: int) -> str:
        return self._executor.log()[-most_characters:]

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Cancelling the call that waits stops the run."""
        call, deadline = current_call(), time.monotonic() + seconds
        while not self.ended.wait(min(max(deadline - time.monotonic(), 0), 0.5)):
            if call.cancelled:
                self.stop()
            elif time.monotonic() >= deadline:
                return False
            call.report_step(self.place)
        return True

    def _run_all(self, steps: list[list[str]], root: str) -> None:
        try:
            for number, words in enumerate(steps, 1):
                self.place = f"Step {number} of {len(steps)}: {shlex.join(words)}"
                result = run_step(self.ticket.folder, words, root, self._executor, self._generating)
                if result.status:
                    self.refusal = result.refusal or Refusal(
                        "VALIDATION_FAILED",
                        f"{self.place} failed{result.failures}. Mend the code, then call again."
                        f" {way_out(self.ticket.terms['card'])}",
                        exitCode=result.status,
                        log=self.log(4000),
                    )
                    return
        except Refusal as refusal:
            self.refusal = refusal
        except OSError as error:
            self.refusal = from_os_error(error)
        finally:
            self.ended.set()


RUNS: dict[str, BackgroundRun] = {}  # by claim, until their result has been told


def is_running(claim: str) -> bool:
    run = RUNS.get(claim)
    return run is not None and not run.ended.is_set()
