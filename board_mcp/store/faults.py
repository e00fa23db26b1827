"""What went wrong with the embedded store, and the command that leads back."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from board_mcp.store import daily
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.disks import require_locks
from board_mcp.toolkit.system.installation import command_line

_NO_ROOM_BYTES = 2**20

# Python 3.9 gives no error codes, so faults are told by SQLite's fixed messages.
_FAULTS = (
    (("locked",), "STORE_BUSY", "is held by a process that does not let go. Try again, or end that process"),
    (
        ("readonly", "unable to open", "disk I/O"),
        "STORE_UNAVAILABLE",
        "cannot be used. Check the disk and the folder's permissions, or choose another folder with --home",
    ),
    (("no such module: fts5",), "STORE_UNAVAILABLE", "needs a Python whose SQLite has FTS5"),
)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    signs = ("malformed", "not a database", "unsupported file format", "vtable constructor failed")
    return any(sign in str(error) for sign in signs)


@contextmanager
def explained(path: str, written: str = "") -> Iterator[None]:
    """`written` is the file that grows, if that is not the store."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise damaged(path, f"is damaged ({error})") from error
        if any(sign in str(error) for sign in ("lock", "disk I/O")):
            require_locks(os.path.dirname(path))  # then no other process is to blame
        for signs, code, problem in _FAULTS:
            # On a full disk, SQLite often fails first at its side files, with another message.
            if any(sign in str(error) for sign in signs) and (
                code == "STORE_BUSY" or _has_room(written or path)
            ):
                raise Refusal(code, f"The store {path} {problem} ({error}).") from error
        if any(sign in str(error) for sign in ("disk is full", "disk I/O", "unable to open")):
            raise disk_full(written or path) from error
        raise


def _has_room(path: str) -> bool:
    with suppress(OSError):
        disk = os.statvfs(os.path.dirname(path))
        return disk.f_bavail * disk.f_frsize >= _NO_ROOM_BYTES
    return True


def _newest_backup(path: str) -> str | None:
    return next(
        (backup for backup in daily.backups(path) if backup.endswith(("daily.db", "manual.db"))), None
    )


def way_back(path: str) -> str:
    return store_command(path, "restore", _newest_backup(path) or "--empty")


def damaged(path: str, problem: str) -> Refusal:
    if _newest_backup(path):
        advice = "Its newest backup can take its place."
    else:
        advice = "It has no backup here. Restore one from elsewhere, or set it aside and import an export."
    return Refusal(
        "STORE_DAMAGED", f"The store {path} {problem}. Nothing was changed. {advice}", next=way_back(path)
    )


def disk_full(path: str) -> Refusal:
    import shlex  # only this message needs it

    message = f"The disk of {path} is full. This change was not made, and all earlier ones are safe."
    if daily.backups(path, "daily")[1:]:
        advice = "Free some space, such as that of the older daily backups, and try again."
        return Refusal("DISK_FULL", f"{message} {advice}", next=store_command(path, "backup", "--prune"))
    look = shlex.join(["df", "-h", os.path.dirname(path)])
    return Refusal("DISK_FULL", f"{message} Free some space there and try again.", next=look)


def store_command(path: str, *words: str) -> str:
    return command_line(*words, "--store", path)
