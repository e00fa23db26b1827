"""Tests that fail on the target, and that a person has accepted by name. No tool leads here."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.toolkit.system.files import open_private, random_id, try_lock
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.workspace import Workspace

Failures = dict[str, list[str]]  # the tests' names, by the identity of their check
_UNTIL_THEY_PASS = "knownFailures"


def known_failures(workspace: Workspace) -> Failures:
    found: Failures = {}
    for accepted in (_until_they_pass(workspace), *_for_live_runs(workspace)):
        for check, names in accepted.items():
            found[check] = list(dict.fromkeys([*found.get(check, ()), *names]))
    return found


def names_in(failures: Failures) -> list[str]:
    return [name for names in failures.values() for name in names]


def accept_until_they_pass(workspace: Workspace, failures: Failures) -> None:
    memory.remember(workspace, {_UNTIL_THEY_PASS: failures})


def forget_those_that_pass(workspace: Workspace, checks: Sequence[CheckResult]) -> None:
    """`checks` have passed on the target."""
    accepted = _until_they_pass(workspace)
    still_failing = {
        identity_of(recorded_words(check["command"])): check.get("known", []) for check in checks
    }
    left = {
        check: [name for name in names if name in still_failing.get(check, names)]
        for check, names in accepted.items()
    }
    if left != accepted:
        accept_until_they_pass(workspace, {check: names for check, names in left.items() if names})


@contextmanager
def accepted_meanwhile(workspace: Workspace, failures: Failures) -> Iterator[None]:
    """For one run. The list counts only while its file is locked, so it ends with the process."""
    path = _folder(workspace) / random_id()
    with open(open_private(str(path)), "w", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(failures, file)
        file.flush()
        try:
            yield
        finally:
            os.unlink(path)


def _until_they_pass(workspace: Workspace) -> Failures:
    accepted: Failures = memory.recall(workspace).get(_UNTIL_THEY_PASS, {})
    return accepted


def _folder(workspace: Workspace) -> Path:
    return Path(workspace.machine.settings.home, "accepted", workspace.clone.id)


def _for_live_runs(workspace: Workspace) -> list[Failures]:
    lists = []
    for path in _folder(workspace).glob("*"):
        with suppress(OSError, ValueError), path.open("rb") as file:  # its run may be beginning or ending
            if not try_lock(file.fileno(), fcntl.LOCK_SH):
                lists.append(json.load(file))
    return lists
