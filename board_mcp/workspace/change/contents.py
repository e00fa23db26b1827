"""File contents by their entry, also those that were never committed.

Nothing is written to a repository, so uncommitted content goes to a git object folder in the state folder, one for
each project. Git reads it with the repository's own objects behind it.
"""

from __future__ import annotations

import glob
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.checkout.git import git_environment, output_of, text_of
from board_mcp.workspace.checkout.snapshot import GITLINK, Snapshot, path_lines

if TYPE_CHECKING:  # the runner of checks comes here, and needs no store
    from board_mcp.workspace.workspace import Workspace

MOST_BYTES_KEPT = 5_000_000  # of one file
_KEPT_SECONDS = 180 * 86_400
_SWEPT_EVERY_SECONDS = 7 * 86_400


def is_file(entry: str) -> bool:
    return entry.startswith("100")


def blob_of(entry: str) -> str:
    return entry[7:]


class Contents:
    def __init__(self, workspace: Workspace) -> None:
        """Any worktree of the repository will do, except to `keep`."""
        self._root = workspace.checkout.root
        self._folder = os.path.join(workspace.machine.settings.home, "contents", workspace.clone.project)
        self._repositorys = os.path.join(workspace.checkout.common_dir or "", "objects")

    def keep(self, code: Snapshot) -> None:
        """Copy what is uncommitted there."""
        paths, links = [], []
        for path, (_, entry) in code.uncommitted().items():
            if not entry or entry.startswith(GITLINK) or self._refresh(blob_of(entry.decode())):
                continue
            on_disk = os.path.join(os.fsencode(code.root), path)
            with suppress(FileNotFoundError):
                if not is_file(entry.decode()):
                    links.append(os.readlink(on_disk))
                elif os.path.getsize(on_disk) <= MOST_BYTES_KEPT:
                    paths.append(path)
        for target in links:
            self._store(target)
        if paths:
            with self._start("hash-object", "-w", "--stdin-paths", feed=path_lines(paths), alone=True) as git:
                git.finish()  # a file that has just gone is no reason to fail the call
            self._sweep()

    def read(self, entries: Iterable[str]) -> dict[str, bytes]:
        """By entry. An absent file is empty; one that is too large or was not kept is left out."""
        wanted = [entry for entry in set(entries) if is_file(entry)]
        found = {"": b""}
        if not wanted:
            return found
        output = self._git("cat-file", "--batch", feed="".join(f"{blob_of(e)}\n" for e in wanted).encode())
        place = 0
        for entry in wanted:
            line_end = output.index(b"\n", place)
            size = output[place:line_end].rpartition(b" ")[2]
            place = line_end + 1
            if size.isdigit():
                if int(size) <= MOST_BYTES_KEPT:
                    found[entry] = output[place : place + int(size)]
                place += int(size) + 1
        return found

    def merged(self, ours: str, base: str, theirs: str, *, favour: str) -> str:
        """The entry of `ours` with the change from `base` to `theirs`. In a conflict, the side to `favour` wins."""
        if base == theirs or ours == theirs:
            return ours
        if ours == base:
            return theirs
        sides = {"ours": ours, "base": base, "theirs": theirs}
        texts = self.read(sides.values())
        if not base or any(entry not in texts for entry in sides.values()):
            return sides[favour]
        with tempfile.TemporaryDirectory() as scratch:
            files = [os.path.join(scratch, side) for side in sides]
            for file, entry in zip(files, sides.values()):
                with open(file, "wb") as copy:
                    copy.write(texts[entry])
            with self._start("merge-file", "--stdout", f"--{favour}", *files) as git:
                result = git.finish()
        if result.status or not result.output:  # binary, or nothing is left of it
            return sides[favour]
        return f"{(ours or theirs)[:6]} {self._store(result.output)}"

    def diff(self, files: Changes, *options: str) -> bytes:
        """What `git diff` prints of a change. Files for which `unavailable` holds are left out."""
        missing = self.unavailable(files)
        shown = {name: entries for name, entries in files.items() if name not in missing}
        before, after = (self._tree({name: pair[side] for name, pair in shown.items()}) for side in (0, 1))
        return self._git("-c", "core.quotePath=false", "diff-tree", "-r", *options, before, after)

    def unavailable(self, files: Changes) -> set[str]:
        """Nested repositories, and files that were too large or are on another machine."""
        entries = list({entry for pair in files.values() for entry in pair if entry})
        feed = "".join(f"{blob_of(entry)}\n" for entry in entries).encode()
        answers = self._git("cat-file", "--batch-check", feed=feed).splitlines()
        lost = {entry for entry, answer in zip(entries, answers) if b" blob " not in answer}
        return {name for name, pair in files.items() if lost.intersection(pair)}

    def _tree(self, entries: Mapping[str, str]) -> str:
        lines = "".join(f"{entry}\t{name}\0" for name, entry in entries.items() if entry)
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            no_shared_index = ("-c", "core.splitIndex=false")  # which git would write into the repository
            self._git(
                *no_shared_index, "update-index", "-z", "--index-info", feed=lines.encode(), index=index
            )
            return text_of(self._git(*no_shared_index, "write-tree", index=index)).strip()

    def _store(self, content: bytes) -> str:
        with self._start("hash-object", "-w", "--stdin", feed=content, alone=True) as git:
            return text_of(output_of(git)).strip()

    def _refresh(self, blob: str) -> bool:
        """Whether it is kept already; if so, its time starts again."""
        try:
            os.utime(os.path.join(self._folder, blob[:2], blob[2:]))
        except FileNotFoundError:
            return False
        return True

    def _sweep(self) -> None:
        mark, now = os.path.join(self._folder, "swept"), time.time()
        if os.path.exists(mark) and os.path.getmtime(mark) > now - _SWEPT_EVERY_SECONDS:
            return
        open(mark, "wb").close()
        for kept in glob.iglob(f"{glob.escape(self._folder)}/??/*"):
            with suppress(FileNotFoundError):
                if os.path.getmtime(kept) < now - _KEPT_SECONDS:
                    os.unlink(kept)

    def _git(self, *arguments: str, feed: bytes | None = None, index: str = "") -> bytes:
        with self._start(*arguments, feed=feed, index=index) as git:
            return output_of(git)

    def _start(
        self, *arguments: str, feed: bytes | None = None, index: str = "", alone: bool = False
    ) -> Child:
        """`alone` hides the repository's objects: git would skip a copy of what it finds there, and may drop later."""
        os.makedirs(os.path.dirname(self._folder), 0o700, exist_ok=True)
        os.makedirs(self._folder, 0o700, exist_ok=True)
        environment = {**git_environment(index), "GIT_OBJECT_DIRECTORY": self._folder}
        if not alone:
            quoted = path_lines([os.fsencode(self._repositorys)]).rstrip()
            environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = os.fsdecode(quoted)
        return Child(["git", "-c", "core.fsmonitor=", *arguments], cwd=self._root, env=environment, feed=feed)
