"""The MCP clients that `setup` knows, and what it would change in each."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import OPTIONS, take_options
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.loading import build_of
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.install.client_files import ClientFile, JsonClientFile, TomlClientFile

DEFAULT_NAME = "board"
# What the server's tools read from the environment, and no option can carry.
_VARIABLES = (
    *("SSH_AUTH_SOCK", "GITHUB_TOKEN", "GH_TOKEN", "GITHUB_API_URL", "GH_CONFIG_DIR"),
    *("BOARD_MCP_API_KEY", "PLANE_API_KEY", "PLANE_BASE_URL", "PLANE_WORKSPACE_SLUG"),
)


class InstalledClient(NamedTuple):
    name: str
    title: str
    program: str
    files: str  # the user's own: the first that exists, or else the first
    add: str = ""  # the words of its own commands
    remove: str = ""
    section: str = "mcpServers"
    kind: str = ""  # the entry's `type`
    note: str = ""
    variables_key: str = ""  # where a client that clears the environment takes the names to keep

    def path(self, files: str = "") -> Path:
        home = Path.home()
        config = os.environ.get("XDG_CONFIG_HOME") or home / ".config"
        folders = {
            "home": home,
            "config": config,
            "apps": home / "Library/Application Support" if sys.platform == "darwin" else config,
            "claude": os.environ.get("CLAUDE_CONFIG_DIR") or home,
            "claude_folder": os.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude",
            "codex": os.environ.get("CODEX_HOME") or home / ".codex",
            "gemini": os.environ.get("GEMINI_CLI_HOME") or home,
            "copilot": os.environ.get("COPILOT_HOME") or home / ".copilot",
        }
        paths = [Path(file.format(**folders)).absolute() for file in (files or self.files).split()]
        return next((path for path in paths if path.exists()), paths[0])

    def is_installed(self) -> bool:
        path = self.path()
        has_own_folder = path.parent != Path.home() and path.parent.is_dir()
        return bool(path.exists() or has_own_folder or shutil.which(self.program))

    def file(self) -> ClientFile:
        return (TomlClientFile if self.files.endswith(".toml") else JsonClientFile)(self.path(), self.section)

    def entry(self, words: Sequence[str]) -> Json:
        start = (
            {"command": list(words)}
            if self.kind == "local"
            else {"command": words[0], "args": list(words[1:])}
        )
        return {"type": self.kind, **start} if self.kind else start


_ADD, _REMOVE = "mcp add -s user NAME -- COMMAND ARGS", "mcp remove -s user NAME"
CLIENTS = (
    InstalledClient(
        "claude-code", "Claude Code", "claude", "{claude}/.claude.json", _ADD, _REMOVE, kind="stdio"
    ),
    InstalledClient(
        *("claude-desktop", "Claude Desktop", "claude-desktop", "{apps}/Claude/claude_desktop_config.json"),
        note="Quit it first, or it may undo the change. It has no project folder: give one with --workspace.",
    ),
    InstalledClient(
        *(
            "codex",
            "Codex",
            "codex",
            "{codex}/config.toml",
            "mcp add NAME -- COMMAND ARGS",
            "mcp remove NAME",
        ),
        section="mcp_servers",
        variables_key="env_vars",
    ),
    InstalledClient(
        *(
            "opencode",
            "opencode",
            "opencode",
            "{config}/opencode/opencode.jsonc {config}/opencode/opencode.json",
        ),
        add="mcp add NAME -- COMMAND ARGS",
        section="mcp",
        kind="local",
    ),
    InstalledClient(
        "gemini",
        "Gemini CLI",
        "gemini",
        "{gemini}/.gemini/settings.json",
        "mcp add -s user NAME COMMAND -- ARGS",
        _REMOVE,
    ),
    InstalledClient(
        *("copilot", "Copilot CLI", "copilot", "{copilot}/mcp-config.json"),
        kind="stdio",
        note="It drops a server's instructions: add --hooks, or put `setup --print-instructions` into AGENTS.md.",
    ),
    InstalledClient("cursor", "Cursor", "cursor", "{home}/.cursor/mcp.json", kind="stdio"),
    InstalledClient(
        "vscode",
        "VS Code",
        "code",
        "{apps}/Code/User/mcp.json",
        "--add-mcp JSON",
        section="servers",
        kind="stdio",
    ),
    InstalledClient("windsurf", "Windsurf", "windsurf", "{home}/.codeium/windsurf/mcp_config.json"),
    InstalledClient("devin", "Devin Desktop", "devin", "{config}/devin/mcp_config.json", _ADD),
)


def words_of(entry: object) -> list[str]:
    """The command that an entry starts."""
    parts = [entry.get("command"), entry.get("args")] if isinstance(entry, dict) else []
    return [str(word) for part in parts if part for word in (part if isinstance(part, list) else [part])]


def is_ours(entry: object) -> bool:
    return any(
        word == installation.program()[1]
        or re.match(r"board[-_]mcp\b", os.path.basename(word))
        or (word.endswith(".pyz") and build_of(word))
        for word in words_of(entry)
    )


class ConfigEdit(ABC):
    """What it takes to bring one of a client's files to the wanted state. Planning one only reads."""

    client: InstalledClient
    file: ClientFile
    name: str
    removes: bool
    action: str  # add, update, remove or none
    entry: Json
    words: list[str]
    old_words: list[str]
    commands: list[list[str]]  # the client's own, if they make the change
    note: str
    problem: str

    def make(self) -> None:
        """Or leave the reason in `problem`."""
        try:
            self.file.back_up()
            self._write()
        except Refusal as refusal:
            self.problem = refusal.message
        except OSError as error:
            self.problem = f"{error.filename or self.file.path}: {error.strerror}"

    @abstractmethod
    def _write(self) -> None: ...


class ServerChange(ConfigEdit):
    def __init__(
        self, client: InstalledClient, name: str, options: Mapping[str, str], *, remove: bool
    ) -> None:
        self.client, self.file, self.removes, self.note = client, client.file(), remove, client.note
        ours = [key for key, entry in self.file.entries.items() if is_ours(entry)]
        self.name = name or (ours[0] if len(ours) == 1 else DEFAULT_NAME)
        old = self.file.entries.get(self.name)
        self.old_words = words_of(old) if self.name in ours else []
        self.words = _start_command(self.old_words, options)
        self.entry = client.entry(self.words)
        lacks_variables = False
        if client.variables_key and not self.file.obstacle(self.name):
            named = (old or {}).get(client.variables_key, [])
            self.entry[client.variables_key] = list(dict.fromkeys([*named, *_VARIABLES]))
            lacks_variables = self.entry[client.variables_key] != named and not remove
        self.commands = []
        self.problem = ""
        if self.file.fault:
            self.problem = self.file.problem(self.name)
        elif old is not None and self.name not in ours and not remove:
            self.problem = f"another server is named {self.name}; choose a name with --name"
        self.action = "remove" if remove else "update" if self.old_words else "add"
        if not self.problem and self.old_words == ([] if remove else self.words) and not lacks_variables:
            self.action = "none"
        elif not self.problem:
            self.commands = self._own_commands(old or {})
            self.problem = "" if self.commands else self.file.problem(self.name)

    def _own_commands(self, old: Json) -> list[list[str]]:
        """None where they would drop what the user has added to the entry, such as its `env`."""
        client, program = self.client, shutil.which(self.client.program)
        forms = {"add": [client.add], "remove": [client.remove], "update": [client.remove, client.add]}[
            self.action
        ]
        has_additions = any(value != {} for key, value in old.items() if key not in self.entry)
        has_additions |= client.variables_key in self.entry  # which its command cannot write
        if not program or not forms[-1] or (has_additions and not self.removes):
            return []
        filled = {
            "NAME": [self.name],
            "COMMAND": self.words[:1],
            "ARGS": self.words[1:],
            "JSON": [compact({"name": self.name, **self.entry})],
        }
        return [
            [os.path.abspath(program), *(word for part in form.split() for word in filled.get(part, [part]))]
            for form in forms
            if form
        ]

    def _write(self) -> None:
        if self.commands:
            self._run_commands()
        else:
            self.client.file().save(self.name, None if self.removes else self.entry)

    def _run_commands(self) -> None:
        # In an empty folder, so that a client with another default scope writes into no project.
        with tempfile.TemporaryDirectory() as scratch:
            for words in self.commands:
                with Child(words, cwd=scratch) as child:
                    finished = child.finish()
                if finished.status:
                    said = (finished.errors or finished.output).decode(errors="replace").strip()[-500:]
                    raise Refusal("CLIENT_FAILED", f"{self.client.program} failed: {said}")
        if words_of(self.client.file().entries.get(self.name)) != ([] if self.removes else self.words):
            raise Refusal(
                "CLIENT_FAILED", f"{self.client.program} ran, but {self.client.path()} does not show it"
            )


def _start_command(old_words: list[str], options: Mapping[str, str]) -> list[str]:
    """Options that were registered before stay, unless they are given anew."""
    kept: dict[str, str] = {}
    with suppress(Refusal):
        kept = take_options(old_words, OPTIONS)[0]
    words = installation.program()
    for option, value in sorted({**kept, **options}.items()):
        # opencode would store a word of digits as a number.
        apart = OPTIONS[option][0] and not value.isdecimal()
        words += (
            [f"--{option}", value] if apart else [f"--{option}" + ("" if value == "true" else f"={value}")]
        )
    return words
