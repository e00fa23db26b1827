"""Finds the subcommand, runs it, and turns a refusal into an exit status."""

from __future__ import annotations

import io
import os
import shlex
import sys

from board_mcp.cli.console import Console
from board_mcp.cli.declare import Subcommand, load_command
from board_mcp.cli.help.overview import family_overview, options_overview, overview
from board_mcp.cli.options import COMMON_OPTIONS, read_arguments
from board_mcp.store import daily
from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import SCRIPT, TERMINAL, Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.settings import Settings, take_options
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.text import nearest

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
        with Call(client=TERMINAL if _may_be_a_person() else SCRIPT):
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
    finally:
        if "app" in vars(console):
            console.app.close()
    return status


def _may_be_a_person() -> bool:
    """An agent that `run` started is none, even where its client gives it a terminal."""
    return any(map(os.isatty, range(3))) and "BOARD_MCP_CARD" not in os.environ


def _dispatch(console: Console, words: list[str]) -> int:
    known = manifest.load("commands")
    if words[:1] == ["--version"]:
        console.show({"version": manifest.version()}, lambda answer: [[f"board-mcp {answer['version']}"]])
        return 0
    if words[:1] == ["help"] and words[1:] == ["options"]:
        console.write([[options_overview()]])
        return 0
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    name = next((name for name in (" ".join(words[:2]), "".join(words[:1])) if name in known), None)
    if name:
        return _run(console, load_command(name), words[len(name.split()) :])
    family = words[0] if words and any(name.startswith(words[0] + " ") for name in known) else ""
    usage = family_overview(family) if family else overview()
    if words[bool(family) :][:1] in (["-h"], ["--help"], ["help"]):
        console.write([[usage]])
        return 0
    typed = words[: 1 + bool(family)]
    if typed == [family] or not typed:
        raise Refusal("USAGE", "Give a command.", usage=usage)
    choices = known if family else dict.fromkeys(name.split()[0] for name in known)
    message = f"There is no command {shlex.join(typed)}."
    if likely := nearest(" ".join(typed), choices, at_least=0.6):
        hint = f"usage: {installation.command_line('help', *likely[0].split())}"
        raise Refusal("USAGE", f"{message} Did you mean {likely[0]}?", usage=hint)
    raise Refusal("USAGE", message, usage=usage)


def _run(console: Console, command: Subcommand, words: list[str]) -> int:
    if command.name == "call":  # its options depend on the tool
        return command.handler(console, {"words": words}) or 0
    trailing = {}
    if command.trailing and "--" in words:
        words, trailing = words[: words.index("--")], {command.trailing: words[words.index("--") + 1 :]}
    summary = manifest.load("commands")[command.name]["help"]
    schema = command.schema()
    console.options = schema["properties"].keys() - set(command.words)
    arguments = read_arguments(command.name, summary, schema, command.words, words, command.trailing)
    return command.handler(console, {**arguments, **trailing}) or 0
