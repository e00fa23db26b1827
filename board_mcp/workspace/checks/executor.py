"""Runs one check, in the caller's terminal or in the server. Its output is passed on as it comes, and its tail kept."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.workspace.checks.environment import check_environment
from board_mcp.workspace.checks.output import without_colours

TAIL_BYTES = 8000
_BYTES_KEPT = 4 * TAIL_BYTES  # colour codes take room, and a secret must be seen whole to be recognised
NOT_FOUND, NOT_EXECUTABLE, TIMED_OUT = 127, 126, 124  # as shells and timeout(1) report them
_GRACE_SECONDS = 0.5  # for a daemon that the check left holding its pipes
# Ends the check's process group once its own input closes, which it also does if the server is killed.
_WATCHDOG = 'read -r _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class Executor(ABC):
    _own_session: bool

    def __init__(self) -> None:
        self._tail = b""
        self._listener: Callable[[bytes, object], None] | None = None
        self._is_quiet = False
        self.interruption = 0  # the signal that has interrupted the checks, if one has

    def log(self) -> str:
        """The end of the output so far, without colour codes or secrets."""
        text = scrub(without_colours(self._tail).decode("utf-8", "replace"))
        return text.encode()[-TAIL_BYTES:].decode("utf-8", "ignore")

    def execute(
        self,
        words: Sequence[str],
        folder: str,
        seconds: float,
        environment: Mapping[str, str] | None = None,
        listener: Callable[[bytes, object], None] | None = None,
        *,
        quietly: bool = False,
    ) -> tuple[int, str]:
        """The exit status and the end of the output. `listener` is given each chunk, and its stream."""
        self._tail, self._listener, self._is_quiet = b"", listener, quietly
        try:
            check = subprocess.Popen(
                words,
                cwd=folder,
                env=environment or check_environment(folder),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=self._own_session,
            )
        except OSError as error:
            self._take(os.fsencode(f"{words[0]}: {error.strerror}\n"), is_error=True)
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        else:
            with check, self._supervising(check):
                self._follow(check, time.monotonic() + seconds)
                status = self._status_of(check)
        return status, self.log()

    def _follow(self, check: subprocess.Popen[bytes], deadline: float) -> None:
        assert check.stdout and check.stderr
        with selectors.DefaultSelector() as pipes:
            pipes.register(check.stdout, selectors.EVENT_READ)
            pipes.register(check.stderr, selectors.EVENT_READ)
            while time.monotonic() < deadline and not self._gives_up():
                has_ended = check.poll() is not None
                if has_ended and not pipes.get_map():
                    return
                if has_ended:
                    deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
                for key, _ in pipes.select(0.1 if pipes.get_map() else 0.001):
                    if chunk := os.read(key.fd, 65536):
                        self._take(chunk, is_error=key.fileobj is check.stderr)
                    else:
                        pipes.unregister(key.fileobj)

    def _status_of(self, check: subprocess.Popen[bytes]) -> int:
        if self.interruption:  # a check that exits with 0 when it is interrupted has still not passed
            return 128 + self.interruption
        status = check.poll()
        if status is None:
            return TIMED_OUT
        return 128 - status if status < 0 else status

    def _take(self, chunk: bytes, *, is_error: bool) -> None:
        self._tail = (self._tail + chunk)[-_BYTES_KEPT:]
        if self._listener:
            self._listener(chunk, is_error)

    def _gives_up(self) -> bool:
        return False

    @abstractmethod
    def _supervising(self, check: subprocess.Popen[bytes]) -> AbstractContextManager[object]:
        """Lasts while the check runs, and ends it if it is still running then."""


class TerminalExecutor(Executor):
    """The check stays in the terminal's process group, and gets the signals that this process gets."""

    _own_session = False

    def _take(self, chunk: bytes, *, is_error: bool) -> None:
        super()._take(chunk, is_error=is_error)
        if self._is_quiet:
            return
        terminal = sys.stderr.buffer if is_error else sys.stdout.buffer
        with suppress(BrokenPipeError):  # piped into `head`: the check goes on
            terminal.write(chunk)
            terminal.flush()

    @contextmanager
    def _supervising(self, check: subprocess.Popen[bytes]) -> Iterator[None]:
        def pass_on(number: int, frame: object) -> None:
            self.interruption = self.interruption or number
            check.send_signal(number)

        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        former = {number: signal.signal(number, pass_on) for number in numbers}
        try:
            yield
        finally:
            check.kill()
            for number, handler in former.items():
                signal.signal(number, handler)


class ServerExecutor(Executor):
    """The check has a process group of its own, which never outlives this process."""

    _own_session = True

    def stop(self) -> None:
        self.interruption = signal.SIGINT

    def _gives_up(self) -> bool:
        return bool(self.interruption)

    def _supervising(self, check: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(check.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
