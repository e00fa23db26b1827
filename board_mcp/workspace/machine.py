"""What an operation that needs neither board nor checkout is given: this process and its state folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypedDict

from board_mcp.board.tracker import Tracker
from board_mcp.board.transaction import Target
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system.files import JsonFile
from board_mcp.workspace.presence import Presence

EMBEDDED = "embedded"  # the server of boards in the state folder
PLANE = "plane:"  # begins the server of a Plane workspace; alone, it is the default one


def server_at(address: str) -> str:
    """A team server's one spelling, under which its links and its credential are kept."""
    if address in ("", EMBEDDED):
        return address
    from board_mcp.toolkit.system.http import origin_of  # slow to import

    return str(origin_of(address.strip()))


class BoardChoice(TypedDict):
    server: str
    orgId: str
    org: str
    boardId: str
    board: str
    linkedBy: str | None


class Link(BoardChoice):
    """A worktree's lasting choice of a board, as workspaces.json has it."""

    worktree: str
    root: str
    named: bool  # whether the user named the server, and not a repository's file
    linkedAt: str


class Machine:
    def __init__(
        self, settings: Settings, presence: Presence, connect: Callable[[str, Target], Tracker]
    ) -> None:
        self.settings = settings
        self.presence = presence
        self.connect = connect  # (server, target)
        self.selections: dict[str, BoardChoice] = {}  # by worktree root, for the life of the process
        self.folder = settings.workspace or "/"
        self.folder_was_chosen = settings.workspace is not None
        if not self.folder_was_chosen:
            with suppress(FileNotFoundError):
                self.folder = os.getcwd()
        presence.started_in = self.folder
        self._files: dict[str, JsonFile] = {}

    def file(self, name: str) -> JsonFile:
        """A shared file, by its name in the state folder or by its absolute path."""
        path = os.path.join(self.settings.home, name)
        return self._files.get(path) or self._files.setdefault(path, JsonFile(path))

    @cached_property
    def api_url(self) -> str:
        return server_at(self.settings.text("api-url"))

    def user_has_named(self, server: str) -> bool:
        """Now, or when a link was made; as opposed to a repository's file, which anyone may have written."""
        return server == self.api_url or any(
            link["server"] == server and link.get("named") for link in self.links()
        )

    def links(self) -> list[Link]:
        """Oldest first."""
        links: list[Link] = self.file("workspaces.json").read().get("links", [])
        return links

    def id(self) -> str:
        """Random, and set by the first write."""
        return str(self.file("workspaces.json").read().get("machine", ""))
