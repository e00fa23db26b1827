"""A project's validation profile: the commands of its gate, and who chose them.

A gate that a person or an agent chose is stored, outside the repository. Any other is derived from the code each time.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, TypedDict

from board_mcp.board.gate.records import FAILS_UNTOUCHED, NOT_INSTALLED
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.commands import check_words
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.jsontext import parse
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.declared.calls import in_folder
from board_mcp.workspace.checks.detection import detect
from board_mcp.workspace.checks.identity import checks_in, identity_of
from board_mcp.workspace.checks.project import EarlierProject, Project, words_of
from board_mcp.workspace.checks.python import program_in, python_for, python_words, tool_words
from board_mcp.workspace.workspace import CONFIG_FILE, Folder, Workspace

# Among approved lines, for a project that has no checks yet: it stands for all that detection finds later.
WHATEVER_IS_DETECTED = "(the checks and the set-up that are detected)"


class _ExecutableRequired(TypedDict):
    executable: Annotated[str, Limit(1000, 1)]


class Command(_ExecutableRequired, total=False):
    args: Annotated[list[Annotated[str, Limit(4000)]], Limit(200)]


class _WithOmitted(TypedDict, total=False):
    omitted: list[Json]  # detected commands that are left out, each with `why`


class Profile(_WithOmitted):
    commands: list[Json]
    author: str  # user, agent, detected or config
    setAt: str | None  # None for one that follows the project


def _words_in(root: str, command: Json) -> list[str]:
    folder = command.get("folder", "")
    return in_folder(folder, [*_program_for(root, command), *command["args"]])


def _program_for(root: str, command: Json) -> list[str]:
    here = os.path.join(root, command["folder"]) if "folder" in command else root
    if not os.path.isdir(here):  # the gate was chosen with it
        return [command["executable"]]
    if command.get("python"):
        return python_words(here)
    if command.get("pythonTool"):
        return tool_words(here, command["executable"])
    return [program_in(here, command["executable"])]


def steps_for(profile: Profile | None, root: str, card_checks: Iterable[str] = ()) -> list[list[str]]:
    """The project's checks as they run in this worktree, then those of a card that are not among them."""
    steps = [_words_in(root, command) for command in (profile["commands"] if profile else ())]
    own = [[program_in(root, program), *arguments] for program, *arguments in map(shlex.split, card_checks)]
    return steps + [words for words in own if words not in steps]


def declared_profile(workspace: Workspace, code: Snapshot | None = None) -> Profile | None:
    """What the repository itself says: its config file, or else what can be detected."""
    entry = workspace.config.get("validate")
    commands = _declared(workspace, entry, Project(workspace.checkout.root, code))
    profile: Profile = {"commands": [], "author": "config" if entry else "detected", "setAt": None}
    for command in commands:
        if why := _why_omitted(workspace, command):
            profile.setdefault("omitted", []).append({**command, "why": why})
        else:
            profile["commands"].append(command)
    return profile if commands else None


def _why_omitted(workspace: Workspace, command: Json) -> str:
    """So that no update turns a green gate red, by detecting a check that it did not know."""
    if not command.get("optional"):
        return ""
    root = workspace.checkout.root
    program = _program_for(root, command)[0]
    if not shutil.which(
        os.path.join(root, command.get("folder", ""), program) if "/" in program else program
    ):
        return NOT_INSTALLED
    has_failed = memory.tried_checks(workspace).get(identity_of(words_of(command))) is False
    return FAILS_UNTOUCHED if has_failed else ""


def _declared(workspace: Workspace, entry: object, project: Project) -> list[Json]:
    if not entry:
        return detect(project)
    return [_configured(workspace, item) for item in (entry if isinstance(entry, list) else [entry])]


def _configured(workspace: Workspace, item: object) -> Json:
    fields = (
        {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {"shell": item}
    )
    command: Json
    if isinstance(fields.get("shell"), str):
        command = {"executable": "sh", "args": ["-c", fields["shell"]], "shell": True}
    else:
        command = {"executable": fields.get("executable"), "args": fields.get("args", [])}
    if paths := fields.get("paths"):
        command["paths"] = paths if isinstance(paths, list) else [paths]
    if fields.get("exclusive") is True:
        command["exclusive"] = True
    is_well_formed = isinstance(command["args"], list) and all(
        isinstance(word, str) for word in (*words_of(command), *command.get("paths", ()))
    )
    is_well_formed = is_well_formed and isinstance(fields.get("exclusive", False), bool)
    if not is_well_formed or fields.keys() - {"executable", "args", "shell", "paths", "exclusive"}:
        file = workspace.machine.file(os.path.join(workspace.checkout.root, CONFIG_FILE))
        raise file.damaged(
            '"validate" must be {"executable", "args"}, {"shell"}, a shell line, or a list of those;'
            ' a step\'s "paths" is a list of patterns, and "exclusive" is true or false'
        )
    check_words(words_of(command), f'"validate" in {CONFIG_FILE}')
    return command


def current_profile(workspace: Workspace, code: Snapshot | None = None) -> Profile | None:
    """The one that was chosen or, failing that, the one that the code declares now."""
    workspace.require_git()
    stored: Profile | None = memory.recall(workspace).get("profile")
    if stored is None or stored["author"] not in ("user", "agent"):
        return declared_profile(workspace, code)
    if stored["author"] == "user" or (stored["commands"] and not workspace.config.get("validate")):
        return stored
    # An agent's choice gives way to the configuration, and its "no checks" to any that the project has.
    return declared_profile(workspace, code) or stored


def require_profile(workspace: Workspace, code: Snapshot | None = None) -> Profile:
    profile = current_profile(workspace, code)
    if profile is None:
        raise Refusal(
            "VALIDATION_SETUP_REQUIRED",
            "No checks are set up, and this project declares none. Give its test command to setup_validation,"
            " or `commands: []` if it really has none.",
            next=next_call("setup_validation", commands=[{"executable": "…", "args": ["…"]}]),
            command=command_line("--workspace", workspace.checkout.root, "validation", "setup"),
        )
    return profile


def missing_checks(
    workspace: Workspace, profile: Profile, code: Snapshot | None = None, change: Change | None = None
) -> list[str]:
    """What the gate lacks of the checks that the project declares, or declared before these changes."""
    root = workspace.checkout.root
    wanted: list[Json] = []
    now = [*profile["commands"], *profile.get("omitted", ())]
    if profile["setAt"]:
        now = []
        with suppress(Refusal):  # a chosen gate does not depend on files that cannot be read
            now = _declared(workspace, workspace.config.get("validate"), Project(root, code))
        wanted += now
    wanted += memory.recall(workspace).get("replaced", ())  # of the user's own gate, by an agent
    if change and change.files:
        # A detected check that only has another name or folder now is still there.
        purposes = {command["purpose"] for command in now if "purpose" in command}
        before = _declared_before(workspace, EarlierProject(root, code, change.files, change.objects.read))
        wanted += [command for command in before if command.get("purpose") not in purposes]
    # Of the newly detected ones, only those count that have passed here.
    tried = memory.tried_checks(workspace)
    wanted = [
        command
        for command in wanted
        if not command.get("optional") or tried.get(identity_of(words_of(command)))
    ]
    present = {name for command in profile["commands"] for name in checks_in(words_of(command))}
    lacking = [words for words in map(words_of, wanted) if not checks_in(words) <= present]
    lines = {identity_of(words): shlex.join(words) for words in lacking}.values()
    return [line.replace(python_for(root), "python") for line in lines]


def earlier_checks(workspace: Workspace, code: Snapshot, change: Change) -> set[str]:
    """The identities of those that the project declared before these changes."""
    before = _declared_before(workspace, EarlierProject(code.root, code, change.files, change.objects.read))
    return {identity_of(words_of(command)) for command in before}


def _declared_before(workspace: Workspace, earlier: Project) -> list[Json]:
    try:
        config = parse(earlier.read(CONFIG_FILE).decode("utf-8-sig") or "{}")
        settings = config.items() if isinstance(config, dict) else ()
        entry = next((value for key, value in settings if key.strip().lower() == "validate"), None)
        return _declared(workspace, entry, earlier)
    except (Refusal, ValueError):  # the card has mended a file that could not be read
        return []


def missing_notice(workspace: Workspace, profile: Profile | None, code: Snapshot | None = None) -> list[str]:
    """For a status or a briefing: one warning, if the gate lacks a check that the project declares."""
    missing = missing_checks(workspace, profile, code) if profile else []
    if not profile or not missing:
        return []
    lack = f"The project declares checks that the gate lacks: {shorten('; '.join(missing), 200)}."
    if profile["author"] == "user":
        return [f"{lack} The user chose this gate; `validation reset` makes it follow the project."]
    return [f"{lack} Cards are held until the user confirms it, or setup_validation({{}}) adopts them."]


def set_profile(
    workspace: Workspace, given: Sequence[Command] | None, author: str, *, overwrite: bool
) -> Profile:
    """Without commands, the gate follows what the repository declares."""
    root = workspace.checkout.root
    current, declared = current_profile(workspace), declared_profile(workspace)
    if given is None and declared is None:
        raise invalid("commands", "is required, since this project declares no checks")
    # A command that is already known keeps its marks, such as its `paths`.
    known = [command for profile in (current, declared) if profile for command in profile["commands"]]
    commands = declared["commands"] if given is None and declared else []
    for index, entry in enumerate(given or ()):
        command = {"executable": entry["executable"], "args": entry.get("args", [])}
        words = words_of(command)
        check_words(words, f"commands[{index}]")
        _refuse_whole_line(workspace, command, f"commands[{index}].executable")
        commands.append(next((other for other in known if _words_in(root, other) == words), command))
    profile: Profile = {"commands": commands, "author": author, "setAt": clock.timestamp(clock.now())}
    if author == "user":
        memory.remember(workspace, {"profile": profile, "replaced": []})
        return profile
    if current and current["commands"] == commands and current["author"] != "agent":
        return current
    if declared and declared["author"] == "config" and declared["commands"] != commands:
        message = f'"validate" in {CONFIG_FILE} is the gate, and outranks any that an agent chooses.'
        message += " Edit that file only if the user asks you to. If it cannot pass, say so with ask_user."
        raise Refusal("OVERWRITE_REQUIRED", message, field="commands", current=lines_of(declared))
    _refuse_weakening(commands, current, declared, overwrite=overwrite)
    if current and current["author"] == "user":
        memory.remember(workspace, {"replaced": current["commands"]})
    if declared and declared["commands"] == commands:
        memory.remember(workspace, {"profile": None})
        return declared
    memory.remember(workspace, {"profile": profile})
    return profile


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
    if declared and declared["commands"] and not commands:
        message = f"This project has checks ({'; '.join(lines_of(declared))}), so its gate cannot be empty."
        message += " If they cannot pass, say so with ask_user."
        raise Refusal("CHECKS_DETECTED", message, field="commands", next=next_call("setup_validation"))
    if current and current["author"] == "user" and not overwrite:
        message = "The user chose the current gate. Replace it, with `overwrite`, only if they ask you to."
        message += " If it cannot pass, say so with ask_user."
        raise Refusal("OVERWRITE_REQUIRED", message, field="overwrite", current=lines_of(current))


def lines_of(profile: Profile) -> list[str]:
    return [shlex.join(words_of(command)) for command in profile["commands"]]


def lines_to_approve(profile: Profile) -> list[str]:
    """Alike in every worktree, and with the omitted ones, which a set-up or a mended target brings in."""
    commands = [*profile["commands"], *profile.get("omitted", ())]
    plain = [
        {**command, "executable": "python"} if command.get("python") else command for command in commands
    ]
    return [shlex.join(words_of(command)) for command in plain]


def as_run_in(root: str, profile: Profile) -> Profile:
    """For showing: each command as this worktree runs it."""
    commands = []
    for command in profile["commands"]:
        program, *arguments = _words_in(root, command)
        marks = dict.fromkeys(("purpose", "folder", "pythonTool", "optional"))
        commands.append({**command, "executable": program, "args": arguments, **marks})
    return {**profile, "commands": commands, "omitted": []}


@tool(toolset="core", effect=Effect.WRITE, keep=("commands",), runs_checks=True)
def setup_validation(
    workspace: Workspace,
    commands: Annotated[list[Command] | None, Limit(20)] = None,
    overwrite: Annotated[bool, "Replace a gate that the user chose"] = False,
    cwd: Annotated[Folder, RARE] = "",
) -> Profile:
    """Set the project's checks, when validate finds none or the wrong ones. Runs nothing.

    Without `commands`, it follows those that the project declares. `[]` is allowed where it declares none.
    """
    here = workspace.at(cwd)
    return as_run_in(here.checkout.root, set_profile(here, commands, "agent", overwrite=overwrite))
