"""Finds the subcommand, runs it, and turns a refusal into an exit status."""

from __future__ import annotations

import io
import os
import shlex
import sys
from importlib import import_module

from board_mcp.cli.console import Console
from board_mcp.cli.declare import COMMANDS, Command
from board_mcp.cli.options import read_arguments
from board_mcp.store import daily
from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import SCRIPT, TERMINAL, Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.settings import OPTIONS, Settings, take_options
from board_mcp.toolkit.system import installation

COMMON_OPTIONS: dict[str, tuple[str | None, str]] = {
    "board": ("NAME", "act on another board"),
    "json": (None, "answer in JSON"),
    "yes": (None, "confirm without asking"),
    "non-interactive": (None, "the same as --yes"),
}
REFUSED, MISUSED = 1, 2


def run_command(settings: Settings, arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    given, words = take_options(arguments, COMMON_OPTIONS)
    switched_on = {name for name, value in given.items() if value != "false"}
    assume_yes = bool(switched_on & {"yes", "non-interactive"})
    console = Console(
        settings, as_json="json" in switched_on, assume_yes=assume_yes, board=given.get("board")
    )
    try:
        with Call(client=TERMINAL if any(map(os.isatty, range(3))) else SCRIPT):
            status = _dispatch(console, words)
        sys.stdout.flush()
        if "app" in vars(console) and not settings.read_only:  # the command has used the board
            daily.start_if_due(settings.store)
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return REFUSED
    except (Refusal, OSError) as error:
        refusal = error if isinstance(error, Refusal) else from_os_error(error)
        console.refuse(refusal)
        return MISUSED if refusal.code == "USAGE" else REFUSED
    return status


def _dispatch(console: Console, words: list[str]) -> int:
    known = manifest.load("commands")
    if words[:1] == ["--version"]:
        console.show({"version": manifest.version()}, lambda answer: [[f"board-mcp {answer['version']}"]])
        return 0
    name = next((name for name in (" ".join(words[:2]), "".join(words[:1])) if name in known), None)
    if name:
        return _run(console, load_command(name), words[len(name.split()) :])
    group = words[0] if words and any(name.startswith(words[0] + " ") for name in known) else ""
    if words[bool(group) :][:1] in (["-h"], ["--help"], ["help"]):
        console.write([[overview(group)]])
        return 0
    problem = f"There is no command {shlex.join(words[: 1 + bool(group)])}." if words else "Give a command."
    raise Refusal("USAGE", problem, usage=overview(group))


def load_command(name: str) -> Command:
    import_module(manifest.load("commands")[name]["module"])
    return COMMANDS[name]


def _run(console: Console, command: Command, words: list[str]) -> int:
    if command.name == "call":  # its options depend on the tool
        return command.handler(console, {"words": words}) or 0
    trailing = {}
    if command.trailing and "--" in words:
        words, trailing = words[: words.index("--")], {command.trailing: words[words.index("--") + 1 :]}
    summary = manifest.load("commands")[command.name]["help"]
    schema = command.schema()
    console.options = schema["properties"].keys() - set(command.words)
    arguments = read_arguments(command.name, summary, schema, command.words, words)
    return command.handler(console, {**arguments, **trailing}) or 0


def overview(group: str = "") -> str:
    program = shlex.join(installation.program())
    commands = [
        (name, entry["help"].partition(". ")[0].rstrip("."))
        for name, entry in manifest.load("commands").items()
    ]
    options = [
        (f"--{name} {value or ''}", text) for name, (value, text) in {**COMMON_OPTIONS, **OPTIONS}.items()
    ]

    def listed(rows: list[tuple[str, str]]) -> str:
        return "\n".join(f"  {name:<24} {text}" for name, text in rows)

    return (
        "board-mcp: a task board for coding agents\n\n"
        f"usage: {program} [COMMAND] [OPTIONS]\n\n"
        "Without a command, it is an MCP server on stdio. `COMMAND --help` shows a command's options.\n\n"
        f"commands:\n{listed([row for row in commands if row[0].startswith(group)])}\n\n"
        f"options:\n{listed([*options, ('--version', 'print the version')])}"
    )
