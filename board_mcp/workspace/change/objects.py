"""The git objects of one card's work. They are in the state folder, since nothing is written to a repository unasked.

While the card is claimed, `claimed/` has its snapshots whole, with whatever else was uncommitted. When it is handed
in or released, what its change needs is packed, and the rest goes. The pack outlasts the repository's `gc`.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from board_mcp.board.code.content import Changes, Work
from board_mcp.toolkit.system.files import remove_older
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.checkout.changes import blob_of, changes_in, is_file
from board_mcp.workspace.checkout.git import (
    git_environment,
    index_lines,
    output_of,
    path_of,
    run_git,
    start_git,
    text_of,
)
from board_mcp.workspace.checkout.snapshot import Snapshot, path_lines
from board_mcp.workspace.workspace import Workspace

MOST_BYTES_KEPT = 5_000_000  # of one file
_KEPT_SECONDS = 180 * 86_400
_SETTINGS = ("core.fsmonitor=", "core.splitIndex=false", "core.sparseCheckout=false", "core.quotePath=false")
# With these, the same code always makes the same commit.
_SIGNATURE = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (
        ("NAME", "board-mcp"),
        ("EMAIL", "board-mcp@localhost"),
        ("DATE", "@1000000000 +0000"),
    )
}


def work_folder(home: str, work_id: str) -> str:
    return os.path.join(home, "work", re.sub(r"\W", "_", work_id) or "_")


def sweep_work(home: str) -> None:
    """`contents` has what the cards of a migrated store were completed with."""
    for name in ("work", "contents"):
        remove_older(os.path.join(home, name), _KEPT_SECONDS)


class Objects:
    """Reads the repository's objects too. Any of its worktrees will do, except for a snapshot."""

    def __init__(self, workspace: Workspace, *works: Work) -> None:
        """New objects go to the first work's folder; with none, into the repository."""
        home = workspace.machine.settings.home
        self.root = workspace.checkout.root
        self._folders = [work_folder(home, work["id"]) for work in works]
        self._repository = os.path.join(workspace.checkout.common_dir or "", "objects")
        self._readable = [path for folder in self._folders for path in (folder, f"{folder}/claimed")]
        if any(work["unwritten"] for work in works):
            self._readable.append(os.path.join(home, "contents", workspace.clone.project))
        self._texts: dict[str, bytes | None] = {"": b""}

    def snapshot(self, code: Snapshot, parents: Sequence[str]) -> str:
        """The code as a commit, with its uncommitted files."""
        names = list(map(text_of, code.uncommitted()))
        if code.commit and not names:
            return code.commit
        self._copy(code, names)
        return self.commit_with(code.commit, {name: code.entry_in_git(name) for name in names}, parents)

    def _copy(self, code: Snapshot, names: Iterable[str]) -> None:
        paths = []
        for name in names:
            entry, on_disk = code.entry(name), os.path.join(os.fsencode(code.root), path_of(name))
            with suppress(FileNotFoundError):
                if entry.startswith("120000"):
                    self._store(os.readlink(on_disk))
                elif is_file(entry) and os.path.getsize(on_disk) <= MOST_BYTES_KEPT:
                    paths.append(path_of(name))
        if paths:
            with self._start(
                "hash-object", "-w", "--stdin-paths", feed=path_lines(paths), writes=True
            ) as git:
                git.finish()  # a file that has just gone is no reason to fail the call

    def commit_with(self, commit: str, entries: Mapping[str, str], parents: Sequence[str] = ()) -> str:
        """A commit's tree with these entries in place of its own, as a new commit. Its parent is that commit."""
        if commit and not entries:
            return commit
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            if commit:
                self._git("read-tree", "--end-of-options", commit, index=index)
            given = {path_of(name): entry.encode() for name, entry in entries.items() if entry or commit}
            self._git("update-index", "-z", "--index-info", feed=index_lines(given, commit), index=index)
            tree = self._write("write-tree", "--missing-ok", index=index)
        options = [word for parent in parents or [commit] if parent for word in ("-p", parent)]
        return self._write("commit-tree", "--no-gpg-sign", *options, "-m", "A card's work", tree)

    def between(self, old: str, new: str) -> Changes | None:
        """None where this machine does not have them."""
        if old == new:
            return {}
        with self._start("diff-tree", "-r", "-z", "--no-renames", "--end-of-options", old, new) as git:
            finished = git.finish()
        return None if finished.status else changes_in(finished.output)

    def carried(self, commit: str, old: str, new: str, changes: Changes | None = None) -> str:
        """`commit`, with the change from `old` to `new` merged in. Lines that both changed stay as `commit` has them.

        `changes` is the part of that change that is wanted.
        """
        if commit == old and changes is None:
            return new
        if changes is None:
            changes = self.between(old, new)
        if not changes:
            return commit
        differing = self.between(old, commit) or {}
        entries = {}
        for name, (before, after) in changes.items():
            own = differing[name][1] if name in differing else before
            merged = self.merged(own, before, after)
            if merged != own:
                entries[name] = merged
        return self.commit_with(commit, entries)

    def merged(self, own: str, before: str, after: str) -> str:
        """The entry `own`, with the change from `before` to `after` as far as that does not conflict."""
        if own == before:
            return after
        if own == after or before == after or not (own and before and after):
            return own
        texts = self.read([own, before, after])
        if len(texts.keys() & {own, before, after}) < 3:
            return own
        text = merge_texts(texts[own], texts[before], texts[after], "--ours")
        return own if text in (None, texts[own]) else f"{own[:6]} {self._store(text or b'')}"

    def read(self, entries: Iterable[str]) -> dict[str, bytes]:
        """By entry. An absent file is empty; one that is too large or was not kept is left out."""
        wanted = {"", *entries}
        unread = [entry for entry in wanted if is_file(entry) and entry not in self._texts]
        feed = "".join(f"{blob_of(entry)}\n" for entry in unread).encode()
        output = self._git("cat-file", "--batch", feed=feed) if unread else b""
        place = 0
        for entry in unread:
            line_end = output.index(b"\n", place)
            size = output[place:line_end].rpartition(b" ")[2]
            place = line_end + 1
            if size.isdigit():
                self._texts[entry] = (
                    output[place : place + int(size)] if int(size) <= MOST_BYTES_KEPT else None
                )
                place += int(size) + 1
        return {entry: text for entry in wanted if (text := self._texts.get(entry)) is not None}

    def kinds_of(self, names: Iterable[str]) -> dict[str, str]:
        """Blob, tree or commit, by id. Objects that are missing are left out."""
        feed = "".join(f"{name}\n" for name in names).encode()
        listing = text_of(self._git("cat-file", "--batch-check=%(objectname) %(objecttype)", feed=feed))
        found = dict(line.split()[:2] for line in listing.splitlines())
        return {name: kind for name, kind in found.items() if kind != "missing"}

    def diff(self, files: Changes, *options: str) -> bytes:
        """What `git diff` prints of a change, without nested repositories and files that are not on this machine."""
        kinds = self.kinds_of({blob_of(entry) for pair in files.values() for entry in pair if entry})
        shown = {
            name: pair
            for name, pair in files.items()
            if all(kinds.get(blob_of(entry)) == "blob" for entry in pair if entry)
        }
        before = self.commit_with("", {name: pair[0] for name, pair in shown.items()})
        after = self.commit_with("", {name: pair[1] for name, pair in shown.items()})
        return self._git("diff-tree", "-r", *options, before, after)

    def pack(self, base: str, tip: str, files: Changes) -> None:
        """Keep what it takes to read this change, and drop the copies of everything else."""
        folder = self._folders[0]
        loose = ["".join(path.split("/")[-2:]) for path in glob.glob(f"{glob.escape(folder)}/claimed/??/*")]
        differing = changes_in(self._git("diff-tree", "-r", "-t", "-z", "--no-renames", base, tip)).values()
        ids = {
            blob_of(entry) for pair in differing for entry in pair if entry and not entry.startswith("160")
        }
        ids.update(blob_of(entry) for pair in files.values() for entry in pair if is_file(entry))
        kinds = self.kinds_of([*loose, *ids, base, tip, f"{base}^{{tree}}", f"{tip}^{{tree}}"])
        kept = "".join(f"{name}\n" for name, kind in kinds.items() if kind != "blob" or name in ids)
        self._make_folder()
        os.makedirs(f"{folder}/pack", exist_ok=True)
        self._write("pack-objects", "--quiet", "--window=0", f"{folder}/pack/pack", feed=kept.encode())
        shutil.rmtree(f"{folder}/claimed", ignore_errors=True)

    def export(self, entries: Iterable[str]) -> list[str]:
        """Put these files' contents into the repository. Returns the entries that are nowhere."""
        wanted = {blob_of(entry): entry for entry in entries if entry and not entry.startswith("160")}
        kinds = self.kinds_of(wanted)
        pack = self._git(
            "pack-objects", "--quiet", "--stdout", feed="".join(f"{n}\n" for n in kinds).encode()
        )
        run_git(self.root, "unpack-objects", "-q", feed=pack)
        return [entry for blob, entry in wanted.items() if blob not in kinds]

    def _store(self, content: bytes) -> str:
        return self._write("hash-object", "-w", "--stdin", feed=content)

    def _write(self, *arguments: str, feed: bytes | None = None, index: str = "") -> str:
        with self._start(*arguments, feed=feed, index=index, writes=True) as git:
            return text_of(output_of(git)).strip()

    def _git(self, *arguments: str, feed: bytes | None = None, index: str = "") -> bytes:
        with self._start(*arguments, feed=feed, index=index) as git:
            return output_of(git)

    def _make_folder(self) -> str:
        os.makedirs(os.path.dirname(self._folders[0]), 0o700, exist_ok=True)
        os.makedirs(f"{self._folders[0]}/claimed", exist_ok=True)
        return f"{self._folders[0]}/claimed"

    def _start(
        self, *arguments: str, feed: bytes | None = None, index: str = "", writes: bool = False
    ) -> Child:
        written = self._make_folder() if writes and self._folders else self._repository
        # Git would not copy an object that it finds in another card's folder, and that folder may go first.
        readable = self._readable[:2] if writes and arguments[0] != "pack-objects" else self._readable
        others = [path for path in (*readable, self._repository) if path != written and os.path.isdir(path)]
        environment = {
            **git_environment(index),
            **_SIGNATURE,
            "GIT_OBJECT_DIRECTORY": written,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(
                os.fsdecode(path_lines([os.fsencode(path)]).rstrip()) for path in others
            ),
        }
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return Child(["git", *settings, *arguments], cwd=self.root, env=environment, feed=feed)


def merge_texts(own: bytes, before: bytes, after: bytes, *options: str) -> bytes | None:
    """A three-way merge. None for a binary file, and for a conflict that no option settles."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (("own", own), ("before", before), ("after", after)):
            Path(scratch, name).write_bytes(text)
        with start_git(scratch, "merge-file", "--stdout", *options, "own", "before", "after") as git:
            merged = git.finish()
    return None if merged.status else merged.output
