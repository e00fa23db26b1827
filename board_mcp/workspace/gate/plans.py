"""What the gate runs in one folder. Whatever runs the checks, or says what they are, starts here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from board_mcp.toolkit.system.globs import matches_any
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.profiles import Profile
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace


class Plan(NamedTuple):
    profile: Profile
    steps: list[list[str]]  # the project's checks, then the card's own
    skipped: list[list[str]]  # steps whose `paths` no changed file matches
    clones: list[str]  # the project's other clones on this machine, whose code a check must not use
    optional: Sequence[list[str]] = ()  # steps that are left out where they cannot pass
    untried: Sequence[list[str]] = ()  # those of them that have never passed on this machine


def plan_for(
    workspace: Workspace,
    card_checks: Iterable[str] = (),
    changed: Callable[[], Collection[str]] | None = None,
    code: Snapshot | None = None,
) -> Plan:
    """`changed` is asked for the changed files if a step has `paths`. Without it, every step runs."""
    root = workspace.checkout.root
    profile = profiles.require_profile(workspace, code)
    has_paths = any("paths" in command for command in profile["commands"])
    names = changed() if changed and has_paths else ()
    needed, skipped = profile.copy(), profile.copy()
    needed["commands"], skipped["commands"] = [], []
    for command in profile["commands"]:
        is_needed = "paths" not in command or _concerns(command["paths"], names, code)
        (needed if is_needed else skipped)["commands"].append(command)
    steps = profiles.steps_for(needed, root, card_checks)
    left_out = [words for words in profiles.steps_for(skipped, root) if words not in steps]
    return Plan(profile, steps, left_out, _clones(workspace), *optional_steps(workspace, profile))


def optional_steps(workspace: Workspace, profile: Profile) -> tuple[list[list[str]], list[list[str]]]:
    """All of them, and those that are untried."""
    optional = profile.copy()
    is_detected = profile["author"] == "detected"
    optional["commands"] = [
        command for command in profile["commands"] if is_detected and command.get("optional")
    ]
    steps = profiles.steps_for(optional, workspace.checkout.root)
    return steps, [words for words in steps if identity_of(words) not in memory.tried_checks(workspace)]


def _concerns(patterns: list[str], changed: Collection[str], code: Snapshot | None) -> bool:
    if not changed or CONFIG_FILE in changed or any(matches_any(name, patterns) for name in changed):
        return True
    # Patterns that match no file at all have a typo, which must not switch a check off.
    return code is not None and not any(matches_any(name, patterns) for name in code.names())


def _clones(workspace: Workspace) -> list[str]:
    known = workspace.machine.file("workspaces.json").read().get("clones", {})
    return [
        clone["path"].removesuffix("/.git")
        for clone_id, clone in known.items()
        if clone["project"] == workspace.clone.project and clone_id != workspace.clone.id
    ]
