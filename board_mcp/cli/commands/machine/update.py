"""Updating this file from the terminal."""

from __future__ import annotations

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.install import releases, updates


@command(
    "update",
    options={
        "source": text(
            "an https address or a folder that holds releases; it is remembered (none forgets it)"
        ),
        "check": switch("only say whether there is a newer version"),
        "rollback": switch("go back to the file that the last update replaced"),
    },
)
def update(console: Console, arguments: Json) -> None:
    """Replace this file with the newest release from your source."""
    if arguments.get("rollback"):
        console.show(updates.roll_back(console.workspace(writing=True).machine), _outcome)
        return
    source = arguments.get("source", "")
    if source:
        machine = console.workspace(writing=True).machine
        location = "" if source.lower() == "none" else releases.located(source)
        if location:
            releases.check(machine, location)  # a mistyped source is not kept
        with machine.file(releases.UPDATES_FILE).edit() as content:
            content["source"] = location
    only_checks = arguments.get("check") or source.lower() == "none"
    console.show(console.call("check_update" if only_checks else "prepare_update"), _outcome)


def _outcome(answer: Json) -> list[Line]:
    if answer.get("updated"):
        headline = f"Replaced {answer['previous']} with {answer['version']}."
    elif answer.get("updateAvailable"):
        headline = f"{answer['latest']} is available; this is {answer['version']}."
    else:
        headline = f"This is {answer['version']}{', the newest there is' if 'latest' in answer else ''}."
    advice = answer.get("next", "")
    step = command_line("update") if "prepare_update" in advice else advice
    return [[line] for line in (headline, answer.get("message"), step and f"next: {step}") if line]
