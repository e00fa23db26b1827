"""Which uncommitted files are a card's, repository by repository."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from board_mcp.board.code.steps import CardInGit
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.checkout.changes import dirt_of
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, MOST_DIFFERENCES_KEPT, Snapshot, entry_of
from board_mcp.workspace.git.branches import answer_of, git_folder

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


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


class Selection:
    def __init__(
        self, card: CardInGit, code: Snapshot, include: Sequence[str], exclude: Sequence[str]
    ) -> None:
        self._patterns = {"include": _relative(include, code.root), "exclude": _relative(exclude, code.root)}
        self._unmatched = {(field, pattern) for field, given in self._patterns.items() for pattern in given}
        self._dirt, self._completed = _what_is_known(card)
        self._earlier = set(card["earlierFiles"])
        self.left_out: dict[str, list[str]] = {}  # by reason
        self.steps: list[Step] = []  # nested repositories first
        self._add_step("", code)
        for field, pattern in sorted(self._unmatched):
            raise invalid(field, f"has {excerpt(pattern)}, which matches no uncommitted file")

    def _add_step(self, prefix: str, code: Snapshot) -> bool:
        """Whether that repository gets a commit."""
        files = {}
        for path, (before, after) in code.uncommitted().items():
            name, inner = prefix + text_of(path), code.nested.get(path)
            if inner is None:
                is_chosen = self._takes(name, after.decode())
            else:
                gets_commit = self._add_step(name + "/", inner)
                if not before.startswith(GITLINK) and not answer_of(code.root, *_is_staged(path)):
                    continue  # no submodule, so this repository does not record it
                has_moved = before != entry_of(GITLINK, inner.commit.encode())
                is_chosen = gets_commit or (has_moved and self._takes(name, after.decode()))
            if is_chosen:
                files[path] = before, after
        if len(files) > MOST_DIFFERENCES_KEPT:
            message = f"More than {MOST_DIFFERENCES_KEPT:,} files differ. Ignore what is not source, or `exclude` it."
            raise Refusal("TOO_MANY_FILES", message)
        if files:
            _refuse_if_unfinished(code.root)
            self.steps.append(Step(prefix, code, files))
        return bool(files)

    def _takes(self, name: str, entry: str) -> bool:
        is_included, is_excluded = self._matches("include", name), self._matches("exclude", name)
        if is_excluded:
            reason = "excluded"
        elif is_included or (name in self._earlier and self._dirt.get(name) == entry):
            return True
        elif self._dirt.get(name) == entry:
            reason = "dirtyBeforeClaim"
        elif self._completed is not None and self._completed.isdisjoint(_with_folders(name)):
            reason = "changedAfterCompletion"
        else:
            return True
        self.left_out.setdefault(reason, []).append(name)
        return False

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


def _with_folders(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _what_is_known(card: CardInGit) -> tuple[Json, set[str] | None]:
    """What was dirty at the claim and, once the card is done, all the files that it changed."""
    record = card["completion"]
    if card["worktree"]:
        return dirt_of(card["baseline"]), None
    if record is None:
        message = f"{card['key']} is neither claimed nor done, so no changes are its own."
        raise Refusal("CLAIM_REQUIRED", message, next=next_call("claim_card", card=card["key"]))
    changed = record.get("changedFiles", [])
    is_whole = len(changed) == record.get("changedFileCount") and not record.get("workPrecededClaim")
    return record.get("trace", {}).get("dirty", {}), set(changed) if is_whole else None


def _refuse_if_unfinished(root: str) -> None:
    git_dir = git_folder(root)
    for name in _UNFINISHED:
        if os.path.exists(os.path.join(git_dir, name)):
            message = (
                f"A merge, rebase, revert or cherry-pick is under way in {root} ({name}). Finish it with git."
            )
            raise Refusal("GIT_BUSY", message)
