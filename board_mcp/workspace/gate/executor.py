"""Runs one check in the caller's terminal: its output passes through as it comes, and the tail is kept."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

TAIL_BYTES = 8000
NOT_FOUND, NOT_EXECUTABLE, TIMED_OUT = 127, 126, 124  # as shells and timeout(1) report them
_GRACE_SECONDS = 0.5  # for a daemon that the check left holding its pipes
# Each can make a check pass without running its tests or their assertions.
_SKIPPING = ("PYTEST_ADDOPTS", "PYTHONOPTIMIZE", "NPM_CONFIG_SCRIPT_SHELL", "NPM_CONFIG_IGNORE_SCRIPTS")


def check_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper() not in _SKIPPING}


def stream_command(words: Sequence[str], folder: str, seconds: float) -> tuple[int, str]:
    """The exit status and the end of the output."""
    try:
        child = subprocess.Popen(
            words,
            cwd=folder,
            env=check_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        message = f"{words[0]}: {error.strerror}"
        print(message, file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE, message
    interruptions: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        interruptions.append(number)
        child.send_signal(number)

    handlers = {
        number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    with child:
        tail = _copy_output(child, time.monotonic() + seconds)
        timed_out = child.poll() is None
        child.kill()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    # A check that exits with 0 when it is interrupted has still not passed.
    status = -interruptions[0] if interruptions else child.returncode
    return TIMED_OUT if timed_out else (128 - status if status < 0 else status), tail.decode(
        "utf-8", "replace"
    )


def _copy_output(child: subprocess.Popen[bytes], deadline: float) -> bytes:
    tail = b""
    with selectors.DefaultSelector() as selector:
        for pipe, terminal in ((child.stdout, sys.stdout), (child.stderr, sys.stderr)):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, terminal.buffer)
        while selector.get_map() and time.monotonic() < deadline:
            if child.poll() is not None:
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            for key, _ in selector.select(0.1):
                chunk = os.read(key.fd, 65536)
                if not chunk:
                    selector.unregister(key.fileobj)
                tail = (tail + chunk)[-TAIL_BYTES:]
                with suppress(BrokenPipeError):  # piped into `head`: the check goes on
                    key.data.write(chunk)
                    key.data.flush()
    with suppress(subprocess.TimeoutExpired):
        child.wait(max(deadline - time.monotonic(), 0))
    return tail
