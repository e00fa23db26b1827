"""Running a ticket's steps in the server, for clients with no terminal. A run outlasts the call that began it."""

from __future__ import annotations

import os
import select
import shlex
import subprocess
import threading
import time
from collections.abc import Sequence

from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.workspace.gate.executor import (
    NOT_EXECUTABLE,
    NOT_FOUND,
    TAIL_BYTES,
    TIMED_OUT,
    check_environment,
)
from board_mcp.workspace.gate.runner import run_step
from board_mcp.workspace.gate.tickets import Ticket

_INTERRUPTED = 130
_GRACE_SECONDS = 0.5  # for a daemon that the check left holding its pipe
# Ends the check's process group once its own input closes, which it also does if the server is killed.
_WATCHDOG = 'read -r _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class BackgroundRun:
    def __init__(self, ticket: Ticket, steps: list[list[str]], root: str) -> None:
        """The steps are those that were approved, never the ticket's: a sandboxed agent can write there."""
        self.ticket = ticket
        self.place = ""
        self.tail = b""
        self.refusal: Refusal | None = None
        self.stopped = False
        self.ended = threading.Event()
        threading.Thread(target=self._run_all, args=(steps, root), daemon=True).start()

    def stop(self) -> None:
        self.stopped = True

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
                result = run_step(self.ticket.folder, words, root, self._execute)
                if result.status:
                    self.refusal = result.refusal or Refusal(
                        "VALIDATION_FAILED",
                        f"{self.place} failed. Mend the code, then call again.",
                        exitCode=result.status,
                        log=self.tail[-4000:].decode("utf-8", "replace"),
                    )
                    return
        except Refusal as refusal:
            self.refusal = refusal
        except OSError as error:
            self.refusal = from_os_error(error)
        finally:
            self.ended.set()

    def _execute(self, words: Sequence[str], folder: str, seconds: float) -> tuple[int, str]:
        self.tail = b""
        nothing, pipe = subprocess.DEVNULL, subprocess.PIPE
        try:
            check = subprocess.Popen(
                words,
                cwd=folder,
                env=check_environment(),
                stdin=nothing,
                stdout=pipe,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self.tail = os.fsencode(f"{words[0]}: {error.strerror}")
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        else:
            watchdog = ["/bin/sh", "-c", _WATCHDOG, str(check.pid)]
            with (
                check,
                subprocess.Popen(
                    watchdog, stdin=pipe, stdout=nothing, stderr=nothing, start_new_session=True
                ),
            ):
                status = self._follow(check, time.monotonic() + seconds)
        return status, self.tail.decode("utf-8", "replace")

    def _follow(self, check: subprocess.Popen[bytes], deadline: float) -> int:
        assert check.stdout is not None
        output, is_open = select.poll(), True
        output.register(check.stdout, select.POLLIN)
        while not self.stopped and time.monotonic() < deadline and (check.poll() is None or is_open):
            if check.returncode is not None:
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            if not is_open:
                time.sleep(0.005)
            elif output.poll(100):
                chunk = os.read(check.stdout.fileno(), 65536)
                self.tail, is_open = (self.tail + chunk)[-TAIL_BYTES:], bool(chunk)
        if check.returncode is None:
            return _INTERRUPTED if self.stopped else TIMED_OUT
        return 128 - check.returncode if check.returncode < 0 else check.returncode
