"""One run of the checks serves a card and its landing, where a fresh clone would have given the same verdict.

That takes a run which the server made itself, moments ago, on the very tree that lands, in a worktree that had nothing
beside that tree but what its first set-up made.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import TypedDict

from board_mcp.board.gate.records import CheckResult, Run
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.toolkit.system.files import JsonFile
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.local_files import digest_of, included_in, needed_files
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.setup import fresh_until, is_set_up, setup_steps
from board_mcp.workspace.gate.conditions.choosing import lines_of_check
from board_mcp.workspace.gate.conditions.known_failures import known_failures, names_in
from board_mcp.workspace.workspace import Workspace

_SERVES_FOR = 10 * clock.MINUTE
# Their tools check them against the source, and the landing checkout keeps them too.
_CACHES = re.compile(
    r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|node_modules/\.(cache|vite|vite-temp))$|^(\.git|target)$"
)
# These see only what is committed or staged.
_ASKS_GIT = re.compile(r"\b(git|pre-commit|prek|lint-staged|lefthook|check-manifest)\b")


class CleanRun(TypedDict):
    root: str
    at: int
    checks: list[CheckResult]


def is_like_a_fresh_clone(workspace: Workspace, code: Snapshot, steps: Sequence[Sequence[str]]) -> bool:
    """To be asked just before the checks begin."""
    if (
        not workspace.checkout.worktree
        or code.absent
        or code.nested
        or not is_set_up(workspace, setup_steps(workspace))
    ):
        return False
    if any(_ASKS_GIT.search(command.line) for words in steps for command in lines_of_check(words, code.root)):
        return False
    source, since = set(code.names()) - code.left_out.keys(), fresh_until(workspace.checkout)
    main_root = main_workspace(workspace).checkout.root
    copied = {*included_in(workspace.checkout), *needed_files(main_root)} - source
    for name in _files_and_empty_folders(code.root):
        path = os.path.join(code.root, name)
        if name in copied:
            if digest_of(path) != digest_of(os.path.join(main_root, name)):
                return False
        elif text_of(os.fsencode(name)) not in source and os.lstat(path).st_ctime_ns > since:
            return False
    return True


def _files_and_empty_folders(root: str, folder: str = "") -> Iterator[str]:
    with os.scandir(os.path.join(root, folder)) as scanned:
        entries = list(scanned)
    if not entries:
        yield folder
    for entry in entries:
        name = os.path.join(folder, entry.name)
        if _CACHES.search(name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files_and_empty_folders(root, name)
        else:
            yield name


def _file(workspace: Workspace) -> JsonFile:
    return workspace.machine.file(f"clean-runs/{workspace.clone.id}.json")


def keep_clean_run(workspace: Workspace, run: Run) -> None:
    kept: CleanRun = {"root": workspace.checkout.root, "at": run["at"], "checks": run["steps"]}
    with _file(workspace).edit() as runs:
        for gone in [fingerprint for fingerprint, other in runs.items() if not os.path.isdir(other["root"])]:
            del runs[gone]
        runs[run["fingerprint"]] = kept


def has_clean_runs(workspace: Workspace) -> bool:
    return bool(_file(workspace).read())


def clean_run_on(
    workspace: Workspace, fingerprint: str, steps: Sequence[Sequence[str]]
) -> list[CheckResult] | None:
    run: CleanRun | None = _file(workspace).read().get(fingerprint)
    if run is None or not 0 <= clock.now() - run["at"] < _SERVES_FOR:
        return None
    passed = {identity_of(recorded_words(check["command"])) for check in run["checks"]}
    accepted = {name for check in run["checks"] for name in check.get("known", ())}
    if set(map(identity_of, steps)) <= passed and accepted <= set(names_in(known_failures(workspace))):
        return run["checks"]
    return None


def clean_until(workspace: Workspace, root: str) -> int:
    """Up to this moment, the set-up and the checks made all that git ignores in that worktree."""
    return max((run["at"] for run in _file(workspace).read().values() if run["root"] == root), default=0)
