"""What a project's CI checks, and its gate does not."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.workspace.checks.declared.calls import ProgramCall, ScriptLine, calls_in
from board_mcp.workspace.checks.declared.checkers import checker_of
from board_mcp.workspace.checks.declared.ci import ci_lines
from board_mcp.workspace.checks.declared.following import calls_behind, only_leads_on, reader_of
from board_mcp.workspace.checks.declared.linters import command_for, coverage_of, is_covered
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.project import Project, words_of

MOST_NAMED = 12
_SOUNDS_LIKE_A_CHECK = re.compile(
    r"(?<![a-z])(tests?|lint|check|typecheck|types?|typing|format|fmt|spec|e2e)(?![a-z])"
)
_TASK_RUNNERS = ("task", "rake", "mage", "nx", "hatch", "pdm", "invoke", "deno")


class Gap(NamedTuple):
    command: Json  # that would close it
    file: str  # of CI
    job: str


def gaps_in(project: Project, commands: Sequence[Json]) -> list[Gap]:
    read = reader_of(project)
    coverage = coverage_of(commands, read)
    own_calls = calls_behind([ScriptLine("", shlex.join(words_of(command))) for command in commands], read)
    present = {(call.folder, identity_of(call.words)) for call in own_calls}
    gaps: dict[object, Gap] = {}
    for line in ci_lines(project):
        for call in calls_in(line):
            if (call.folder, identity_of(call.words)) in present:
                continue
            behind = calls_behind([ScriptLine(call.file, call.text, call.folder)], read)
            known = [(leaf, checker) for leaf in behind if (checker := checker_of(leaf))]
            for leaf, checker in known:
                if is_covered(leaf, coverage):
                    continue
                command = _as_written(call if checker.language == "node" or "$" in leaf.text else leaf)
                if checker.language == "node" and "pre-commit" in leaf.file:  # which installs it for itself
                    command = {
                        "executable": "pre-commit",
                        "args": ["run", "--all-files"],
                        "folder": leaf.folder,
                    }
                elif checker.command and (
                    checker.language != "node" or not leaf.file.endswith("package.json")
                ):
                    command = command_for(project, leaf, checker)
                gaps.setdefault((checker, leaf.folder), Gap(command, line.file, checker.job))
            if not known and _is_an_unknown_check(call):
                gaps.setdefault(tuple(call.words), Gap(_as_written(call), line.file, "other"))
    distinct = {tuple(words_of(gap.command)): gap for gap in gaps.values()}
    return sorted(distinct.values(), key=lambda gap: gap.job == "other")[:MOST_NAMED]


def _is_an_unknown_check(call: ProgramCall) -> bool:
    runs_a_script = (
        only_leads_on(call) or call.program in _TASK_RUNNERS or call.words[0].startswith(("./", "scripts/"))
    )
    names = " ".join(word for word in call.words if not word.startswith("-"))
    installs = re.search(r"\b(install|add|ci|dlx|audit)\b|\$", names)
    return runs_a_script and not installs and bool(_SOUNDS_LIKE_A_CHECK.search(names))


def _as_written(call: ProgramCall) -> Json:
    """Without CI's variables and redirections."""
    words = recorded_words(re.sub(r"( -\S+)? \S*\$\S*| \d?>.*", "", call.text))
    while words[1:] and re.match(r"\w+=|[@+-]$", words[0]):
        del words[0]
    program, *arguments = words or call.words
    return {"executable": program.lstrip("@"), "args": arguments, "folder": call.folder}
