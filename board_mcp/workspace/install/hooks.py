"""Registering `board-mcp hook` with the clients that run hooks."""

from __future__ import annotations

import json
import shlex
from typing import NamedTuple

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.install.client_files import JsonClientFile
from board_mcp.workspace.install.clients import ConfigEdit, InstalledClient

# The hook is told its client's process, to find that client's server. `|| true` is for a file that has been
# moved: Python then exits with 2, which to a client means "do not stop".
_WRAPPER = """exec sh -c '"$@" $PPID || true' board-mcp-hook """


class Layout(NamedTuple):
    file: str
    stop_event: str
    note: str = ""


LAYOUTS = {
    "claude-code": Layout("{claude_folder}/settings.json", "Stop"),
    "codex": Layout("{codex}/hooks.json", "Stop", "Codex runs them once you have trusted them."),
    "gemini": Layout("{gemini}/.gemini/settings.json", "AfterAgent"),
    # With the others' names for events, Copilot sends what the others send.
    "copilot": Layout("{copilot}/hooks/board-mcp.json", "Stop"),
}


def _command_of(hook: object) -> str:
    """If the hook is ours."""
    line = str(hook.get("command") or hook.get("bash")) if isinstance(hook, dict) else ""
    return line if line.startswith(_WRAPPER) else ""


def _hooks_in(group: object) -> list[object]:
    """Copilot lists hooks directly; the others in groups."""
    inner = group.get("hooks") if isinstance(group, dict) else None
    return inner if isinstance(inner, list) else [group]


class HooksFile(JsonClientFile):
    """Its entry is all of our hooks, by event. Those of others stay as they are."""

    top: Json

    def our_commands(self) -> dict[str, str]:
        return {
            event: line
            for event, groups in self.entries.items()
            for group in (groups if isinstance(groups, list) else ())
            for line in map(_command_of, _hooks_in(group))
            if line
        }

    def snippet(self, name: str, entry: Json) -> str:
        return json.dumps({**self.top, self.section: entry}, indent=2, ensure_ascii=False)

    def _with(self, name: str, entry: Json | None) -> Json:
        events = dict(self.entries)
        for event in self.our_commands():
            events[event] = [kept for group in events[event] if (kept := self._without_ours(group))]
            if not events[event]:
                del events[event]
        for event, groups in (entry or {}).items():
            events[event] = [*events.get(event, ()), *groups]
        content = {**self.top, **self.content, self.section: events}
        return {key: value for key, value in content.items() if events or key != self.section or self.top}

    def _without_ours(self, group: Json) -> Json | None:
        others = [hook for hook in _hooks_in(group) if not _command_of(hook)]
        if others == _hooks_in(group):
            return group
        return {**group, "hooks": others} if others else None


class HookChange(ConfigEdit):
    """For the hooks of the server that `server_words` start."""

    file: HooksFile

    def __init__(self, client: InstalledClient, server_words: list[str], *, remove: bool) -> None:
        layout = LAYOUTS[client.name]
        self.client, self.removes, self.note = client, remove, layout.note
        self.file, self.name = self._read(), "hooks"
        self.commands, self.old_words = [], []
        self.words = [*server_words, "hook", client.name]
        line = _WRAPPER + shlex.join(self.words)
        hook: Json = {"hooks": [{"type": "command", "command": line}]}
        if client.name == "copilot":
            hook = {"type": "command", "bash": line}
        self.entry = {event: [hook] for event in ("SessionStart", layout.stop_event)}
        present = self.file.our_commands()
        self.is_registered = bool(present)
        self.action = "remove" if remove else "update" if present else "add"
        self.problem = ""
        if self.file.fault:
            self.problem = self.file.problem(self.name)
        elif present == ({} if remove else dict.fromkeys(self.entry, line)):
            self.action = "none"
        elif any(not isinstance(self.file.entries.get(event, []), list) for event in self.entry):
            self.problem = f"{self.file.path} has an event that is not a list"
        else:
            self.problem = self.file.problem(self.name)

    def _read(self) -> HooksFile:
        file = HooksFile(self.client.path(LAYOUTS[self.client.name].file), "hooks")
        file.top = {"version": 1} if self.client.name == "copilot" else {}
        return file

    def _write(self) -> None:
        self._read().save(self.name, None if self.removes else self.entry)
