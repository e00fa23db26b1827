"""What an operation that runs in the user's checkout is given, and how it finds its board."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Annotated

from board_mcp.board.claims.claim import Site
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.tracker import Tracker
from board_mcp.board.transaction import Target
from board_mcp.toolkit.declare import Json, Limit
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.files import locked
from board_mcp.toolkit.system.text import excerpt, nearest
from board_mcp.workspace.active_context import active_context
from board_mcp.workspace.checkout.clones import Clone, identify
from board_mcp.workspace.checkout.worktrees import Checkout, find_checkout, is_too_broad, worktrees
from board_mcp.workspace.machine import EMBEDDED, PLANE, Link, Machine, server_at

CONFIG_FILE = "board-mcp.config.json"
_GUARDING_KEYS = ("validate", "review", "proof", "setup", "land")
CONFIG_KEYS = ("org", "board", "apiUrl", "reviewBots", *_GUARDING_KEYS)
Folder = Annotated[str, Limit(4096)]


_LONGEST_LOCK_SECONDS = 600  # its holder may be running the user's hooks


class Workspace:
    def __init__(
        self, machine: Machine, *, writing: bool, board: str | None = None, folder: str | None = None
    ) -> None:
        self.machine = machine
        self.writing = writing
        self.board_argument = board
        self.folder_was_given = folder is not None
        self.folder = folder or machine.folder

    def at(self, cwd: str) -> Workspace:
        """The workspace of a tool's `cwd` argument, or this one without it."""
        if not cwd:
            return self
        folder = os.path.join(self.folder, os.path.expanduser(cwd)) if "\0" not in cwd else ""
        if not os.path.isdir(folder):
            raise invalid("cwd", f"is not a folder: {cwd}")
        return Workspace(self.machine, writing=self.writing, board=self.board_argument, folder=folder)

    @cached_property
    def checkout(self) -> Checkout:
        if self.machine.presence.session_id and not self.folder_was_given and not os.path.isdir(self.folder):
            message = f"This server's folder {self.folder} is gone. Name the checkout to go on in."
            raise Refusal("FOLDER_NOT_FOUND", message, next=next_call("link_workspace", cwd="…"))
        return find_checkout(self.folder)

    @cached_property
    def clone(self) -> Clone:
        return identify(self.checkout, self.machine.file("workspaces.json"), remember=self.writing)

    @property
    def is_project(self) -> bool:
        """False where a client started the server in `/` or HOME for want of a project, or its folder is gone."""
        return os.path.isdir(self.folder) and (
            self.machine.folder_was_chosen or not is_too_broad(self.checkout.root)
        )

    @property
    def is_unknown(self) -> bool:
        """Whether nothing leads from here to a board, which is told without opening a store."""
        if self.server != EMBEDDED or self.target["source"] not in ("repository", "none"):
            return False
        clones = self.machine.file("workspaces.json").read().get("clones", {})
        return not any(clone["project"] == self.target.get("project") for clone in clones.values())

    @property
    def worktree_id(self) -> str:
        return str(WorktreeId(self.clone.id, self.checkout.worktree))

    @property
    def main_worktree_id(self) -> str:
        return str(WorktreeId(self.clone.id))

    def has_worktree(self, worktree_id: str) -> bool:
        """Whether that is, or was, a worktree of this clone."""
        return WorktreeId.parse(worktree_id).clone == self.clone.id

    def site(self, branch: str = "") -> Site:
        return {"worktree": self.worktree_id, "machine": self.machine.id(), "branch": branch}

    def of_worktree(self, worktree_id: str) -> Workspace | None:
        """The workspace that a claim was made in, if it still exists on this machine."""
        if worktree_id == self.worktree_id:
            return self
        clone_id, name = WorktreeId.parse(worktree_id)
        known = self.machine.file("workspaces.json").read().get("clones", {}).get(clone_id)
        if clone_id != self.clone.id and not (known and os.path.isdir(known["path"])):
            return None
        found = worktrees(self.checkout if clone_id == self.clone.id else find_checkout(known["path"])).get(
            name
        )
        return self.at(found.root) if found else None

    def exclusively(self, purpose: str) -> AbstractContextManager[None]:
        """Among this machine's servers, for one clone."""
        path = os.path.join(self.machine.settings.home, "locks", f"{self.clone.id}-{purpose}")
        return locked(path, _LONGEST_LOCK_SECONDS)

    def require_git(self) -> None:
        if self.checkout.common_dir is None:
            root = self.checkout.root
            raise Refusal(
                "GIT_REQUIRED", f"The gate needs git, and {root} is a plain folder. Run `git init` there."
            )

    def require_one_worktree(self) -> None:
        """A subagent's server runs in its parent's checkout, so among several worktrees only `cwd` tells."""
        choices = worktrees(self.checkout)
        is_certain = self.folder_was_given or self.machine.presence.session_id is None or len(choices) == 1
        if not (is_certain or self.machine.presence.lease()) or self.checkout.worktree not in choices:
            raise Refusal(
                "CWD_REQUIRED",
                "Say which of this repository's worktrees you work in: repeat the call with `cwd`.",
                field="cwd",
                candidates=[choice.root for choice in choices.values()][:30],
            )

    @cached_property
    def config(self) -> Json:
        """The optional file at the repository's root, with its keys in their proper case."""
        file = self.machine.file(os.path.join(self.checkout.root, CONFIG_FILE))
        proper = {key.lower(): key for key in CONFIG_KEYS}
        config = {proper.get(key.strip().lower(), key): value for key, value in file.read().items()}
        for key in config.keys() - CONFIG_KEYS:
            # Passed over, it would silently mean other checks, no review or another target.
            if key[:1].isalpha() and (meant := nearest(key, _GUARDING_KEYS, at_least=0.75)):
                raise file.damaged(f'its key {excerpt(key)} looks like a misspelt "{meant[0]}"')
        for key in ("org", "board", "apiUrl"):
            if not isinstance(config.get(key) or "", str):
                raise file.damaged(f'"{key}" must be text')
        return config

    @cached_property
    def link(self) -> Link | None:
        """This worktree's newest link or, failing that, the main worktree's."""
        links = self.machine.links()
        if named := self.machine.api_url:
            links = [link for link in links if link["server"] == named or link["server"].startswith(PLANE)]
        for worktree_id in (self.worktree_id, self.main_worktree_id):
            for link in reversed(links):
                if link["worktree"] == worktree_id:
                    return link
        return None

    @property
    def server(self) -> str:
        chosen = self.machine.selections.get(self.checkout.root) or self.link
        if chosen:
            return chosen["server"]
        return self.machine.api_url or server_at(self.config.get("apiUrl") or EMBEDDED)

    @property
    def boards_server(self) -> str:
        """Where boards are listed, made and chosen. Plane has none, so a link to it does not count."""
        if self.server.startswith(PLANE):
            return self.machine.api_url or server_at(self.config.get("apiUrl") or EMBEDDED)
        return self.server

    @cached_property
    def target(self) -> Target:
        if self.board_argument:
            return {"source": "argument", "board": self.board_argument}
        for source, chosen in (
            ("selection", self.machine.selections.get(self.checkout.root)),
            ("link", self.link),
        ):
            if chosen:
                return {"source": source, "board": chosen["boardId"], "name": chosen["board"]}
        if self.config.get("org") or self.config.get("board"):
            return {
                "source": "config",
                "org": self.config.get("org") or "",
                "board": self.config.get("board") or "",
            }
        if self.checkout.common_dir is None and (board := (active_context(self.machine) or {}).get("board")):
            return {"source": "context", "board": board}
        if self.is_project:
            return {"source": "repository", "project": self.clone.project, "name": self.clone.name}
        return {"source": "none"}

    @cached_property
    def tracker(self) -> Tracker:
        return self.machine.connect(self.server, self.target)
