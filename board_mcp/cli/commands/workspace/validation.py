"""Choosing a project's checks."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch
from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.commands import split_command
from board_mcp.workspace.checks import memory
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.workspace import Workspace


@command(
    "validation setup",
    options={
        "add": switch("Add the command to the present ones"),
        "none": switch("The project has no checks"),
    },
    trailing="command",
)
def setup(console: Console, arguments: Json) -> None:
    """Choose the gate's checks: the command after `--`, or those that are stored or detected. Runs nothing."""
    workspace = console.workspace(writing=True)
    steps = [] if arguments.get("none") else _steps(console, workspace, arguments)
    listed = "".join(f"\n  {shlex.join(words)}" for words in steps) or " none"
    console.confirm(f"Checks for {workspace.clone.name}:{listed}\n")
    commands: list[profiles.Command] = [{"executable": words[0], "args": words[1:]} for words in steps]
    profiles.set_profile(workspace, commands, "user", overwrite=True)
    console.show(console.call("validation_status"), _profile)


def _steps(console: Console, workspace: Workspace, arguments: Json) -> list[list[str]]:
    current = profiles.current_profile(workspace)
    present = profiles.steps_for(current, workspace.checkout.root)
    words = arguments.get("command")
    if not words and present:
        return present
    if not words and console.assume_yes:
        raise invalid("command", "is required after `--`, since this project declares no checks")
    words = words or [
        console.ask("No checks were detected. Which command tests this project?", "Give it after `--`.")
    ]
    typed = (
        split_command(words[0], "command")
        if len(words) == 1 and "/" not in words[0].partition(" ")[0]
        else words
    )
    return [*present, typed] if arguments.get("add") else [typed]


@command("validation status")
def status(console: Console, arguments: Json) -> None:
    """Show what `validate` would run in this worktree, and who chose it."""
    console.show(console.call("validation_status"), _profile)


@command("validation reset")
def reset(console: Console, arguments: Json) -> None:
    """Forget the stored checks and their outputs, so that the gate follows the project again."""
    console.confirm("Forget this project's checks?")
    memory.forget(console.workspace(writing=True))
    console.show(console.call("validation_status"), _profile)


def _profile(answer: Json) -> Iterator[Line]:
    if "author" not in answer:
        yield ["No checks are set up or detected. Choose them with `validation setup -- COMMAND`."]
        return
    yield [("Checks" if answer["commands"] else "No checks", "bold"), f" (author: {answer['author']})"]
    for step in answer["commands"]:
        condition = f"  (when {', '.join(step['paths'])} changes)" if "paths" in step else ""
        yield [f"  {shlex.join([step['executable'], *step.get('args', ())])}", (condition, "dim")]
    if "missing" in answer:
        yield [("The project also declares", "yellow"), " (`validation reset` follows it)"]
        yield from ([f"  {line}"] for line in answer["missing"])
