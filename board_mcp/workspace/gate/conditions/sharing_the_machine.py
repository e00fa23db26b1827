"""Checks of several checkouts run at once. Each checkout has ports of its own, and a check can wait to be alone."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from zlib import crc32

from board_mcp.toolkit.system.files import JsonFile, open_private, try_lock

PORT_VARIABLE = "BOARD_MCP_PORT"
PORTS_EACH = 50
_FIRST_PORTS = range(20_000, 32_700, PORTS_EACH)  # below those that the system hands out
_LOCKS = ("exclusive-check", "checks-entrance", "checks")
_LONGEST_WAIT_SECONDS = 1800  # after which a check that hangs no longer keeps the others waiting


def first_port(home: str, root: str) -> int:
    """A checkout keeps its range for as long as its folder is there."""
    file = JsonFile(os.path.join(home, "ports.json"))
    if root in file.read():
        return int(file.read()[root])
    with file.edit() as taken:
        for folder in [folder for folder in taken if not os.path.isdir(folder)]:
            del taken[folder]
        free = [port for port in _FIRST_PORTS if port not in taken.values()] or _FIRST_PORTS
        # Not the lowest, which another user of this machine would take too.
        return int(taken.setdefault(root, free[crc32(os.fsencode(root)) % len(free)]))


def locks_folder(home: str) -> str:
    """The files are made here, since a sandboxed runner can only read them. That is enough to lock one."""
    folder = os.path.join(home, "locks")
    for name in _LOCKS:
        os.close(open_private(os.path.join(folder, name)))
    return folder


@contextmanager
def turn_to_run(
    folder: str, *, exclusive: bool, alone: bool, is_stopped: Callable[[], object]
) -> Iterator[None]:
    """`exclusive`: beside no other exclusive check. `alone`: beside no other check at all."""
    among_exclusive, entrance, running = (os.path.join(folder, name) for name in _LOCKS)
    with ExitStack() as locks:
        if exclusive:
            locks.enter_context(_holding(among_exclusive, fcntl.LOCK_EX, is_stopped))
        # One that waits to be alone stands in the entrance, so that later ones do not pass it.
        with _holding(entrance, fcntl.LOCK_EX, is_stopped):
            locks.enter_context(_holding(running, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, is_stopped))
        yield


@contextmanager
def _holding(path: str, kind: int, is_stopped: Callable[[], object]) -> Iterator[None]:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    with ExitStack() as stack:
        with suppress(OSError):  # a sandbox may hide the state folder
            file = stack.enter_context(open(path, "rb"))
            while not try_lock(file.fileno(), kind) and not is_stopped() and time.monotonic() < deadline:
                time.sleep(0.02)
        yield
