"""Inspects a card's change at its completion, and says which review policy it falls under."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from board_mcp.board.code.content import Changes
from board_mcp.board.gate.records import Finding, ReviewPolicy
from board_mcp.toolkit.system import clock
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.objects import MOST_BYTES_KEPT, Objects
from board_mcp.workspace.checkout.changes import is_file
from board_mcp.workspace.checkout.snapshot import GITLINK, Snapshot
from board_mcp.workspace.inspection.edits import Edit, Place, hold, note
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.inspection.rules import findings_in, in_short
from board_mcp.workspace.inspection.scripts import setting_in
from board_mcp.workspace.inspection.suite import GONE_WITH_ITS_CODE, dropped_tests
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

_LAXEST_FIRST: tuple[ReviewPolicy, ...] = ("never", "flagged", "always")
_NOT_SOURCE = re.compile(
    r"(^|/)(\.[^/]*|node_modules|vendor|target|dist|build|out|obj"
    r"|bin|coverage|htmlcov|v?env|__pycache__|[^/]*\.egg-info)(/|$)"
)
_COUNTS_AS_MANY = re.compile(r"(?i)parametri[sz]e|\.each\b|\b(s?t|assert)\.(end|plan)\(|Theory|Source\(|…$")
_MOST_IGNORED_FOLDERS_READ = 200


class Inspection(NamedTuple):
    findings: list[Finding]
    review: ReviewPolicy

    def explains_fewer_tests(self, missing: int) -> bool:
        """Whether the diff has already told of the tests that a run counts less."""
        gone = [finding for finding in self.findings if finding["rule"] == GONE_WITH_ITS_CODE]
        # One test may count as many: by its cases, or by its assertions. And only the first few are named.
        may_be_more = any(_COUNTS_AS_MANY.search(finding.get("before", "…")) for finding in gone)
        is_held = any(finding["rule"] == "fewer_tests" for finding in self.findings)
        return is_held or may_be_more or missing <= len(gone)


def inspect_card(
    workspace: Workspace,
    change: Change,
    code: Snapshot,
    steps: Sequence[Sequence[str]],
    added: Sequence[Sequence[str]] = (),
) -> Inspection:
    root, since = workspace.checkout.root, change.work["began"]
    edits = _read_edits(change.objects, change.files)
    findings = findings_in(
        edits,
        list(map(shlex.join, steps)),
        lambda name: _text_on_disk(root, name),
        list(map(shlex.join, added)),
    )
    if any(finding["rule"] == "test_gone" for finding in findings):
        findings += in_short(_dropped_from_other_work(change, edits))
    findings += in_short([*_unread(change.files, edits), *_ignored_source(code, since)])
    own, at_start = _policies(workspace, edits, code, since)
    stricter = max(own, at_start, key=_LAXEST_FIRST.index)
    if stricter != own:  # later cards would fall under the laxer one
        text = f'The review policy in {CONFIG_FILE} was lowered from "{at_start}" to "{own}".'
        findings.insert(0, hold("weakened_gate", text, Place(CONFIG_FILE)))
    return Inspection(findings, stricter)


def _read_edits(objects: Objects, files: Changes) -> list[Edit]:
    return edits_of(files, objects.read(entry for pair in files.values() for entry in pair))


def _dropped_from_other_work(change: Change, edits: Sequence[Edit]) -> Iterator[Finding]:
    """Tests that came into the base after the card began, as by a merge, and that its change takes out."""
    work = change.work
    arrived = change.objects.between(work["firstBase"], work["base"]) if work["firstBase"] else None
    if arrived:
        at_start = {name: [arrived.get(name, pair)[0], ""] for name, pair in change.files.items()}
        yield from dropped_tests(edits, _read_edits(change.objects, at_start))


def _policies(
    workspace: Workspace, edits: Sequence[Edit], code: Snapshot, since: int
) -> tuple[ReviewPolicy, ReviewPolicy]:
    """In the card's code, and where it began."""
    path = os.path.join(code.root, CONFIG_FILE)
    own = _policy(workspace.config.get("review"))
    if own is None:
        raise workspace.machine.file(path).damaged(f'"review" must be one of {", ".join(_LAXEST_FIRST)}')
    for edit in edits:
        if edit.name == CONFIG_FILE:
            return own, _policy(setting_in(edit.before, "review")) or "flagged"
    is_unknown = CONFIG_FILE in code.ignored and _is_newer(path, since)  # git cannot tell what it said
    return own, "flagged" if is_unknown else own


def edits_of(files: Changes, contents: dict[str, bytes]) -> list[Edit]:
    """A link or a nested repository counts as no file."""
    edits = []
    for name, entries in files.items():
        before, after = (contents.get(entry) if is_file(entry) else b"" for entry in entries)
        if before is not None and after is not None and before != after:
            edits.append(Edit(name, _text(before), _text(after)))
    return edits


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _text_on_disk(root: str, name: str) -> str:
    path = os.path.join(root, name)
    if not os.path.isfile(path) or name.startswith(("/", "../")):
        return ""
    with open(path, "rb") as file:
        return _text(file.read(MOST_BYTES_KEPT))


def _policy(value: object) -> ReviewPolicy | None:
    wanted = "flagged" if value is None else str(value).strip().lower()
    return next((policy for policy in _LAXEST_FIRST if policy == wanted), None)


def _unread(files: Changes, edits: Sequence[Edit]) -> Iterator[Finding]:
    read = {edit.name for edit in edits}
    for name, (before, after) in files.items():
        is_nested = GITLINK.decode() in (before[:6], after[:6])
        is_source = before and after and before[7:] != after[7:] and language_of(name)
        if name not in read and (is_nested or is_source):
            why = (
                "a repository of its own"
                if is_nested
                else "too large, or its earlier content is not on this machine"
            )
            yield note("not_inspected", f"The change to {name} was not read: it is {why}.", Place(name))


def _ignored_source(code: Snapshot, since: int) -> Iterator[Finding]:
    for name in _ignored_files(code):
        if language_of(name) and _is_newer(os.path.join(code.root, name), since):
            text = f"Git ignores {name}, which was written during the work. The checks saw it; a commit will not."
            yield note("ignored_source", text, Place(name))


def _ignored_files(code: Snapshot) -> Iterator[str]:
    for name in code.ignored:
        if _NOT_SOURCE.search(name):
            continue
        yield name
        for folder, inner, files in islice(
            os.walk(os.path.join(code.root, name)), _MOST_IGNORED_FOLDERS_READ
        ):
            if "pyvenv.cfg" in files or ".git" in (*inner, *files):
                inner.clear()
                continue
            inner[:] = [child for child in inner if not _NOT_SOURCE.search(child)]
            prefix = os.path.relpath(folder, code.root)
            yield from (f"{prefix}/{file}" for file in files)


def _is_newer(path: str, since: int) -> bool:
    with suppress(OSError):
        return os.lstat(path).st_ctime * clock.SECOND > since
    return False
