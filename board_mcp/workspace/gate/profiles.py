"""A project's validation profile: the commands of its gate, and who chose them.

A gate that a person or an agent chose is stored, outside the repository. Any other is derived from the code each time.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Literal, TypedDict, cast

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
from board_mcp.workspace.checks.detection import detect
from board_mcp.workspace.checks.identity import checks_in, identity_of
from board_mcp.workspace.checks.memory import known_outputs
from board_mcp.workspace.checks.project import EarlierProject, Project
from board_mcp.workspace.checks.python import program_in, python_for, python_words
from board_mcp.workspace.gate.conditions.known_failures import known_failures, names_in
from board_mcp.workspace.workspace import CONFIG_FILE, Folder, Workspace

_CHOSEN_BY_THE_USER = ("user", "config")


class _ExecutableRequired(TypedDict):
    executable: Annotated[str, Limit(1000, 1)]


class Command(_ExecutableRequired, total=False):
    args: Annotated[list[Annotated[str, Limit(4000)]], Limit(200)]


class Profile(TypedDict):
    commands: list[Json]
    author: str  # user, agent, detected or config
    setAt: str | None  # None for one that follows the project


def words_of(command: Json) -> list[str]:
    return [command["executable"], *command["args"]]


def _words_in(root: str, command: Json) -> list[str]:
    if command.get("python"):
        return [*python_words(root), *command["args"]]
    return [program_in(root, command["executable"]), *command["args"]]


def steps_for(profile: Profile | None, root: str, card_checks: Iterable[str] = ()) -> list[list[str]]:
    """The project's checks as they run in this worktree, then those of a card that are not among them."""
    steps = [_words_in(root, command) for command in (profile["commands"] if profile else ())]
    own = [[program_in(root, program), *arguments] for program, *arguments in map(shlex.split, card_checks)]
    return steps + [words for words in own if words not in steps]


def declared_profile(workspace: Workspace, code: Snapshot | None = None) -> Profile | None:
    """What the repository itself says: its config file, or else what can be detected."""
    entry = workspace.config.get("validate")
    commands = _declared(workspace, entry, Project(workspace.checkout.root, code))
    if not commands:
        return None
    return {"commands": commands, "author": "config" if entry else "detected", "setAt": None}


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
    if stored["commands"] or stored["author"] == "user":
        return stored
    # An agent's "no checks" holds only while the project has none.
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
    now = profile["commands"]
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
    if declared and not commands:
        message = f"This project has checks ({'; '.join(lines_of(declared))}), so its gate cannot be empty."
        message += " If they cannot pass, say so with ask_user."
        raise Refusal("CHECKS_DETECTED", message, field="commands", next=next_call("setup_validation"))
    if current and current["author"] in _CHOSEN_BY_THE_USER and not overwrite:
        message = "The user chose the current gate. Replace it, with `overwrite`, only if they ask you to."
        message += " If it cannot pass, say so with ask_user."
        raise Refusal("OVERWRITE_REQUIRED", message, field="overwrite", current=lines_of(current))


def lines_of(profile: Profile) -> list[str]:
    return [shlex.join(words_of(command)) for command in profile["commands"]]


def as_run_in(root: str, profile: Profile) -> Profile:
    """For showing: each command as this worktree runs it."""
    commands = []
    for command in profile["commands"]:
        program, *arguments = _words_in(root, command)
        commands.append({**command, "executable": program, "args": arguments, "purpose": None})
    return {**profile, "commands": commands}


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


class ValidationStatus(TypedDict, total=False):
    state: Literal["none", "stored", "detected"]
    commands: list[Json]
    author: str
    setAt: str | None
    missing: list[str]
    leftOut: list[str]
    knownFailures: list[str]
    flaky: dict[str, int]  # how often each test has failed, and then passed on the same code
    next: str


@tool(toolset="workspace", effect=Effect.READ, keep=("commands",))
def validation_status(workspace: Workspace, cwd: Folder = "") -> ValidationStatus:
    """What validate would run in this worktree, who chose it, and what it lacks."""
    here = workspace.at(cwd)
    profile = current_profile(here)
    if profile is None:
        return {
            "state": "none",
            "commands": [],
            "next": next_call("setup_validation", commands=[{"executable": "…"}]),
        }
    return cast(
        ValidationStatus,
        {
            "state": "stored" if profile["setAt"] else "detected",
            **as_run_in(here.checkout.root, profile),
            "missing": missing_checks(here, profile),
            "leftOut": sorted(known_outputs(here))[:30],
            "knownFailures": names_in(known_failures(here)),
            "flaky": memory.flaky_tests(here),
        },
    )
