"""Where landing keeps its files, and whether it is time to look for landings. Every call asks, so no git runs."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterable

from board_mcp.toolkit.system.files import JsonFile, signature, try_lock
from board_mcp.workspace.workspace import Workspace

_ALWAYS = ("packed-refs", "reftable")
_TICK_NANOSECONDS = 20_000_000  # two changes within one tick of the file system's clock look like one


def state_folder(workspace: Workspace) -> str:
    return f"{workspace.machine.settings.home}/landing/{workspace.clone.id}"


def checkout_folder(workspace: Workspace) -> str:
    return os.path.join(
        os.path.realpath(state_folder(workspace)), "checkout", workspace.checkout.project_name()
    )


def lock_path(workspace: Workspace) -> str:
    """In the repository, so that it holds across state folders too."""
    return os.path.join(workspace.checkout.common_dir or "", "board-mcp", "landing.lock")


def is_lander_at_work(workspace: Workspace) -> bool:
    try:
        with open(lock_path(workspace), "rb", buffering=0) as file:
            return not try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def watch_file(workspace: Workspace) -> JsonFile:
    """It is there once a card has been completed in this clone."""
    return workspace.machine.file(f"{state_folder(workspace)}/watch.json")


def watch(workspace: Workspace, *branches: str, is_queued: bool = False) -> None:
    """From now on, look whenever one of these branches may have moved, or the lander has stopped."""
    folders = {
        os.path.dirname(f"refs/{side}/{name}")
        for name in branches
        for side in ("heads", "remotes/origin", "remotes/upstream")
    }
    known = watch_file(workspace).read()
    if known and folders.issubset(known["folders"]) and is_queued <= known["isQueued"]:
        return
    with watch_file(workspace).edit() as content:
        content["folders"] = sorted(folders.union(content.get("folders", ())))
        content["isQueued"] = is_queued or content.get("isQueued", False)


def ref_stamp(workspace: Workspace, folders: Iterable[str]) -> list[int] | None:
    """Changes when a ref in one of these folders moves. None if one has only just moved."""
    paths = (f"{workspace.checkout.common_dir}/{name}" for name in (*_ALWAYS, *folders))
    times = [found[1] if (found := signature(path)) else 0 for path in paths]
    return None if 0 <= time.time_ns() - max(times) < _TICK_NANOSECONDS else times


def is_due(workspace: Workspace) -> bool:
    settings = workspace.machine.settings
    if settings.read_only or not os.access(f"{settings.home}/landing", os.F_OK) or not workspace.is_project:
        return False
    watched = watch_file(workspace).read()
    if not watched:
        return False
    if watched["isQueued"] and not is_lander_at_work(workspace):
        return True
    return not watched.get("stamp") or watched["stamp"] != ref_stamp(workspace, watched["folders"])
