"""Declaring a subcommand. Its options come from a tool's schema, so none is described twice."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json

if TYPE_CHECKING:
    from board_mcp.cli.console import Console

# Returns the exit status, or None for success.
Handler = Callable[["Console", Json], "int | None"]


class Subcommand(NamedTuple):
    name: str
    handler: Handler
    tool: str
    words: Sequence[str]
    options: Mapping[str, Json]
    without: Sequence[str]
    trailing: str

    def schema(self) -> Json:
        inherited = manifest.entry(self.tool)["input"]["properties"] if self.tool else {}
        plain = {word.rstrip("?*"): text() for word in self.words}
        fields = {**plain, **inherited, **self.options}
        return {
            "type": "object",
            "properties": {name: field for name, field in fields.items() if name not in self.without},
        }


COMMANDS: dict[str, Subcommand] = {}


def command(
    name: str,
    *words: str,
    tool: str = "",
    options: Mapping[str, Json] | None = None,
    without: Sequence[str] = (),
    trailing: str = "",
) -> Callable[[Handler], Handler]:
    """Declare `name`, which may be two words. The handler's docstring is its help.

    `words` are its positional arguments: `x?` may be left out, and `x*` joins all remaining words.
    `options` adds to the arguments of `tool`, and `without` drops some. `trailing` names the list of words
    after `--`. The handler gets the checked arguments that were given, by their camelCase names.
    """

    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Subcommand(name, handler, tool, words, options or {}, without, trailing)
        return handler

    return register


def text(description: str = "", choices: Sequence[str] = ()) -> Json:
    return {"type": "string", "description": description, **({"enum": list(choices)} if choices else {})}


def switch(description: str) -> Json:
    return {"type": "boolean", "description": description}


def number(description: str, least: int = 0, most: int = 10**9) -> Json:
    return {"type": "integer", "description": description, "minimum": least, "maximum": most}


def commands_file() -> Json:
    """For the manifest."""
    return {
        name: {
            "module": declared.handler.__module__,
            "help": " ".join((declared.handler.__doc__ or "").split()),
        }
        for name, declared in sorted(COMMANDS.items(), key=lambda pair: (" " in pair[0], pair[0]))
    }


def load_command(name: str) -> Subcommand:
    import_module(manifest.load("commands")[name]["module"])
    return COMMANDS[name]
