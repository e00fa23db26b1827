"""What the machine sets for the checks of one checkout: its ports, its turns, and the failures that are accepted."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.declared.calls import ScriptLine
from board_mcp.workspace.checks.declared.following import lines_behind, reader_of
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.memory import flaky_tests
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.known_failures import known_failures
from board_mcp.workspace.gate.conditions.sharing_the_machine import first_port, locks_folder
from board_mcp.workspace.gate.plans import Plan
from board_mcp.workspace.gate.tickets import Conditions
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.inspection.outline import Outline
from board_mcp.workspace.workspace import Workspace

_MORE_AFTER_THE_TESTS = re.compile(r"(test|jest|mocha|rspec|phpunit|\bava|\btape?)\b[^&]*&&")
# These go through several projects, and stop at the first that fails.
_STOPS_AT_A_PROJECT = re.compile(
    r"\bbun\b.* (--filter|-F)\b|\b(turbo|nx|lerna|gradlew?)\b"
    r"|\byarn workspaces\b|\bmvnw? .*\bverify"
)
_GOES_ON = re.compile(r" (--no-bail|--continue|--fail-at-end|-fae)\b")


def conditions_for(workspace: Workspace, plan: Plan, own_tests: list[str] | None) -> Conditions:
    """With `own_tests`, a check that fails in other tests gets a second run."""
    home, root = workspace.machine.settings.home, workspace.checkout.root
    exclusive = plan.profile.copy()
    exclusive["commands"] = [command for command in plan.profile["commands"] if command.get("exclusive")]
    known = known_failures(workspace)
    with_known = [
        words for words in plan.steps if identity_of(words) in known and ends_with_its_tests(words, root)
    ]
    return {
        "clones": plan.clones,
        "port": first_port(home, root),
        "locks": locks_folder(home),
        "exclusive": list(map(identity_of, profiles.steps_for(exclusive, root))),
        "known": {identity_of(words): known[identity_of(words)] for words in with_known},
        "flaky": list(flaky_tests(workspace)),
        "ownTests": own_tests,
    }


def lines_of_check(words: Sequence[str], root: str) -> list[ScriptLine]:
    """A check's own line, and those of the scripts and recipes that it leads to."""
    return lines_behind([ScriptLine("", shlex.join(words))], reader_of(Project(root)))


def ends_with_its_tests(words: Sequence[str], root: str) -> bool:
    """If more follows them, a failing test keeps that from running, so it cannot be accepted."""
    lines = lines_of_check(words, root)
    if any(_MORE_AFTER_THE_TESTS.search(command.line) for command in lines):
        return False
    if any(
        _STOPS_AT_A_PROJECT.search(each.line) and not _GOES_ON.search(each.line)
        for each in lines
        if "test" in each.line or not each.file
    ):
        return False
    if any(command.file == "package.json" for command in lines):
        return b'"posttest"' not in read_bytes(root, "package.json")
    return len([command for command in lines if command.file]) <= 1


def tests_written_in(change: Change) -> list[str]:
    """The names of the tests that a change adds or edits."""
    names = []
    for name, (before, after) in change.files.items():
        language = language_of(name)
        if language is None or not re.search(language.test_file, name):
            continue
        texts = change.objects.read([before, after])
        old, new = (
            Outline(name, texts.get(entry, b"").decode("utf-8-sig", "replace"), language)
            for entry in (before, after)
        )
        unchanged = {test.text.strip() for test in old.tests}
        names += [test.name for test in new.tests if test.text.strip() not in unchanged]
    return names
