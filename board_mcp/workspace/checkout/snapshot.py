"""The fingerprint: a hash of the path, mode and blob id of every tracked or unignored file.

It is what `git ls-files --stage` would print after `git add --all`, worked out without writing to the
repository: the index's listing, corrected for the few files that `git status` says differ from it.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from board_mcp.board.code.content import Code
from board_mcp.toolkit.calls import current_call
from board_mcp.workspace.checkout.git import ask_git, output_of, path_of, run_git, start_git, text_of
from board_mcp.workspace.checkout.worktrees import checkout_rooted_at

# An entry is b"<mode> <blob id>", and is empty for a file that does not exist.
ABSENT = b""
GITLINK = b"160000"
MOST_DIFFERENCES_KEPT = 20_000

# Settings that would let git miss an edit are overridden.
_STATUS = (
    *("-c", "core.fsmonitor=", "-c", "core.untrackedCache=false", "-c", "core.trustctime=true"),
    *("-c", "core.checkStat=default", "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"),
    *("--untracked-files=all", "--no-renames", "--ignore-submodules=dirty", "--ignored=matching"),
)
_LISTING = ("-c", "core.fsmonitor=", "ls-files", "--stage", "-v", "-z")
# Index lines that status cannot vouch for: assume-unchanged, skip-worktree, unmerged, submodules.
_DOUBTFUL = re.compile(rb"\0((?:[^H\0] |H 160000)[^\0]*)")
# Never source, even if a run by hand made them before the gate did.
_CACHE = re.compile(
    r"^(node_modules|htmlcov|(src/)?[^/]+\.egg-info)/|(^|/)(__pycache__/"
    r"|\.((pytest|mypy|ruff)_cache|hypothesis|tox|nox|nyc_output|turbo|gradle|phpunit\.cache)/"
    r"|\.(coverage|eslintcache|phpunit\.result\.cache)$|[^/]+\.tsbuildinfo$)"
)
# By this file a folder says that it is a cache, as Cargo's `target` does.
_TAGGED_CACHE = re.compile(rb"\0\? ([^\0]+/)CACHEDIR\.TAG(?=\0)")


def entry_of(mode: bytes, blob: bytes) -> bytes:
    return ABSENT if mode == b"000000" else mode + b" " + blob


def path_lines(paths: Iterable[bytes]) -> bytes:
    """One path a line, quoted as git reads them."""
    escaped = (re.sub(rb'["\\\n\r]', lambda sign: b"\\%03o" % sign[0][0], path) for path in paths)
    return b"".join(b'"%s"\n' % path for path in escaped)


class Snapshot:
    """A worktree's code at one moment.

    `outputs` are left out while they are untracked. Those in `as_left` are left out even when tracked,
    as long as they have that entry, so that committing them does not void the receipt that made them.
    """

    def __init__(
        self, root: str, outputs: Collection[str] = (), as_left: Mapping[str, str] | None = None
    ) -> None:
        self.root = root
        self.commit = self.branch = ""
        self.untracked: set[str] = set()
        self.left_out: dict[str, str] = {}  # each name, and the file's path from the root
        self.ignored: list[str] = []  # files, and folders with a slash
        self.unmerged: list[bytes] = []
        self.absent: list[bytes] = []  # tracked, but outside a sparse checkout
        self.nested: dict[bytes, Snapshot] = {}
        self._outputs, self._as_left = outputs, as_left or {}
        self._at_head: dict[bytes, bytes] = {}
        self._now: dict[bytes, bytes] = {}  # corrections to the index
        self._unread: dict[bytes, bytes] = {}  # files to hash, with their mode where git has told it
        current_call().report_step("Reading the worktree")
        with start_git(root, *_STATUS) as status, start_git(root, *_LISTING) as listing:
            index = self._index = output_of(listing)
            self._lines = index.split(b"\0")[:-1]
            doubtful = _DOUBTFUL.findall(b"\0" + index)
            self._read_status(output_of(status))
        self._read_doubtful(doubtful)
        self._now.update(self._entries_on_disk(self._unread))
        self._leave_out_committed_outputs()
        self.fingerprint = self.fingerprint_with({})

    def fingerprint_with(self, entries: Mapping[str, str]) -> str:
        """The fingerprint that the code would have with these entries in place of its own."""
        given = {path_of(name): entry.encode() for name, entry in entries.items()}
        return hashlib.sha256(b"\0".join(self._corrected_lines({**self._now, **given}))).hexdigest()

    def entry_in_git(self, name: str) -> str:
        """As a commit would have it. A repository with uncommitted work has an id made from its fingerprint."""
        inner = self.nested.get(path_of(name))
        if inner is None:
            return self.entry(name)
        is_committed = inner.commit and not inner.uncommitted()
        return f"160000 {inner.commit if is_committed else inner.fingerprint[: len(self.commit) or 40]}"

    def has(self, name: str, entry: str) -> bool:
        """A repository inside this one keeps its fingerprint when its work is committed."""
        if entry.startswith("160000"):
            return entry == self.entry_in_git(name) or self.entry(name).startswith(entry)
        return entry == self.entry(name)

    def entry(self, name: str) -> str:
        path = path_of(name)
        return (self._now[path] if path in self._now else self._in_index(path)).decode()

    def names(self, part: str = "") -> list[str]:
        """Each tracked or unignored file whose path has that part. A tracked one may have been deleted."""
        lines = self._lines_with(part.encode()) if part else self._lines
        tracked = b"\0".join([line.partition(b"\t")[2] for line in lines])
        return [name for name in (*text_of(tracked).split("\0"), *self.untracked) if name and part in name]

    def extent(self) -> str:
        """Tells one sparse checkout from another, and is empty for a full one."""
        return hashlib.sha256(b"\0".join(self.absent)).hexdigest() if self.absent else ""

    def uncommitted(self) -> dict[bytes, tuple[bytes, bytes]]:
        """Each file that differs from the commit, with its entry there and here."""
        return {
            path: (there, self._now[path])
            for path, there in self._at_head.items()
            if there != self._now[path]
        }

    def code(self) -> Code:
        """Enough to name later what has changed: the commit, and each difference from it as [there, here]."""
        differences = {
            text_of(path): [there.decode(), here.decode()]
            for path, (there, here) in self.uncommitted().items()
        }
        kept = differences if len(differences) <= MOST_DIFFERENCES_KEPT else None
        nested = {text_of(path): inner.code() for path, inner in self.nested.items()}
        return {"fingerprint": self.fingerprint, "commit": self.commit, "differences": kept, "nested": nested}

    def left_out_entries(self) -> dict[str, str]:
        entries = self._entries_on_disk(dict.fromkeys(map(os.fsencode, self.left_out.values()), b""))
        return {text_of(path): entry.decode() for path, entry in entries.items()}

    def _read_status(self, report: bytes) -> None:
        caches = tuple(_TAGGED_CACHE.findall(report))
        for record in report.split(b"\0"):
            if record.startswith(b"# branch.oid ") and not record.endswith(b")"):
                self.commit = record[13:].decode()
            elif record.startswith(b"# branch.head ") and record != b"# branch.head (detached)":
                self.branch = text_of(record[14:])
            elif record.startswith(b"1 "):
                _, codes, _, head_mode, mode, disk_mode, head_blob, blob, path = record.split(b" ", 8)
                self._at_head[path] = entry_of(head_mode, head_blob)
                self._now[path] = entry_of(mode, blob) if disk_mode != b"000000" else ABSENT
                if codes[1:] != b"." and disk_mode != b"000000":
                    self._unread[path] = disk_mode
            elif record.startswith(b"u "):
                _, _, _, _, our_mode, _, _, _, our_blob, _, path = record.split(b" ", 10)
                self._at_head[path] = entry_of(our_mode, our_blob)
                self.unmerged.append(path)
            elif record.startswith(b"! "):
                self.ignored.append(text_of(record[2:]))
            elif record.startswith(b"? "):
                self._note_untracked(record[2:].rstrip(b"/"), caches)

    def _note_untracked(self, path: bytes, caches: tuple[bytes, ...]) -> None:
        name = text_of(path)
        if name in self._outputs or _CACHE.search(name) or path.startswith(caches):
            self.left_out[name] = os.fsdecode(path)
        else:
            self.untracked.add(name)
            self._at_head.setdefault(path, ABSENT)
            self._unread[path] = b""

    def _read_doubtful(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            description, path = line.split(b"\t", 1)
            tag, mode, blob, _ = description.split(b" ")
            self._at_head.setdefault(path, entry_of(mode, blob))
            on_disk = os.path.join(os.fsencode(self.root), path)
            if (
                tag in b"Ss"
                and self._config.get(b"core.sparsecheckout") == b"true"
                and not os.path.lexists(on_disk)
            ):
                self._now[path] = entry_of(mode, blob)
                self.absent.append(path)
            elif os.path.realpath(os.path.dirname(on_disk)) != os.path.dirname(on_disk):
                self._now[path] = ABSENT  # its folder has become a symlink
            else:
                self._unread[path] = b""

    def _entries_on_disk(self, modes: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        entries: dict[bytes, bytes] = {}
        files: dict[bytes, bytes] = {}
        for path, told_mode in modes.items():
            on_disk = os.path.join(os.fsencode(self.root), path)
            kind = os.lstat(on_disk).st_mode if os.path.lexists(on_disk) else 0
            if stat.S_ISREG(kind):
                files[path] = told_mode or self._file_mode(path, kind)
            elif stat.S_ISLNK(kind):
                entries[path] = entry_of(b"120000", self._blob_id(os.readlink(on_disk)))
            else:
                entries[path] = self._nested_entry(path) if stat.S_ISDIR(kind) else ABSENT
        if files:
            blobs = run_git(self.root, "hash-object", "--stdin-paths", feed=path_lines(files)).split()
            entries.update((path, entry_of(mode, blob)) for (path, mode), blob in zip(files.items(), blobs))
        return entries

    def _file_mode(self, path: bytes, kind: int) -> bytes:
        on_disk = b"100755" if kind & stat.S_IXUSR else b"100644"
        recorded = self._in_index(path)[:6] or b"100644"
        is_file_mode = recorded.startswith(b"100")
        return (
            recorded
            if on_disk != recorded and is_file_mode and self._config.get(b"core.filemode") == b"false"
            else on_disk
        )

    def _blob_id(self, content: bytes) -> bytes:
        algorithm = self._config.get(b"extensions.objectformat", b"sha1").decode()
        return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest().encode()

    def _nested_entry(self, path: bytes) -> bytes:
        """A submodule, or any repository inside this one, counts by its own fingerprint; a worktree does not."""
        folder, prefix = os.path.join(self.root, os.fsdecode(path)), text_of(path) + "/"
        nested = checkout_rooted_at(folder)
        if nested is None:
            recorded = self._in_index(path)
            return recorded if recorded.startswith(GITLINK) else ABSENT
        self.untracked.discard(prefix[:-1])
        if nested.worktree:
            self._at_head[path] = ABSENT
            return ABSENT
        inner = self.nested[path] = Snapshot(
            folder,
            {name[len(prefix) :] for name in self._outputs if name.startswith(prefix)},
            {name[len(prefix) :]: entry for name, entry in self._as_left.items() if name.startswith(prefix)},
        )
        self.untracked.update(prefix + name for name in inner.untracked)
        self.left_out.update(
            {prefix + name: os.path.join(os.fsdecode(path), at) for name, at in inner.left_out.items()}
        )
        entry = entry_of(GITLINK, inner.fingerprint.encode())
        if (
            self._at_head.get(path) == entry_of(GITLINK, inner.commit.encode())
            and inner.code()["differences"] == {}
        ):
            self._at_head[path] = entry  # as the commit has it
        return entry

    def _leave_out_committed_outputs(self) -> None:
        for name, entry in self._as_left.items():
            if name not in self.left_out and self.entry(name) == entry:
                self._now[path_of(name)] = ABSENT
                self.left_out[name] = name

    @cached_property
    def _config(self) -> dict[bytes, bytes]:
        """Asked for only by the rare file that needs it."""
        names = r"^(core\.(filemode|sparsecheckout)|extensions\.objectformat)$"
        report = ask_git(self.root, "config", "--get-regexp", names) or b""
        return dict(line.lower().partition(b" ")[::2] for line in report.splitlines())

    def _lines_with(self, part: bytes) -> Iterator[bytes]:
        """Searching the whole index at once is many times faster than searching each line."""
        end = 0
        while (found := self._index.find(part, end)) >= 0:
            end = self._index.index(b"\0", found)
            yield self._index[self._index.rfind(b"\0", 0, found) + 1 : end]

    def _place_of(self, path: bytes) -> int:
        low, high = 0, len(self._lines)
        while low < high:
            middle = (low + high) // 2
            if self._lines[middle].partition(b"\t")[2] < path:
                low = middle + 1
            else:
                high = middle
        return low

    def _in_index(self, path: bytes) -> bytes:
        for line in self._lines[(place := self._place_of(path)) : place + 1]:
            description, _, found = line.partition(b"\t")
            if found == path:
                return description[2:-2]
        return ABSENT

    def _corrected_lines(self, corrections: Mapping[bytes, bytes]) -> list[bytes]:
        lines: list[bytes] = []
        copied = 0
        for path, entry in sorted(corrections.items()):
            place = self._place_of(path)
            lines += self._lines[copied:place]
            copied = place
            while copied < len(self._lines) and self._lines[copied].partition(b"\t")[2] == path:
                copied += 1  # an unmerged file has several
            if entry:
                lines.append(b"H %s 0\t%s" % (entry, path))
        return lines + self._lines[copied:]
