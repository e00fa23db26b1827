"""Options that hold for the whole process, from the command line or `BOARD_MCP_*` variables.

They are read without argparse, which the handshake should not wait for.
"""

from __future__ import annotations

import os

from board_mcp.toolkit.errors import Refusal

DEFAULT_HOME = "~/.board-mcp"
STRUCTURED_MODES = ("auto", "off", "always", "only")

# option: (its value's name, or None for a switch; help)
OPTIONS: dict[str, tuple[str | None, str]] = {
    "home": ("FOLDER", f"where all state lives (default {DEFAULT_HOME})"),
    "workspace": ("FOLDER", "the project to work in (default: the current folder)"),
    "api-url": ("URL", "the team server that holds the boards"),
    "allow-http": (None, "let credentials cross plain HTTP to that server"),
    "toolsets": ("NAMES", "toolsets or tools to list directly, or full (default core)"),
    "disable": ("NAMES", "toolsets or tools to remove from every route"),
    "read-only": (None, "remove every tool that writes"),
    "structured": ("MODE", "structuredContent: auto (up to 4 KB), off, always or only"),
    "github-api-url": ("URL", "GitHub Enterprise's API (default: GITHUB_API_URL, else github.com's)"),
    "list-ttl-ms": ("MS", "how long clients may cache the tool list (default one hour)"),
}


def variable_for(option: str) -> str:
    return "BOARD_MCP_" + option.upper().replace("-", "_")


class Settings:
    def __init__(self, given: dict[str, str]) -> None:
        self._given = given
        self.home = _folder(self.text("home") or DEFAULT_HOME)
        self.store = os.path.join(self.home, "boards.db")
        self.workspace = _folder(self.text("workspace")) if self.text("workspace") else None
        self.toolsets = self.names("toolsets") or ["core"]
        self.is_under_run = bool(self.text("card"))  # `run` sets BOARD_MCP_CARD for its agents
        self.disabled = self.names("disable")
        self.read_only = self.switch("read-only")
        self.structured = self.choice("structured", STRUCTURED_MODES)
        self.list_ttl_ms = self.number("list-ttl-ms", 3_600_000)

    def text(self, option: str) -> str:
        return self._given.get(option) or os.environ.get(variable_for(option), "")

    def names(self, option: str) -> list[str]:
        return self.text(option).lower().replace(",", " ").split()

    def choice(self, option: str, choices: tuple[str, ...]) -> str:
        """One of `choices`, the first being the default."""
        value = self.text(option).strip().lower() or choices[0]
        if value not in choices:
            raise self._bad(option, "one of " + ", ".join(choices))
        return value

    def switch(self, option: str) -> bool:
        on = ("1", "true", "yes", "on")
        return self.choice(option, ("0", "false", "no", "off", *on)) in on

    def number(self, option: str, default: int) -> int:
        value = self.text(option).strip() or str(default)
        if not value.isdecimal() or len(value) > 15:
            raise self._bad(option, "a whole number")
        return int(value)

    def _bad(self, option: str, expected: str) -> Refusal:
        name = f"--{option}" if option in self._given else variable_for(option)
        return Refusal("INVALID_OPTION", f"{name} must be {expected}, not {self.text(option)!r}.")


def _folder(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def take_options(
    arguments: list[str], options: dict[str, tuple[str | None, str]]
) -> tuple[dict[str, str], list[str]]:
    """Take these options from anywhere before `--`, and return the other words too."""
    given: dict[str, str] = {}
    others: list[str] = []
    words = iter(arguments)
    for word in words:
        option, equals, value = word[2:].partition("=")
        if word == "--":
            others += [word, *words]
        elif not word.startswith("--") or option not in options:
            others.append(word)
        else:
            if not equals:
                value = next(words, "") if options[option][0] else "true"
            if not value or value.startswith("--"):
                raise Refusal("INVALID_OPTION", f"--{option} needs a value.")
            given[option] = value
    return given, others
