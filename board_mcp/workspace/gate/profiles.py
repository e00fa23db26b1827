"""A project's validation profile: the commands of its gate and who chose them. It is kept outside the repository."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from typing import Annotated, TypedDict

from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.commands import check_words
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.gate.detection import detect, python_for
from board_mcp.workspace.workspace import CONFIG_FILE, Folder, Workspace

MOST_OUTPUTS = 20_000
_CHOSEN_BY_THE_USER = ("user", "config")


class _ExecutableRequired(TypedDict):
    executable: Annotated[str, Limit(1000, 1)]


class Command(_ExecutableRequired, total=False):
    args: Annotated[list[Annotated[str, Limit(4000)]], Limit(200)]


class Profile(TypedDict):
    commands: list[Json]
    author: str  # user, agent, detected or config
    setAt: str | None  # None until it is stored


def words_of(command: Json) -> list[str]:
    return [command["executable"], *command["args"]]


def steps_for(profile: Profile | None, root: str, card_checks: Iterable[str] = ()) -> list[list[str]]:
    """The project's checks as they run in this worktree, then those of a card that are not among them."""
    steps = [
        [python_for(root), *command["args"]] if command.get("python") else words_of(command)
        for command in (profile["commands"] if profile else ())
    ]
    return steps + [words for words in map(shlex.split, card_checks) if words not in steps]


def _project_record(workspace: Workspace) -> Json:
    record: Json = (
        workspace.machine.file("validation.json").read().get("projects", {}).get(workspace.clone.project, {})
    )
    return record


def _change_record(workspace: Workspace, **changes: object) -> None:
    with workspace.machine.file("validation.json").edit() as content:
        content.setdefault("projects", {}).setdefault(workspace.clone.project, {}).update(changes)


def declared_profile(workspace: Workspace) -> Profile | None:
    """What the repository itself says: its config file, or else what can be detected."""
    entry = workspace.config.get("validate")
    if entry:
        commands = [_configured(workspace, item) for item in (entry if isinstance(entry, list) else [entry])]
    else:
        commands = detect(workspace.checkout.root)
    return (
        {"commands": commands, "author": "config" if entry else "detected", "setAt": None}
        if commands
        else None
    )


def _configured(workspace: Workspace, item: object) -> Json:
    fields = (
        {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {"shell": item}
    )
    if isinstance(fields.get("shell"), str):
        command = {"executable": "sh", "args": ["-c", fields["shell"]], "shell": True}
    else:
        command = {"executable": fields.get("executable"), "args": fields.get("args", [])}
    is_well_formed = isinstance(command["args"], list) and all(
        isinstance(word, str) for word in words_of(command)
    )
    if not is_well_formed or fields.keys() - {"executable", "args", "shell"}:
        file = workspace.machine.file(os.path.join(workspace.checkout.root, CONFIG_FILE))
        raise file.damaged('"validate" must be {"executable", "args"}, a shell line, or a list of those')
    check_words(words_of(command), f'"validate" in {CONFIG_FILE}')
    return command


def current_profile(workspace: Workspace) -> Profile | None:
    """The stored profile or, failing that, the one that the first `validate` would adopt."""
    workspace.require_git()
    stored: Profile | None = _project_record(workspace).get("profile")
    if stored and (stored["commands"] or stored["author"] == "user"):
        return stored
    # An agent's "no checks" holds only while the project has none.
    return declared_profile(workspace) or stored


def require_profile(workspace: Workspace) -> Profile:
    profile = current_profile(workspace)
    if profile is None:
        raise Refusal(
            "VALIDATION_SETUP_REQUIRED",
            "No checks are set up, and this project declares none. Give its test command to setup_validation,"
            " or `commands: []` if it really has none.",
            next=next_call("setup_validation", commands=[{"executable": "…", "args": ["…"]}]),
            command=command_line("--workspace", workspace.checkout.root, "validation", "setup"),
        )
    return profile if profile["setAt"] else _store(workspace, profile["commands"], profile["author"])


def _store(workspace: Workspace, commands: list[Json], author: str) -> Profile:
    profile: Profile = {"commands": commands, "author": author, "setAt": clock.timestamp(clock.now())}
    _change_record(workspace, profile=profile)
    return profile


def set_profile(
    workspace: Workspace, given: Sequence[Command] | None, author: str, *, overwrite: bool
) -> Profile:
    """Without commands, adopts what the repository declares."""
    current, declared = current_profile(workspace), declared_profile(workspace)
    if given is None and declared is None:
        raise invalid("commands", "is required, since this project declares no checks")
    commands = [
        {"executable": command["executable"], "args": command.get("args", [])} for command in given or ()
    ]
    for index, command in enumerate(commands):
        check_words(words_of(command), f"commands[{index}]")
        _refuse_whole_line(workspace, command, f"commands[{index}].executable")
    if given is None and declared:
        commands = declared["commands"]
    for known in filter(None, (current, declared)):
        if list(map(words_of, known["commands"])) == list(map(words_of, commands)):
            commands, author = known["commands"], author if author == "user" else known["author"]
            break
    if author != "user":
        _refuse_weakening(commands, current, declared, overwrite=overwrite)
    return _store(workspace, commands, author)


def _refuse_whole_line(workspace: Workspace, command: Json, field: str) -> None:
    executable = command["executable"]
    if (
        " " in executable
        and "/" not in executable.split()[0]
        and not os.path.exists(os.path.join(workspace.checkout.root, executable))
    ):
        raise invalid(field, "must be the program alone, with its arguments in `args`; no shell is used")


def _refuse_weakening(
    commands: list[Json], current: Profile | None, declared: Profile | None, *, overwrite: bool
) -> None:
    if current and current["commands"] == commands:
        return
    if declared and not commands:
        message = f"This project has checks ({'; '.join(lines_of(declared))}), so its gate cannot be empty."
        raise Refusal("CHECKS_DETECTED", message, field="commands", next=next_call("setup_validation"))
    if current and current["author"] in _CHOSEN_BY_THE_USER and not overwrite:
        message = "The user chose the current gate. Replace it, with `overwrite`, only if they ask you to."
        raise Refusal("OVERWRITE_REQUIRED", message, field="overwrite", current=lines_of(current))


def lines_of(profile: Profile) -> list[str]:
    return [shlex.join(words_of(command)) for command in profile["commands"]]


def reset_profile(workspace: Workspace) -> None:
    _change_record(workspace, profile=None, outputs=[])


def known_outputs(workspace: Workspace) -> set[str]:
    """Untracked files that this project's checks have been seen to create."""
    return set(_project_record(workspace).get("outputs", ()))


def remember_outputs(workspace: Workspace, names: Iterable[str]) -> None:
    if new := set(names) - known_outputs(workspace):
        with workspace.machine.file("validation.json").edit() as content:
            record = content.setdefault("projects", {}).setdefault(workspace.clone.project, {})
            record["outputs"] = [*record.get("outputs", ()), *sorted(new)][-MOST_OUTPUTS:]


@tool(toolset="core", effect=Effect.WRITE, keep=("commands",), runs_checks=True)
def setup_validation(
    workspace: Workspace,
    commands: Annotated[list[Command] | None, Limit(20)] = None,
    overwrite: Annotated[bool, "Replace a gate that the user chose"] = False,
    cwd: Annotated[Folder, RARE] = "",
) -> Profile:
    """Set the project's checks, when validate finds none or the wrong ones. Runs nothing.

    Without `commands`, it adopts those that the project declares. `[]` is allowed where it declares none.
    """
    return set_profile(workspace.at(cwd), commands, "agent", overwrite=overwrite)


@tool(toolset="workspace", effect=Effect.READ, keep=("commands",))
def validation_status(workspace: Workspace, cwd: Folder = "") -> Json:
    """The gate's stored commands and their author, or those that were detected."""
    here = workspace.at(cwd)
    profile = current_profile(here)
    if profile is None:
        return {
            "state": "none",
            "commands": [],
            "next": next_call("setup_validation", commands=[{"executable": "…"}]),
        }
    return {
        "state": "stored" if profile["setAt"] else "detected",
        **profile,
        "leftOut": sorted(known_outputs(here))[:30],
    }
