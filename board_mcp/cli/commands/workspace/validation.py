"""Choosing a project's checks."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch
from board_mcp.cli.style import Line, one_line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.commands import split_command
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace.change.routes import configured_route, main_workspace, usual_target
from board_mcp.workspace.checkout.branches import current_branch
from board_mcp.workspace.checks import memory
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.known_failures import Failures, accept_until_they_pass, names_in
from board_mcp.workspace.gate.conditions.status import unchecked_text
from board_mcp.workspace.landing.checking import lines_for
from board_mcp.workspace.landing.target_checks import CANNOT_BE_ACCEPTED, survey_target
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


@command("validation accept", options={"none": switch("Accept no failure any more")})
def accept(console: Console, arguments: Json) -> None:
    """Run the checks on the target, and accept the tests that fail there until they pass. Cards then pass if nothing
    else fails."""
    main = main_workspace(console.workspace(writing=True))
    main.require_git()
    failures: Failures = {}
    if not arguments.get("none"):
        failures = _failures_to_accept(console, main)
    accept_until_they_pass(main, failures)
    audit(main.machine.settings.home, "known_failures", folder=main.checkout.root, tests=names_in(failures))
    console.show(console.call("validation_status"), _profile)


def _failures_to_accept(console: Console, main: Workspace) -> Failures:
    route = configured_route(main)
    route["target"] = route["target"] or current_branch(main.checkout.root) or usual_target(main)
    commands = [line for lines in lines_for(main) for line in lines]
    listed = "".join(f"\n  {line}" for line in commands)
    console.confirm(f"Run these on {route['target']}, in a clean checkout?{listed}\n", in_person=True)
    failures, unnamed = survey_target(main, route, commands)
    if unnamed:
        raise Refusal("TARGET_RED", f"{unnamed} {CANNOT_BE_ACCEPTED}")
    if failures:
        listed = "".join(f"\n  {one_line(name)}" for name in names_in(failures))
        console.confirm(
            f"These fail on {route['target']}:{listed}\nAccept them until they pass?", in_person=True
        )
    return failures


@command("validation reset")
def reset(console: Console, arguments: Json) -> None:
    """Forget the stored checks and their outputs, so that the gate follows the project again."""
    console.confirm("Forget this project's checks?")
    memory.forget(console.workspace(writing=True))
    console.show(console.call("validation_status"), _profile)


def _profile(answer: Json) -> Iterator[Line]:
    if "author" not in answer:
        yield ["No checks are set up or detected. Choose them with `validation setup -- COMMAND`."]
        yield from _unchecked(answer)
        return
    yield [("Checks" if answer["commands"] else "No checks", "bold"), f" (author: {answer['author']})"]
    for step in answer["commands"]:
        condition = f"  (when {', '.join(step['paths'])} changes)" if "paths" in step else ""
        yield [f"  {shlex.join([step['executable'], *step.get('args', ())])}", (condition, "dim")]
    if "missing" in answer:
        yield [("The project also declares", "yellow"), " (`validation reset` follows it)"]
        yield from ([f"  {line}"] for line in answer["missing"])

    yield from _unchecked(answer)
    if "knownFailures" in answer:
        yield [("Known failures", "yellow"), " (`validation accept --none` ends that)"]
        yield from ([f"  {one_line(name)}"] for name in answer["knownFailures"])
    if "flaky" in answer:
        yield [("Flaky tests", "yellow")]
        for name, count in answer["flaky"].items():
            yield [f"  {one_line(name)}", (f"  {count_of(count, 'time')}", "dim")]


def _unchecked(answer: Json) -> Iterator[Line]:
    if "unchecked" in answer:
        yield [("Not checked", "yellow")]
    for check in answer.get("unchecked", ()):
        yield [f"  {one_line(unchecked_text(check))}"]
        yield [(f"    {one_line(check['next'])}", "dim")]
