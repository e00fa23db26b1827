"""The linters, formatters and type checkers that a project runs in CI, pre-commit, tox or nox.

Those files are evidence only. The gate's command is our own, with the paths and plain options that they give.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.checks import node
from board_mcp.workspace.checks.declared.calls import ProgramCall, ScriptLine
from board_mcp.workspace.checks.declared.checkers import CheckingProgram, checker_of, line_of, rewrites_files
from board_mcp.workspace.checks.declared.ci import ci_lines
from board_mcp.workspace.checks.declared.following import calls_behind, lines_behind, only_leads_on, reader_of
from board_mcp.workspace.checks.declared.python_tasks import Reader
from board_mcp.workspace.checks.project import Project, check, words_of

_LOCAL_RUNNERS = {
    "tox": ("tox.ini", "tox.toml", "pyproject.toml"),
    "nox": ("noxfile.py",),
    "pre-commit run": (".pre-commit-config.yaml",),
}
# They rewrite files, install, or only shape CI's own output.
_NOT_PASSED_ON = re.compile(
    r"--(fix\S*|unsafe-fixes|exit-non-zero\S*|show-fixes|diff|check(-only)?|write|output\S*|format|color|no-fix"
    r"|install-types|non-interactive|junit\S*|\S+-report|cache\S*|force-exclude|noEmit|watch|list-different"
    r"|python-?(version|platform|path|executable)?|platform|pretty|error-format|out-format|verbose)(=.*)?|-[wlv]|--"
)
_PLAIN_WORD = re.compile(r"[\w./=,:@+-]+")
_NAMES_ITS_FILES = re.compile(r"(?m)^(files|packages|modules) *=")
_NO_QUICK_CHECK = re.compile(r"build|compile|e2e|watch|browser|^prep")
_MOST_OF_ONE_PROGRAM = 3

Coverage = set[tuple[CheckingProgram, str]]  # each with its folder


def coverage_of(commands: Sequence[Json], read: Reader) -> Coverage:
    calls = calls_behind([ScriptLine("", shlex.join(words_of(command))) for command in commands], read)
    return {(checker, call.folder) for call in calls if (checker := checker_of(call))}


def is_covered(call: ProgramCall, coverage: Coverage) -> bool:
    """A call at the root may name a folder, and may reach into all."""
    checker = checker_of(call)
    return any(checker == known and folder in ("", call.folder or folder) for known, folder in coverage)


def further_checks(project: Project, present: Sequence[Json], folders: Sequence[str]) -> list[Json]:
    """Those that the `present` commands lack, for the root and for the projects in these folders."""
    read = reader_of(project)
    local = [
        [ScriptLine("", runner, folder)]
        for runner, files in _LOCAL_RUNNERS.items()
        for folder in ("", *folders)
        if any(read(os.path.join(folder, file)) for file in files)
    ]
    found: list[Json] = []
    for lines in filter(None, (ci_lines(project), *local)):
        calls = [call for call in calls_behind(lines, read) if call.folder in ("", *folders)]
        found += _scripts(project, calls, coverage_of([*present, *found], read), read)
        coverage = coverage_of([*present, *found], read)
        commands: dict[CheckingProgram, list[Json]] = {}
        for call in calls:
            checker = checker_of(call)
            if (
                checker
                and checker.command
                and not is_covered(call, coverage)
                and _suits(project, call, checker)
            ):
                alike, command = commands.setdefault(checker, []), command_for(project, call, checker)
                if command not in alike:
                    alike.append(command)
        found += [command for alike in commands.values() for command in alike[:_MOST_OF_ONE_PROGRAM]]
    return found


def _suits(project: Project, call: ProgramCall, checker: CheckingProgram) -> bool:
    if checker.language != "node":
        return True
    # pre-commit installs Node's programs for itself, and a bare tsc is a build.
    is_a_build = checker.job == "types" and "--noEmit" not in call.words
    return (
        not is_a_build
        and "pre-commit" not in call.file
        and project.has(os.path.join(call.folder, "package.json"))
    )


def _scripts(
    project: Project, calls: Sequence[ProgramCall], coverage: Coverage, read: Reader
) -> Iterator[Json]:
    """The package scripts among these calls that check something new."""
    for call in calls:
        command = _script_called_by(project, call, read)
        if command is None:
            continue
        behind = calls_behind([ScriptLine("", shlex.join(words_of(command)))], read)
        leaves = [
            leaf for leaf in behind if not only_leads_on(leaf) and leaf.program not in ("echo", "rimraf")
        ]
        if not all(_only_checks(leaf, coverage) for leaf in leaves):
            continue
        jobs = [
            checker.job for leaf in leaves if (checker := checker_of(leaf)) and not is_covered(leaf, coverage)
        ]
        if jobs:
            coverage |= coverage_of([command], read)
            yield as_optional({**command, "purpose": f"node {jobs[0]}"}, command["folder"])


def _script_called_by(project: Project, call: ProgramCall, read: Reader) -> Json | None:
    if call.program not in node.LOCK_FILES.values():
        return None
    folder = lines_behind([ScriptLine("", call.text, call.folder)], read)[:2][-1].folder
    package = project.inside(folder)
    scripts = node.scripts_of(node.package_in(package))
    name = next((word for word in call.words[1:] if word in scripts), None)
    if name is None or _NO_QUICK_CHECK.search(name):
        return None
    return {**check("", node.package_manager(package), "run", name), "folder": folder}


def _only_checks(call: ProgramCall, coverage: Coverage) -> bool:
    """Further tests count only where the gate has none: they tend to need a browser or a service."""
    checker = checker_of(call)
    if checker is None or rewrites_files(call):
        return False
    has_tests = any(known.job == "tests" and folder == call.folder for known, folder in coverage)
    return checker.job != "tests" or not has_tests


def command_for(project: Project, call: ProgramCall, checker: CheckingProgram) -> Json:
    here = project.inside(call.folder)
    start = re.match(checker.call, line_of(call))
    arguments = _passed_on(line_of(call)[start.end() if start else 0 :].split(), here)
    program, *own = checker.command.split()
    has_target = any(_is_a_path(word, here) or word in ("-p", "-m") for word in arguments)
    settings = "\n".join(
        map(reader_of(here), ("pyproject.toml", "setup.cfg", "tox.ini", "mypy.ini", ".mypy.ini", ".flake8"))
    )
    if checker.usual and not has_target and not (program == "mypy" and _NAMES_ITS_FILES.search(settings)):
        arguments.append("src" if program in ("mypy", "pylint") and here.names_in("src") else checker.usual)
    if (
        program == "flake8"
        and ("." in arguments or not has_target)
        and not re.search("extend.exclude", settings)
    ):
        arguments.append("--extend-exclude=.venv,venv,env")
    command = check(f"{checker.language} {checker.job}", program, *own, *arguments)
    if checker.language == "python":
        command["pythonTool"] = True
    return as_optional(command, call.folder)


def _passed_on(words: Sequence[str], project: Project) -> list[str]:
    kept: list[str] = []
    for earlier, word in zip(["", *words], words):
        is_a_value = (
            re.fullmatch(r"-[\w-]+", earlier) and not word.startswith("-") and not _is_a_path(word, project)
        )
        if re.match(r"\d?[<>]", word):
            break
        if is_a_value and kept[-1:] == [earlier]:
            if _PLAIN_WORD.fullmatch(word):
                kept.append(word)
            elif not re.fullmatch(r"--(strict|warn\S*|no-\S*|show\S*|ignore-missing-imports)", earlier):
                kept.pop()
        elif _is_passed_on(word) and (word.startswith("-") or _is_a_path(word, project)):
            kept.append(word)
    return kept


def _is_passed_on(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and not _NOT_PASSED_ON.fullmatch(word)


def _is_a_path(word: str, project: Project) -> bool:
    path = os.path.normpath(word.removesuffix("/..."))
    return not path.startswith(("/", "..")) and (
        path == "." or project.has(path) or bool(project.names_in(path))
    )


def as_optional(command: Json, folder: str = "") -> Json:
    """Such a check is left out where it is not installed, or fails on untouched code."""
    command = {name: value for name, value in command.items() if name != "folder"}
    if not folder:
        return {**command, "optional": True}
    purpose = f"{command['purpose']} in {folder}"
    return {**command, "optional": True, "purpose": purpose, "folder": folder, "paths": [folder]}
