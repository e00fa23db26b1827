"""What the gate runs; and what it does not, though the project does: checks that are left out, or that only CI has."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import Literal, TypedDict, cast

from board_mcp.board.gate.records import NOT_INSTALLED
from board_mcp.toolkit.declare import Effect, Json, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.declared.gaps import gaps_in
from board_mcp.workspace.checks.memory import known_outputs
from board_mcp.workspace.checks.project import Project, words_of
from board_mcp.workspace.gate.conditions.known_failures import known_failures, names_in
from board_mcp.workspace.gate.profiles import Profile, as_run_in, current_profile, missing_checks, steps_for
from board_mcp.workspace.workspace import Folder, Workspace


class Unchecked(TypedDict):
    command: str
    why: str  # what follows the command in a sentence
    next: str  # how it gets into the gate


def unchecked_in(workspace: Workspace) -> list[Unchecked]:
    root, profile = workspace.checkout.root, current_profile(workspace)
    omitted = profile.get("omitted", []) if profile else []
    found: list[Unchecked] = [
        {
            "command": shlex.join(words_of(command)),
            "why": f"is left out: it {command['why']}",
            "next": _cure(command["why"]),
        }
        for command in omitted
    ]
    with suppress(Refusal):  # a package.json that cannot be read is for the gate to report
        for gap in gaps_in(Project(root), [*(profile["commands"] if profile else ()), *omitted]):
            alone: Profile = {"commands": [gap.command], "author": "detected", "setAt": None}
            adding = command_line("validation", "setup", "--add", "--", *steps_for(alone, root)[0])
            why = f"runs in CI ({gap.file}), and not in the gate"
            found.append({"command": shlex.join(words_of(gap.command)), "why": why, "next": adding})
    return found


def _cure(why: str) -> str:
    if why == NOT_INSTALLED:
        return "Install it, and it runs."
    return f"Once it passes, `run` takes it in again, and so does {command_line('validation', 'reset')}"


def unchecked_text(check: Unchecked) -> str:
    return f"`{check['command']}` {check['why']}."


class ValidationStatus(TypedDict, total=False):
    state: Literal["none", "stored", "detected"]
    commands: list[Json]
    author: str
    setAt: str | None
    missing: list[str]
    leftOut: list[str]
    knownFailures: list[str]
    flaky: dict[str, int]  # how often each test has failed, and then passed on the same code
    unchecked: list[Unchecked]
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
            "unchecked": unchecked_in(here),
            "next": next_call("setup_validation", commands=[{"executable": "…"}]),
        }
    return cast(
        ValidationStatus,
        {
            "state": "stored" if profile["setAt"] else "detected",
            **as_run_in(here.checkout.root, profile),
            "missing": missing_checks(here, profile),
            "unchecked": unchecked_in(here),
            "leftOut": sorted(known_outputs(here))[:30],
            "knownFailures": names_in(known_failures(here)),
            "flaky": memory.flaky_tests(here),
        },
    )
