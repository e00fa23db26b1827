"""Which uncommitted files are a card's, repository by repository."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from board_mcp.board.code.content import Changes
from board_mcp.board.code.steps import CardInGit
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.change.base import Look, is_among
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.branches import answer_of
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, MOST_DIFFERENCES_KEPT, Snapshot, entry_of
from board_mcp.workspace.checkout.unfinished import refuse_if_unfinished
from board_mcp.workspace.workspace import Workspace

_MOST_NAMED = 30


class Step(NamedTuple):
    """One commit."""

    prefix: str  # a nested repository's path with a slash; empty for the worktree's own
    code: Snapshot
    files: dict[bytes, tuple[bytes, bytes]]  # each file's entry before and after

    def diff_hash(self) -> str:
        records = (b"%s\0%s\0%s\0" % (path, *entries) for path, entries in sorted(self.files.items()))
        return hashlib.sha256(b"".join(records)).hexdigest()[:32]

    def listing(self) -> list[str]:
        return [
            f"{'D' if not after else 'M' if before else 'A'} {text_of(path)}"
            for path, (before, after) in sorted(self.files.items())
        ]


class CommitSelection:
    def __init__(
        self,
        workspace: Workspace,
        card: CardInGit,
        code: Snapshot,
        include: Sequence[str],
        exclude: Sequence[str],
    ) -> None:
        self._patterns = {"include": _relative(include, code.root), "exclude": _relative(exclude, code.root)}
        self._unmatched = {(field, pattern) for field, given in self._patterns.items() for pattern in given}
        self._dirt, self._completed = _what_is_known(workspace, card, code)
        self.left_out: dict[str, list[str]] = {}  # by reason
        self.steps: list[Step] = []  # nested repositories first
        self._add_step("", code)
        for field, pattern in sorted(self._unmatched):
            raise invalid(field, f"has {excerpt(pattern)}, which matches no uncommitted file")
        self._refuse_if_not_as_completed(card["key"], code)

    def _refuse_if_not_as_completed(self, key: str, code: Snapshot) -> None:
        """After the commit, each of a done card's files must be what the checks saw."""
        uncommitted = {text_of(path): pair[0].decode() for path, pair in code.uncommitted().items()}
        chosen = {text_of(path) for step in self.steps if not step.prefix for path in step.files}
        differing = []
        for name, (before, completed) in (self._completed or {}).items():
            is_as_on_disk = name in chosen or name not in uncommitted
            if is_as_on_disk and code.has(name, completed):
                continue
            entry = code.entry(name) if is_as_on_disk else uncommitted[name]
            # A file that later commits have changed again is no longer this commit's matter.
            if entry != completed and (
                name in chosen or entry == before or name in self.left_out.get("excluded", ())
            ):
                differing.append(name)
        if differing and self.steps:
            raise Refusal(
                "NOT_AS_VALIDATED",
                f"These files of {key} would not be committed as they passed the checks, so nothing was committed."
                " If a later card has changed them, commit that one first. Otherwise put them back and exclude"
                " none of them, or reopen the card and complete it again.",
                paths=differing[:_MOST_NAMED],
                next=next_call("move_card", card=key, column="todo"),
            )

    def _add_step(self, prefix: str, code: Snapshot) -> bool:
        """Whether that repository gets a commit."""
        files = {}
        for path, (before, after) in code.uncommitted().items():
            name, inner = prefix + text_of(path), code.nested.get(path)
            if inner is None:
                is_chosen = self._takes(name, after.decode(), before.decode())
            else:
                gets_commit = self._add_step(name + "/", inner)
                if not before.startswith(GITLINK) and not answer_of(code.root, *_is_staged(path)):
                    continue  # no submodule, so this repository does not record it
                has_moved = before != entry_of(GITLINK, inner.commit.encode())
                is_chosen = gets_commit or (has_moved and self._takes(name, code.entry_in_git(text_of(path))))
            if is_chosen:
                files[path] = before, after
        if len(files) > MOST_DIFFERENCES_KEPT:
            message = f"More than {MOST_DIFFERENCES_KEPT:,} files differ. Ignore what is not source, or `exclude` it."
            raise Refusal("TOO_MANY_FILES", message)
        if files:
            refuse_if_unfinished(code)
            self.steps.append(Step(prefix, code, files))
        return bool(files)

    def _takes(self, name: str, entry: str, committed: str | None = None) -> bool:
        is_included, is_excluded = self._matches("include", name), self._matches("exclude", name)
        if is_excluded:
            reason = "excluded"
        elif is_included:
            return True
        elif self._dirt.get(name) == entry:
            reason = "dirtyBeforeClaim"
        elif self._is_later_work(name, committed):
            reason = "changedAfterCompletion"
        else:
            return True
        self.left_out.setdefault(reason, []).append(name)
        return False

    def _is_later_work(self, name: str, committed: str | None) -> bool:
        if self._completed is None:
            return False
        if name in self._completed:
            return self._completed[name][1] == committed
        return not is_among(name, self._completed)

    def _matches(self, field: str, name: str) -> bool:
        found = {
            (field, pattern)
            for pattern in self._patterns[field]
            if pattern == "." or f"{name}/".startswith(f"{pattern}/") or fnmatchcase(name, pattern)
        }
        self._unmatched -= found
        return bool(found)


def _is_staged(path: bytes) -> tuple[str, ...]:
    return "--literal-pathspecs", "ls-files", "--", os.fsdecode(path)


def _relative(patterns: Sequence[str], root: str) -> list[str]:
    return [os.path.normpath(pattern.removeprefix(root + "/")) for pattern in patterns]


def _what_is_known(
    workspace: Workspace, card: CardInGit, code: Snapshot
) -> tuple[dict[str, str], Changes | None]:
    """The entry of each uncommitted file that is not the card's and, once it is done, all the files that it changed."""
    if card["worktree"]:
        change = Look(workspace, card["key"], code).change()
    elif card["completion"]:
        change = Change(workspace, card["work"]) if card["work"] else None
    else:
        message = f"{card['key']} is neither claimed nor done, so no changes are its own."
        raise Refusal("CLAIM_REQUIRED", message, next=next_call("claim_card", card=card["key"]))
    if change is None:  # as for one that was completed on another board
        return {}, None
    dirt = {name: entry for name, (_, entry) in change.work["dirt"].items() if name not in change.files}
    return dirt, None if card["worktree"] else change.files or None
