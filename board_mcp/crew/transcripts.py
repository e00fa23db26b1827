"""What each attempt's agent said and did. It stays on this machine, scrubbed and capped."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from board_mcp.board.boards import summarize_board
from board_mcp.toolkit.system.files import open_private, replace_file
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.workspace import Workspace

MOST_BYTES = 2 * 1024 * 1024
KEPT_DAYS = 30
_LONGEST_ENTRY = 8000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_GAP = b"\n[Some of the middle is left out.]\n"


class Transcripts:
    """Of one board."""

    def __init__(self, workspace: Workspace) -> None:
        board = workspace.tracker.run(summarize_board)["board"]["id"]
        self._folder = os.path.join(workspace.machine.settings.home, "transcripts", quote(board, safe=""))

    def path(self, key: str, attempt: int) -> str:
        return os.path.join(self._folder, f"{key.rpartition('-')[2]}.{attempt}.log")

    def attempts(self, key: str) -> list[int]:
        pattern = re.compile(re.escape(key.rpartition("-")[2]) + r"\.(\d+)\.log")
        return sorted(int(found[1]) for found in map(pattern.fullmatch, self._names()) if found)

    def read(self, key: str, attempt: int) -> str:
        return read_bytes(self.path(key, attempt)).decode("utf-8", "replace")

    def append(self, key: str, attempt: int, entries: Iterable[str]) -> None:
        text = "".join(f"{entry}\n" for entry in entries if entry)
        if not text:
            return
        lines = scrub(_COLOUR.sub("", text)).split("\n")
        path = self.path(key, attempt)
        with open(open_private(path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write("\n".join(line[:_LONGEST_ENTRY] for line in lines).encode("utf-8", "replace"))
            size = file.tell()
        if size > MOST_BYTES:
            content = read_bytes(path)
            replace_file(path, content[: MOST_BYTES // 4] + _GAP + content[-MOST_BYTES // 4 :])

    def sweep(self) -> None:
        for name in self._names():
            with suppress(FileNotFoundError):
                path = os.path.join(self._folder, name)
                if time.time() - os.stat(path).st_mtime > KEPT_DAYS * 86_400:
                    os.unlink(path)

    def _names(self) -> list[str]:
        return os.listdir(self._folder) if os.path.isdir(self._folder) else []
