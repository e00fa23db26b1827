"""Where backups are kept, and when the daily one is due. It is made by a process of its own, so no call waits."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress

from board_mcp.toolkit.system import installation

KEPT = 7
DAY_SECONDS = 24 * 3600
_RETRY_SECONDS = 3600
_FIRST_AFTER_SECONDS = 60  # a store that lives for less is a scratch one
LOOK_EVERY_SECONDS = 30


def folder(store_path: str) -> str:
    return os.path.join(os.path.dirname(store_path), "backups")


def attempt_file(store_path: str) -> str:
    """Its time is that of the last attempt, and its text is why that failed."""
    return os.path.join(folder(store_path), os.path.basename(store_path) + ".attempt")


def backups(store_path: str, kind: str = "") -> list[str]:
    """Those in the store's own folder, newest first. Their names are STORE-TIME-KIND.db."""
    stem, _ = os.path.splitext(os.path.basename(store_path))
    try:
        names = os.listdir(folder(store_path))
    except OSError:
        return []
    found = (name for name in names if name.startswith(f"{stem}-2") and name.endswith(f"{kind}.db"))
    return [os.path.join(folder(store_path), name) for name in sorted(found, reverse=True)]


def _is_younger(path: str, seconds: float) -> bool:
    try:
        return abs(time.time() - os.stat(path).st_mtime) < seconds
    except OSError:
        return False


def is_due(store_path: str) -> bool:
    return not any(_is_younger(path, DAY_SECONDS) for path in backups(store_path, "daily")[:1])


def start_if_due(store_path: str) -> None:
    if (
        os.access(store_path, os.W_OK)
        and not _is_younger(store_path + ".lock", _FIRST_AFTER_SECONDS)  # made with the store
        and is_due(store_path)
        and not _is_younger(attempt_file(store_path), _RETRY_SECONDS)
    ):
        from subprocess import DEVNULL, Popen  # once a day, and every command imports this module

        command = installation.command("backup", "--daily", "--store", store_path)
        with suppress(OSError):
            child = Popen(
                command, cwd="/", stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
            )
            threading.Thread(target=child.wait, daemon=True).start()


def watch(store_path: str) -> None:
    """For a process that stays."""

    def look() -> None:
        time.sleep(1)
        while True:
            start_if_due(store_path)
            time.sleep(LOOK_EVERY_SECONDS)

    threading.Thread(target=look, daemon=True).start()
