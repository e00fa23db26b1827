"""Git removes a worktree's ignored files with it. Those that nothing can make again are kept for a while."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator

from board_mcp.toolkit.system.files import remove_older
from board_mcp.workspace.checkout.git import path_of, text_of
from board_mcp.workspace.checkout.local_files import WARM_FOLDERS, digest_of, included_in
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.gate.conditions.clean_runs import clean_until
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.landing.entries import KeptFiles
from board_mcp.workspace.workspace import Workspace

KEPT_DAYS = 30
_MOST_NAMED = 10
_MADE_AGAIN = {*WARM_FOLDERS, "__pycache__", ".pytest_cache", ".hypothesis", ".DS_Store"}


def keep_ignored_files(main: Workspace, code: Snapshot) -> KeptFiles | None:
    """Moves them to the state folder, but for what the set-up, the checks and `.worktreeinclude` made."""
    landing = LandingCheckout(main)
    names = list(_own_files(landing, code))
    parent = os.path.join(main.machine.settings.home, "kept")
    remove_older(parent, KEPT_DAYS * 86_400)
    if not names:
        return None
    os.makedirs(parent, 0o700, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=f"{os.path.basename(code.root)}-", dir=parent)
    for name in names:
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        shutil.move(os.path.join(code.root, name), os.path.join(folder, name))
    shown = [text_of(os.fsencode(name)) for name in names[:_MOST_NAMED]]
    return {"folder": folder, "files": shown, "days": KEPT_DAYS}


def _own_files(landing: LandingCheckout, code: Snapshot, prefix: str = "") -> Iterator[str]:
    """With the repositories among them whole. The landing checkout shows what the set-up and the checks make."""
    root, copied = code.root, included_in(find_checkout(code.root))
    made_until = clean_until(landing.main, root)
    waiting = [os.fsdecode(path_of(name)).rstrip("/") for name in reversed(code.ignored)]
    while waiting:
        name = waiting.pop()
        path = os.path.join(root, name)
        if not _MADE_AGAIN.isdisjoint(name.split("/")) or os.path.isfile(f"{path}/pyvenv.cfg"):
            continue
        if os.path.isdir(path) and not os.path.islink(path):
            if os.path.lexists(f"{path}/.git"):
                yield prefix + name
            else:
                waiting += [f"{name}/{child}" for child in sorted(os.listdir(path), reverse=True)]
        elif os.lstat(path).st_ctime_ns // 1_000_000 <= made_until:
            continue
        elif (digest := digest_of(path)) and not landing.made_by_checks(prefix + name):
            sources = (landing.root, landing.main.checkout.root)
            elsewhere = (digest_of(os.path.join(source, prefix + name)) for source in sources)
            if digest != copied.get(name) and digest not in elsewhere:
                yield prefix + name
    for inner_path, inner in code.nested.items():
        yield from _own_files(landing, inner, f"{prefix}{os.fsdecode(inner_path)}/")


def kept_text(kept: KeptFiles) -> str:
    return (
        f"Its ignored files ({', '.join(kept['files'])}) are kept for {kept['days']} days in {kept['folder']}"
    )
