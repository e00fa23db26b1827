"""Carries out the calls that an agent's server hands over, one at a time, each in a process of its own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress

from board_mcp.crew.processes import AgentProcess
from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import variable_for
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.workspace.errands import Errand, Errands


class ErrandRunner:
    def __init__(self, home: str, session: str, root: str, environment: Mapping[str, str]) -> None:
        self.errands = Errands(home, session)
        self._mark = f"errand-{session}"  # not the agent's, whose processes are stopped when it ends
        self._root = root
        # The agent's server has already refused what is disabled.
        self._environment = {
            name: value for name, value in environment.items() if name != variable_for("disable")
        }
        self._process: AgentProcess | None = None
        self._name = ""
        self._lines: list[str] = []

    def advance(self, seconds: float = 0) -> bool:
        """Returns whether one is under way, having waited that long for it."""
        if self._process:
            self._lines += self._process.read(seconds) or []
            if not self._process.has_ended:
                return True
            status, last_lines = self._process.end()
            self._process = None
            self.errands.answer(self._name, _answer_in([*self._lines, *last_lines], status))
        for name in self.errands.unanswered():
            if errand := self.errands.request(name):
                self._begin(name, errand)
                return True
        return False

    def _begin(self, name: str, errand: Errand) -> None:
        caller = manifest.CALLERS[manifest.entry(errand["tool"])["effect"]]
        words = installation.command(
            "--json", "call", caller, "--tool", errand["tool"], "--arguments", compact(errand["arguments"])
        )
        self._name, self._lines = name, []
        try:
            self._process = AgentProcess(words, self._root, self._environment, "", self._mark)
        except OSError as error:
            self.errands.answer(name, _answer_in([str(error)], 1))

    def close(self) -> None:
        if self._process:
            self._process.end()
            self._process = None
        self.errands.clear()


def _answer_in(lines: list[str], status: int) -> Json:
    for line in reversed(lines):
        with suppress(ValueError):
            if isinstance(answer := json.loads(line), dict):
                return answer
    said = scrub("\n".join(lines))[-1000:]
    return Refusal("CALL_FAILED", f"The call ended with status {status}. Try it again.", log=said).answer()
