"""A project's files as detection reads them: as they are, or as they were before a change."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.declare import Json
from board_mcp.workspace.checkout.git import run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.declared.calls import in_folder


def check(purpose: str, executable: str, *args: str) -> Json:
    """A detected command. Its purpose stays when a script is renamed or a test folder moves."""
    return {"executable": executable, "args": list(args), "purpose": purpose}


class Project:
    def __init__(self, root: str, code: Snapshot | None = None) -> None:
        """A snapshot at hand saves asking git for the list of files."""
        self.root = root
        self._code = code

    def has(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.root, name))

    def read(self, name: str) -> bytes:
        return read_bytes(self.root, name)

    def names_in(self, folder: str) -> list[str]:
        """Of its files and folders."""
        try:
            return sorted(os.listdir(os.path.join(self.root, folder)))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []

    def inside(self, folder: str) -> Project:
        return _Subproject(self, folder) if folder else self

    def files(self, part: str, ending: str) -> list[str]:
        """The tracked or unignored files whose path has both. Some may have been deleted."""
        if self._code:
            names = self._code.names(part)
        else:
            options = ("-z", "--cached", "--others", "--exclude-standard")
            listing = run_git(self.root, "ls-files", *options, "--", f"*{part}*")
            names = text_of(listing).split("\0")
        return sorted({name for name in names if name and name.endswith(ending)})


class _Subproject(Project):
    def __init__(self, parent: Project, folder: str) -> None:
        super().__init__(os.path.join(parent.root, folder))
        self._parent, self._start = parent, f"{folder}/"

    def has(self, name: str) -> bool:
        return self._parent.has(self._start + name)

    def read(self, name: str) -> bytes:
        return self._parent.read(self._start + name)

    def names_in(self, folder: str) -> list[str]:
        return self._parent.names_in((self._start + folder).rstrip("/"))

    def files(self, part: str, ending: str) -> list[str]:
        names = self._parent.files(part, ending)
        return [name.removeprefix(self._start) for name in names if name.startswith(self._start)]


class EarlierProject(Project):
    """The project as it was without these changes."""

    def __init__(
        self,
        root: str,
        code: Snapshot | None,
        changes: Changes,
        read: Callable[[Iterable[str]], dict[str, bytes]],
    ) -> None:
        super().__init__(root, code)
        self._entries = {name: entries[0] for name, entries in changes.items()}
        self._read_entries = read

    @cached_property
    def _by_entry(self) -> dict[str, bytes]:
        return self._read_entries(self._entries.values())

    def has(self, name: str) -> bool:
        return bool(self._entries[name]) if name in self._entries else super().has(name)

    def read(self, name: str) -> bytes:
        if name not in self._entries:
            return super().read(name)
        if not self._entries[name]:
            return b""
        # Where the earlier content is not on this machine, the present one is the best guess.
        return self._by_entry.get(self._entries[name], super().read(name))

    def names_in(self, folder: str) -> list[str]:
        start = os.path.join(folder, "")
        changed = (name[len(start) :].partition("/")[0] for name in self._entries if name.startswith(start))
        return sorted({*super().names_in(folder), *changed})

    def files(self, part: str, ending: str) -> list[str]:
        changed = (name for name in self._entries if part in name and name.endswith(ending))
        return sorted({*super().files(part, ending), *changed})


def words_of(command: Json) -> list[str]:
    return in_folder(command.get("folder", ""), [command["executable"], *command["args"]])
