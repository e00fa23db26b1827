"""A project's files as detection reads them: as they are, or as they were before a change."""

from __future__ import annotations

import os

from board_mcp.board.code.content import Changes
from board_mcp.toolkit.declare import Json
from board_mcp.workspace.checkout.git import ask_git, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import read_bytes


def check(purpose: str, executable: str, *args: str) -> Json:
    """A detected command. Its purpose stays when a script is renamed or a test folder moves."""
    return {"executable": executable, "args": list(args), "purpose": purpose}


class Project:
    def __init__(self, root: str, code: Snapshot | None = None, undoing: Changes | None = None) -> None:
        """A snapshot at hand saves asking git for the list of files."""
        self.root = root
        self._code = code
        self._earlier = {name: entries[0] for name, entries in (undoing or {}).items()}

    def has(self, name: str) -> bool:
        if name in self._earlier:
            return bool(self._earlier[name])
        return os.path.isfile(os.path.join(self.root, name))

    def read(self, name: str) -> bytes:
        if name not in self._earlier:
            return read_bytes(self.root, name)
        if not self._earlier[name]:
            return b""
        # Git does not have what was never staged, and the present file is the best guess at that.
        content = ask_git(self.root, "cat-file", "blob", self._earlier[name].partition(" ")[2])
        return read_bytes(self.root, name) if content is None else content

    def top_level(self) -> list[str]:
        return sorted({*os.listdir(self.root), *(name for name in self._earlier if "/" not in name)})

    def files(self, part: str, ending: str) -> list[str]:
        """The tracked or unignored files whose path has both. Some may have been deleted."""
        if self._code:
            names = self._code.names(part)
        else:
            options = ("-z", "--cached", "--others", "--exclude-standard")
            listing = run_git(self.root, "ls-files", *options, "--", f"*{part}*")
            names = text_of(listing).split("\0")
        return sorted({name for name in [*names, *self._earlier] if name.endswith(ending) and part in name})
