"""Child processes that cannot read the protocol's input, outlive their time limit or survive a cancel."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.scrubbing import scrub

DEFAULT_SECONDS = 50  # under the shortest limit that a client puts on a call


class Finished(NamedTuple):
    status: int
    output: bytes
    errors: bytes


class Child:
    """Starts at once, so that several can run side by side. Use it in `with`, and collect it with `finish`."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        feed: bytes | None = None,
        seconds: float = DEFAULT_SECONDS,
    ) -> None:
        self._name, self._feed, self._seconds = command[0], feed, seconds
        self._call = current_call()
        self._call.stop_if_cancelled()
        self._timed_out = False
        try:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL if feed is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename == cwd:
                raise
            raise Refusal("PROGRAM_MISSING", f"This needs {self._name}, which is not on PATH.") from None
        self._timer = threading.Timer(seconds, self._time_out)
        self._timer.daemon = True
        self._timer.start()
        self._call.on_cancel.append(self._kill)

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        self._call.on_cancel.remove(self._kill)
        self._kill()
        self._process.__exit__(None, None, None)

    def finish(self) -> Finished:
        output, errors = self._process.communicate(self._feed)
        self._call.stop_if_cancelled()
        if self._timed_out:
            raise Refusal("TIMED_OUT", f"{self._name} was stopped after {self._seconds:g} seconds.")
        if errors and self._process.returncode:  # messages quote it, and some of them are stored
            errors = os.fsencode(scrub(os.fsdecode(errors)))
        return Finished(self._process.returncode, output, errors)

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
