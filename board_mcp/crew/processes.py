"""An agent's process, and all that it starts. None of them outlives the attempt, even if `run` is killed.

Clients put their shell commands into sessions of their own, so a process group is not enough. Each also inherits a
variable that names the lease, by which it is found after its parent has gone.
"""

from __future__ import annotations

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from board_mcp.crew.clients.launch import USAGE_FILE
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.files import replace_file
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.errands import Errands
from board_mcp.workspace.leases import end_lease, leases
from board_mcp.workspace.machine import Machine

_MARK = "BOARD_MCP_LEASE"
_GRACE_SECONDS = 3
_LONGEST_LINE = 4 * 1024 * 1024
# It is told the agent's group, and later that the agent has ended. If its input closes before that, `run` has died.
_WATCHDOG = 'read -r group; read -r _ || { "$@"; [ -z "$group" ] || kill -s KILL -- "-$group"; }'


class Process(NamedTuple):
    id: int
    parent: int
    group: int
    environment: bytes


class AgentProcess:
    def __init__(
        self, words: Sequence[str], folder: str, environment: Mapping[str, str], feed: str, session: str
    ) -> None:
        self._session, self._unread = session, b""
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", *installation.command("run", "reap")],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        try:
            with tempfile.TemporaryFile() as standard_input:  # an agent that never reads it blocks no one
                standard_input.write(feed.encode())
                standard_input.seek(0)
                self._process = subprocess.Popen(
                    words,
                    cwd=folder,
                    env={**environment, "PWD": folder, _MARK: session},
                    stdin=standard_input,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
        except OSError:
            self._watchdog.communicate(b"\n\n")
            raise
        assert self._watchdog.stdin and self._process.stdout
        self._watchdog.stdin.write(b"%d\n" % self._process.pid)
        self._output = self._process.stdout
        self._is_open = True

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def read(self, seconds: float) -> list[str] | None:
        """The lines that have come whole; None if nothing came."""
        if not self._is_open:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            return None
        if not select.select([self._output], [], [], seconds)[0]:
            return None
        chunk = os.read(self._output.fileno(), 1 << 18)
        self._is_open = bool(chunk)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        if self._unread and (not chunk or len(self._unread) > _LONGEST_LINE):
            lines, self._unread = [*lines, self._unread], b""
        return [line.decode("utf-8", "replace").rstrip("\r") for line in lines]

    def end(self) -> tuple[int, list[str]]:
        """Stop whatever still runs. Returns the exit status and the last lines."""
        _stop(self._session, self._process.pid)
        self._process.kill()
        status, lines, deadline = self._process.wait(), [], time.monotonic() + 1
        while time.monotonic() < deadline and (more := self.read(0)) is not None:
            lines += more
        self._output.close()
        self._watchdog.communicate(b"\n")
        return status, lines


def reap(machine: Machine) -> list[str]:
    """Stop the agents of runs that have died. Returns their cards."""
    home = machine.settings.home
    orphans = [lease for lease in leases(home) if not machine.presence.is_running(lease["session"])]
    for lease in orphans:
        _stop(lease["session"])
        Errands(home, lease["session"]).clear()
        end_lease(home, lease["session"])
    return [lease["card"] for lease in orphans]


def _stop(session: str, group: int | None = None) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    asked: set[int] = set()
    while (family := _family(session, group, asked)) and time.monotonic() < deadline + _GRACE_SECONDS:
        is_late = time.monotonic() > deadline
        for member in family if is_late else family - asked:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(member, signal.SIGKILL if is_late else signal.SIGTERM)
        asked = family
        time.sleep(0.02)


def _family(session: str, group: int | None, known: set[int]) -> set[int]:
    mark, running = f"{_MARK}={session}".encode(), list(_processes())
    family = {
        each.id for each in running if each.group == group or each.id in known or mark in each.environment
    }
    while children := {each.id for each in running if each.parent in family} - family:
        family |= children
    return family - {os.getpid()}


def _processes() -> Iterator[Process]:
    """Those that have not ended."""
    if not os.path.exists("/proc/self/stat"):  # macOS
        listing = subprocess.run(
            ["ps", "-xEww", "-o", "pid=,ppid=,pgid=,stat=,command="], capture_output=True
        )
        for fields in (line.split(None, 4) for line in listing.stdout.splitlines()):
            if len(fields) == 5 and fields[2].isdigit() and not fields[3].startswith(b"Z"):
                yield Process(int(fields[0]), int(fields[1]), int(fields[2]), fields[4])
        return
    for name in filter(str.isdigit, os.listdir("/proc")):
        environment = b""
        with suppress(OSError):  # another user's
            environment = read_bytes("/proc", name, "environ")
        with suppress(OSError, ValueError):  # it has just ended
            state, parent, group = read_bytes("/proc", name, "stat").rpartition(b")")[2].split()[:3]
            if state != b"Z":
                yield Process(int(name), int(parent), int(group), environment)


@contextmanager
def written(files: Mapping[str, str]) -> Iterator[None]:
    """The files that a client needs while it runs."""
    try:
        for path, content in files.items():
            replace_file(path, content.encode())
        yield
    finally:
        for path in reversed(list(files)):
            with suppress(OSError):
                os.unlink(path)


def last_lines(printed: list[str], scratch: str) -> list[str]:
    """With the usage file, which is one more event."""
    return [*printed, read_bytes(scratch, USAGE_FILE).decode("utf-8", "replace").replace("\n", "")]
