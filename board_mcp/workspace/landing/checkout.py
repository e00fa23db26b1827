"""The checkout in which cards are combined and checked. It is ours alone, so it is the one place that we reset.

It is a linked worktree that git does not list: it shares the repository's objects, hooks and settings, but is never
taken for a place to work in. Its files are in the state folder, and stay there so that installs and builds are warm.
"""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.git import run_git, text_of
from board_mcp.workspace.checkout.local_files import WARM_FOLDERS, included_in
from board_mcp.workspace.checkout.worktrees import find_checkout, read_bytes, share_filter_keys
from board_mcp.workspace.git.hooks import commit_with_hooks
from board_mcp.workspace.git.index import wait_for_lock
from board_mcp.workspace.landing.entries import Entry
from board_mcp.workspace.landing.merging.three_way import (
    Conflict,
    Sides,
    begin_merge_commit,
    merge,
    merge_by_lines,
)
from board_mcp.workspace.landing.plans.ticking import Ticking, tick, ticks_for
from board_mcp.workspace.landing.target import TargetBranch
from board_mcp.workspace.landing.watch import checkout_folder
from board_mcp.workspace.workspace import Workspace

LANDED_HEADS = "refs/board-mcp/landed"  # keeps the last head of each card
_MADE_BY_SETUP = "made-by-setup"


class LandingCheckout:
    def __init__(self, main: Workspace) -> None:
        self.main = main
        self.root = checkout_folder(main)
        # Inside the repository, since a user's name and signing key may be set by `includeIf "gitdir:…"`.
        self._git_dir = os.path.join(main.checkout.common_dir or "", "board-mcp", main.clone.id)
        self.head = ""

    def workspace(self) -> Workspace:
        """A new one each time, since its configuration changes with the code."""
        return self.main.at(self.root)

    def note(self, name: str) -> str:
        return os.fsdecode(read_bytes(self._git_dir, name))

    def keep_note(self, name: str, text: str) -> None:
        Path(self._git_dir, name).write_bytes(os.fsencode(text))

    def discard(self) -> None:
        for folder in (self._git_dir, os.path.dirname(self.root)):
            shutil.rmtree(folder, ignore_errors=True)

    def git(self, *arguments: str) -> str:
        return text_of(run_git(self.root, *arguments, seconds=branches.SLOW_GIT_SECONDS)).strip()

    def go_to(self, commit: str) -> None:
        """Exactly that commit, with nothing beside it but installed packages, caches and what the set-up made."""
        self.head = ""
        try:
            self._reset(commit)
        except Refusal:  # a crash or a full disk has left it broken, and nothing in it is anyone's work
            self.discard()
            self._reset(commit)
        self.head = commit

    def _reset(self, commit: str) -> None:
        if not (self.note("commondir") and read_bytes(self.root, ".git") == self._pointer()):
            self._create(commit)
        index = os.path.join(self._git_dir, "index")
        with suppress(Refusal):  # the git of a lander that was killed may still be at work
            wait_for_lock(index, "")
        with suppress(FileNotFoundError):
            os.unlink(f"{index}.lock")
        self.git("reset", "--quiet", "--hard", "--no-recurse-submodules", commit)
        self._clean(self.note(_MADE_BY_SETUP))

    def _clean(self, kept: str) -> None:
        patterns = [*WARM_FOLDERS, "/vendor", *(f"/{glob.escape(name)}" for name in kept.split("\0") if name)]
        self.git("clean", "--quiet", "-ffdx", *(f"--exclude={pattern}" for pattern in patterns))

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """What an earlier set-up made goes first, since a fresh clone would not have it."""
        self.keep_note(_MADE_BY_SETUP, "")
        self._clean("")
        yield
        self.keep_note(_MADE_BY_SETUP, self.git("ls-files", "-z", "--others", "--directory"))
        self.git("reset", "--quiet", "--hard", "--no-recurse-submodules")

    def made_by_checks(self, name: str) -> bool:
        """Whether the last run of the checks has left a file of this name here."""
        made_by_setup = tuple(filter(None, self.note(_MADE_BY_SETUP).split("\0")))
        is_there = os.path.lexists(os.path.join(self.root, name))
        return (
            is_there
            and not name.startswith(made_by_setup)
            and name not in included_in(find_checkout(self.root))
        )

    def _pointer(self) -> bytes:
        return b"gitdir: %s\n" % os.fsencode(self._git_dir)

    def _create(self, commit: str) -> None:
        self.discard()
        os.makedirs(self.root, 0o700)
        os.makedirs(self._git_dir)
        self.keep_note("HEAD", f"{commit}\n")
        self.keep_note("commondir", "../..\n")
        if os.path.isdir(os.path.join(self._git_dir, "../../reftable")):
            os.makedirs(os.path.join(self._git_dir, "reftable"))
        Path(self.root, ".git").write_bytes(self._pointer())
        share_filter_keys(find_checkout(self.root))

    def go_to_tip_of(self, target: TargetBranch) -> str:
        """The target's tip; where it is pushed, with whatever the remote has gained."""
        root, local, remote = self.main.checkout.root, target.local, target.remote
        if remote and (not local or branches.is_ancestor(root, local, remote)):
            self.go_to(remote)
            return remote
        self.go_to(local)
        has_diverged = remote and not branches.is_ancestor(root, remote, local)
        if has_diverged and (conflict := self.take_in(remote, f"Merge origin/{target.name}")):
            files = ", ".join(conflict.files[:10])
            message = f"{target.name} and origin/{target.name} conflict in {files}. Pull, then land again."
            raise Refusal("TARGET_DIVERGED", message)
        return self.head

    def add(self, entry: Entry) -> Conflict | None:
        keeps_commits = entry["route"]["strategy"] == "merge"
        if keeps_commits and branches.is_ancestor(self.root, entry["tip"], self.head):
            return None
        ticks = ticks_for(self.main, entry.get("plan"), done=True, own_edits=entry["completed"])
        return self.put_on_top(
            entry["base"], entry["tip"], entry["message"], keeps_commits=keeps_commits, ticks=ticks
        )

    def put_on_top(
        self, base: str, tip: str, message: str, *, keeps_commits: bool = False, ticks: Ticking | None = None
    ) -> Conflict | None:
        """A change, as a commit that the user's hooks and signing apply to. After a conflict, the head stays."""
        with self._undone_on_refusal():
            conflict = merge(self.root, Sides(base, self.head, tip), tip)
            if ticks and not conflict:
                tick(self.root, self.head, ticks)
        if conflict:
            self.go_to(self.head)
            return conflict
        if keeps_commits:
            begin_merge_commit(find_checkout(self.root), tip)
        self._commit(message)
        return None

    def take_in(self, commit: str, message: str) -> Conflict | None:
        with self._undone_on_refusal():
            conflict = merge_by_lines(self.root, "merge", "--quiet", "--no-ff", "--no-commit", commit)
        if conflict:
            self.go_to(self.head)
        else:
            self._commit(message)
        return conflict

    @contextmanager
    def _undone_on_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refusal:
            self.go_to(self.head)
            raise

    def _commit(self, message: str) -> None:
        """Where the merge has brought nothing new, the head stays."""
        parent = self.head
        if not self.note("MERGE_HEAD") and not self.git("diff", "--cached", "--name-only"):
            return
        self.keep_note("message", message)  # a pipe would be cut short by a kill
        with self._undone_on_refusal():
            commit_with_hooks(self.main.checkout, self.root, f"{self._git_dir}/message")
        self.head, first_parent = self.git("rev-parse", "HEAD", "HEAD^").split()
        if first_parent != parent:
            raise Refusal("GIT_BUSY", "Another git has committed in the landing checkout. Land again.")
