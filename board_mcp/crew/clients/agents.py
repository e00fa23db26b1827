"""An agent as the user chose it: a client, with the user's own arguments and what it may do on this machine."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from board_mcp.crew.clients import Client
from board_mcp.crew.clients.commands import listed_commands
from board_mcp.crew.clients.launch import Powers
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import Child


class ChosenAgent(NamedTuple):
    client: Client
    own_words: Sequence[str] = ()  # --client-arg, or a whole command
    has_network: bool = False

    @property
    def name(self) -> str:
        return self.client.name

    def as_typed(self) -> str:
        """Without the paths of this installation."""
        return shlex.join([self.name, *self.own_words] if self.client.is_known else self.own_words)

    def lacking_for_sandbox(self) -> str:
        """Empty if its sandbox works here."""
        if self.client.lacking_for_sandbox is None:
            return "it has none that works for an unattended run"
        return self.client.lacking_for_sandbox()

    def powers(self, root: str, checks: Sequence[str]) -> Powers:
        if not self.client.takes_a_list or not self.lacking_for_sandbox():
            return Powers("sandbox", has_network=self.has_network)
        return Powers("listed", listed_commands(root, checks, has_network=self.has_network), self.has_network)

    def powers_described(self) -> str:
        if not self.client.is_known:
            return f"{self.name} is your own command, and has all your rights"
        lacking = self.lacking_for_sandbox()
        if not lacking:
            network = "open" if self.has_network else "shut"
            return (
                f"{self.name} runs any command in its sandbox, which may write the worktree and the package caches."
                f" The network is {network}"
            )
        if not self.client.takes_a_list:
            return f"{self.name} may be unable to run any command: {lacking}"
        fetching = ", its package managers" if self.has_network else ""
        return (
            f"{self.name} runs the project's tools{fetching} and plain file commands with your rights, outside any"
            f" sandbox: {lacking}"
        )

    def require_program(self) -> None:
        program = self.client.program
        if not shutil.which(program):
            problem = "is no file that can be run" if os.sep in program else "is not a program on PATH"
            advice = " Give the program and each argument as words of their own." if " " in program else ""
            raise Refusal("PROGRAM_MISSING", f"{program} {problem}.{advice}")

    def require_start(self, folder: str) -> None:
        """A command of the user's own has no way to be tried without being run."""
        if not self.client.is_known:
            return
        with Child([self.client.program, "--version"], cwd=folder) as client:
            finished = client.finish()
        if finished.status:
            said = (finished.errors or finished.output).decode("utf-8", "replace").strip()[-500:]
            raise Refusal("CLIENT_BROKEN", f"`{self.client.program} --version` failed: {said}")
