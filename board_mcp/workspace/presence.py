"""Whether the process behind a claim still runs.

A server holds a lock on a file named after its session, and the kernel frees it when the process ends.
Unlike a process id or a heartbeat, that is not fooled by a reused id, silence, sleep or a clock that jumps.
"""

from __future__ import annotations

import fcntl
import os
import pwd
import threading
import time
from contextlib import suppress

from board_mcp.toolkit.system.disks import require_locks
from board_mcp.toolkit.system.files import open_private, random_id, try_lock
from board_mcp.workspace.leases import Lease, covers, leases

_SWEPT_AFTER_SECONDS = 60


class Presence:
    """This process, as the embedded board sees it."""

    def __init__(self, home: str, *, resident: bool) -> None:
        self.session_id = random_id() if resident else None  # a command ends too soon to hold a claim
        self.holds_claims = True
        self.started_in = "/"
        self.own_lease: Lease | None = None  # where `run` itself works in a card's worktree
        self._home = home
        self._folder = os.path.join(home, "sessions")
        self._announcing = threading.Lock()
        self._descriptor: int | None = None

    def name(self) -> str:
        with suppress(KeyError):
            return pwd.getpwuid(os.getuid()).pw_name
        return f"user{os.getuid()}"

    def lease(self) -> Lease | None:
        """If `run` has lent the worktree that this process was started in."""
        if self.own_lease:
            return self.own_lease
        lent = (lease for lease in leases(self._home) if covers(lease, self.started_in))
        return next((lease for lease in lent if self.is_running(lease["session"])), None)

    def is_for_a_pull_request(self) -> bool:
        """Also for an agent whose run was killed, and that finishes before the next run stops it."""
        return any(lease["submits"] and covers(lease, self.started_in) for lease in leases(self._home))

    def session(self, *, writing: bool) -> str | None:
        if writing and self.session_id:
            self._announce(self.session_id)
        if lease := self.lease():
            return lease["session"]
        return self.session_id if self.holds_claims else None

    def is_session_running(self, user_id: int, session: str) -> bool:
        return self.is_running(session)

    def is_running(self, session_id: str) -> bool:
        try:
            with open(os.path.join(self._folder, os.path.basename(session_id)), "rb", buffering=0) as file:
                return not try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def started_by(self, process: str) -> list[str]:
        """The running sessions whose server is a child of this process."""
        found = []
        for name in os.listdir(self._folder) if os.path.isdir(self._folder) else ():
            with suppress(FileNotFoundError), open(os.path.join(self._folder, name), "rb") as file:
                if file.read() == process.encode() and self.is_running(name):
                    found.append(name)
        return found

    def leave(self) -> None:
        with self._announcing:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _announce(self, session_id: str) -> None:
        with self._announcing:
            if self._descriptor is None:
                require_locks(os.path.dirname(self._folder))
                self._descriptor = open_private(os.path.join(self._folder, session_id))
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                with suppress(OSError):  # on a full disk, hooks are merely in doubt
                    os.write(self._descriptor, str(os.getppid()).encode())
                self._sweep()

    def _sweep(self) -> None:
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):
                # A young file may belong to a process that is about to lock it.
                if time.time() - entry.stat().st_mtime > _SWEPT_AFTER_SECONDS and not self.is_running(
                    entry.name
                ):
                    os.unlink(entry.path)
