"""The branch that cards land on: where it is, what stands in the way of moving it, and moving it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import signature
from board_mcp.workspace.change.routes import Route
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.changes import entries_in
from board_mcp.workspace.checkout.git import run_git, start_git, text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, Snapshot
from board_mcp.workspace.checkout.worktrees import Checkout, worktrees
from board_mcp.workspace.git.index import set_entries, wait_for_lock

_WORKING_ON_A_BRANCH = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class TargetBranch:
    """A target as it stood when one batch began."""

    def __init__(self, repository: Checkout, route: Route, *, fetch: bool = True) -> None:
        self.name, self._pushes = route["target"], route["push"]
        self._repository, self._root = repository, repository.root
        self._ref, self._remote_ref = f"refs/heads/{self.name}", f"refs/remotes/origin/{self.name}"
        self.local = branches.commit_of(self._root, self._ref)
        self.remote = self._fetch() if self._pushes and fetch else ""
        self._edits: Snapshot | None = None  # of its checkout
        # The arriving files that no one had edited, with their signatures
        self._clean: dict[str, object] = {}
        if not self.remote and (self._pushes or not self.local):
            self.remote = branches.commit_of(self._root, self._remote_ref)
        if not self.local and not self.remote:
            raise Refusal("BRANCH_NOT_FOUND", f"The branch {self.name} is gone.")

    def _fetch(self) -> str:
        """Empty where origin has no such branch yet."""
        try:
            self._git("fetch", "--quiet", "--no-tags", "origin", f"+{self._ref}:{self._remote_ref}")
        except Refusal:
            if run_git(self._root, "ls-remote", "origin", self._ref):
                raise
            return ""
        return branches.commit_of(self._root, self._remote_ref)

    def _git(self, *arguments: str, root: str = "") -> None:
        run_git(root or self._root, *arguments, seconds=branches.SLOW_GIT_SECONDS)

    def has(self, commit: str) -> bool:
        """Where it is pushed, the remote decides."""
        tip = self.remote if self._pushes else self.local
        return bool(tip) and branches.is_ancestor(self._root, commit, tip)

    def has_moved(self) -> bool:
        if branches.commit_of(self._root, self._ref) != self.local:
            return True
        return self._pushes and self._fetch() != self.remote

    def refuse_if_busy(self) -> None:
        """A rebase ends by setting its branch, which would drop whatever had landed meanwhile."""
        for checkout in worktrees(self._repository).values():
            named = {os.fsdecode(checkout.own_file(name)).strip() for name in _WORKING_ON_A_BRANCH}
            is_merging = any(checkout.own_file(name) for name in _UNFINISHED)
            if named & {self._ref, self.name} or (is_merging and checkout == self._checkout()):
                message = f"A merge, rebase or the like is under way where {self.name} is checked out."
                raise Refusal("TARGET_BUSY", f"{message} Finish or abort it, then land again.")

    def _checkout(self) -> Checkout | None:
        return checkout_of(self._repository, self.name)

    def edits_in_the_way(self, arriving: Changes, completed: Mapping[str, str]) -> list[str]:
        """The uncommitted files of the target's checkout that git would have to overwrite."""
        checkout = self._checkout()
        if checkout is None:
            return []
        signatures = _signatures(checkout.root, arriving)
        code = self._edits = Snapshot(checkout.root)
        edited = set(map(text_of, code.uncommitted()))
        self._clean = {name: signatures[name] for name in arriving.keys() - edited}
        return [
            name
            for name, (old, new) in arriving.items()
            if (name in edited or (not old and _is_taken(code.root, name, arriving)))
            and new not in (code.entry(name), completed.get(name))
            and not (old or new).startswith(GITLINK.decode())
        ]

    def refusal_over(self, edits: Iterable[str]) -> Refusal:
        names = ", ".join(sorted(edits)[:10])
        message = f"Uncommitted edits where {self.name} is checked out are in the way: {names}."
        return Refusal("EDITS_IN_THE_WAY", f"{message} Commit or undo them, then try again.")

    def push(self, commit: str) -> None:
        if self._pushes:
            only_this = ("--no-follow-tags", "--recurse-submodules=check")
            self._git("push", "--quiet", *only_this, "origin", f"{commit}:{self._ref}")

    def move(self, commit: str, reason: str, completed: Mapping[str, str]) -> None:
        """Only from where it was. Git's own fast-forward keeps every uncommitted edit, or does nothing."""
        self.refuse_if_busy()
        checkout = self._checkout()
        if checkout is None:
            self._git("update-ref", "-m", reason, self._ref, commit, self.local)
            return
        wait_for_lock(checkout.own_path("index"), f"{self.name} was not moved.")
        if self._checkout() != checkout:  # it was switched away meanwhile
            self.move(commit, reason, completed)
            return
        if self._edits and self._edits.uncommitted():
            self._stage_what_is_there(checkout, commit, completed)
        if branches.commit_of(checkout.root, "HEAD") != self.local:
            raise Refusal("TARGET_MOVED", f"{self.name} has moved.")
        settings = ("-c", "merge.autoStash=false", "-c", f"branch.{self.name}.mergeOptions=")
        before = _signatures(checkout.root, self._clean)
        try:
            self._git(
                *settings,
                "merge",
                "--quiet",
                "--ff-only",
                "--no-overwrite-ignore",
                commit,
                root=checkout.root,
            )
        except Refusal:
            after = _signatures(checkout.root, self._clean)
            written = [name for name, clean in self._clean.items() if clean == before[name] != after[name]]
            if written and branches.commit_of(checkout.root, "HEAD") == self.local:
                _take_back(checkout.root, written)
            raise
        if branches.commit_of(self._root, self._ref) == self.local != commit:
            self._mend_after_switch(checkout, commit, reason)

    def _mend_after_switch(self, checkout: Checkout, commit: str, reason: str) -> None:
        """git moves whatever branch is checked out, and a person has switched in the instant before. That goes back."""
        self._git("update-ref", "-m", reason, self._ref, commit, self.local)
        if self._checkout() != checkout:
            self._git("read-tree", "-m", "-u", commit, self.local, root=checkout.root)
            self._git(
                "update-ref", "-m", "undo: not the target", "HEAD", self.local, commit, root=checkout.root
            )

    def _stage_what_is_there(self, checkout: Checkout, commit: str, completed: Mapping[str, str]) -> None:
        """An edit that is the very one that arrives is no obstacle to git once it is staged."""
        root, code = checkout.root, Snapshot(checkout.root)
        arriving = entries_in(run_git(root, "diff-tree", "-r", "-z", "--no-renames", self.local, commit))
        staged = entries_in(run_git(root, "diff-index", "--cached", "-z", "--no-renames", self.local))
        there = {
            path: arriving[path][1]
            for path in arriving.keys() & code.uncommitted().keys()
            if arriving[path][1].decode() in (code.entry(text_of(path)), completed.get(text_of(path)))
            and (path not in staged or staged[path][1].decode() == code.entry(text_of(path)))
        }
        if there:
            set_entries(root, there, commit, "")


def _is_taken(root: str, name: str, arriving: Changes) -> bool:
    """Whether something that git does not replace stands at a new file's place, or where its folder has to go."""
    path = os.path.join(root, name)
    if os.path.isdir(path) and not os.path.islink(path):
        inside = (os.path.join(folder, file) for folder, _, files in os.walk(path) for file in files)
        return any(os.path.relpath(file, root) not in arriving for file in inside)
    while name and not os.path.lexists(os.path.join(root, name)):
        name = os.path.dirname(name)
    is_replaced = name in arriving and bool(arriving[name][0])
    return not is_replaced and not os.path.isdir(os.path.join(root, name))


def _signatures(root: str, names: Iterable[str]) -> dict[str, object]:
    return {name: signature(os.path.join(root, name)) for name in names}


def _take_back(root: str, written: list[str]) -> None:
    """A full disk can stop git halfway. These files were as committed until it began, so they hold no one's edit."""
    for name in written:
        with suppress(OSError):
            os.unlink(os.path.join(root, name))
    feed = "".join(f"{name}\0" for name in written).encode()
    with start_git(root, "checkout-index", "--quiet", "-z", "--stdin", feed=feed) as git:
        git.finish()  # it passes over those that were new
