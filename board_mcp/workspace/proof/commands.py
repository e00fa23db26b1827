"""Finds the test runners behind a check, and words each so that it runs the card's files and reports every test."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from board_mcp.toolkit.system.installation import read_resource
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.declared.calls import ProgramCall, ScriptLine
from board_mcp.workspace.checks.declared.following import calls_behind, reader_of
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.checks.python import python_for
from board_mcp.workspace.inspection.languages import GO, JAVASCRIPT, PYTHON, Language, language_of
from board_mcp.workspace.proof import python_recorder, reports
from board_mcp.workspace.proof.copy import Copy
from board_mcp.workspace.proof.reports import TestOutcome

# Each runner, by how its command begins
_RUNNERS = {
    "pytest": r"py\.?test\b(?!-)",
    "unittest": r"unittest\b|(python[\d.]* )?\S*manage\.py test\b",
    "jest": r"jest\b(?!-)|react-scripts test\b|node .*\bjest(\.js)?\b",
    "vitest": r"vitest\b(?! (bench|typecheck))",
    "mocha": r"_?mocha\b(?!-)",
    "node": r"(node|tsx) (.* )?--test(?!\S)",
    "tape": r"tape\b",
    "ava": r"ava\b",
    "go": r"go test\b|gotestsum\b",
}
_LANGUAGES = {"pytest": PYTHON, "unittest": PYTHON, "go": GO}
_OTHER_RUNNERS = re.compile(
    r"(playwright|bun|deno|ng|hatch) test|cypress|karma|tap\b|tsd|wtr|uvu|jasmine|nose|trial|behave|ginkgo|borp"
    r"|(python[\d.]*|node|tsx) .*test"
)
_BUILDS = re.compile(r"(tsc|tsup|tshy|babel|swc|esbuild|rollup|unbuild|vite build)\b(?!.*--noEmit)")
_RUNS_MEMBERS = re.compile(r"\b(turbo|nx|lerna|workspaces?|recursive|filter)\b| -(r|ws?|F)\b")
_COVERAGE = re.compile(r"(?<!\S)(?:c8|nyc)(?: +--?[\w=.,/-]+)* +(?=[a-z_])")
_ASKS_A_MANAGER = re.compile(r"\b(?:uv|poetry|pdm|pipenv|hatch) run\b")
_GO_OPTIONS_KEPT = re.compile(r"(?<!\S)--?(?:(?:tags|skip|mod)[= ]\S+|short(?!\S))")


class Suite(NamedTuple):
    """One call of a test runner."""

    runner: str
    call: ProgramCall
    builds: list[ProgramCall]  # what the check compiles before it

    @property
    def language(self) -> Language:
        return _LANGUAGES.get(self.runner, JAVASCRIPT)

    def may_run(self, name: str) -> bool:
        return language_of(name) is self.language and name.startswith(os.path.join(self.call.folder, ""))


class Suites(NamedTuple):
    known: list[Suite]
    has_others: bool  # whether the check may also run tests in some other way


class TrialCommand(NamedTuple):
    line: str  # for a shell in the suite's folder
    read: Callable[[str], Iterable[TestOutcome]]
    report: Path | None = None  # read in place of the output


def suites_behind(words: Sequence[str], root: str, changed: Iterable[str]) -> Suites:
    read = reader_of(Project(root))
    calls = calls_behind([ScriptLine("", shlex.join(words))], read)
    if any(
        _RUNS_MEMBERS.search(call.text) for call in calls if call.program not in ("go", "cargo", "pytest")
    ):
        members = {_package_of(name, read) for name in changed} - {""}
        calls += calls_behind([ScriptLine("", "npm run test", folder) for folder in sorted(members)], read)
    suites, has_others = [], False
    for call in {call[:3]: call for call in calls}.values():
        line = " ".join([call.program, *call.words[1:]])
        runner = next((name for name, start in _RUNNERS.items() if re.match(start, line)), None)
        if runner:
            builds = [
                other
                for other in calls
                if other.folder == call.folder and _BUILDS.match(" ".join(other.words))
            ]
            suites.append(Suite(runner, call, builds if runner in ("node", "mocha", "tape", "ava") else []))
        has_others |= not runner and bool(_OTHER_RUNNERS.match(line))
    return Suites(suites, has_others)


def _package_of(name: str, read: Callable[[str], str]) -> str:
    folder = os.path.dirname(name)
    while folder and not read(f"{folder}/package.json"):
        folder = os.path.dirname(folder)
    return folder


def command_for(suite: Suite, copy: Copy, files: Sequence[str]) -> TrialCommand:
    """With no files, it runs all the suite's tests. Tests that would get in the way are taken out of the copy."""
    report = Path(copy.scratch, python_recorder.REPORT)
    if suite.language is PYTHON:
        return TrialCommand(_python(suite, copy, files), reports.of_recorder, report)
    if suite.language is GO:
        return TrialCommand(_go(suite, copy, files), reports.of_go)
    if files:
        _take_out_others(suite, copy, files)
    # A build of the old source may complain of types, and still write its files.
    builds = "".join(f"{build.text}; " for build in suite.builds)
    line, to_report = builds + _COVERAGE.sub("", suite.call.text), shlex.quote(f"--outputFile={report}")
    if suite.runner == "jest":
        options = "--json --coverage=false --watchAll=false --bail=0 --passWithNoTests"
        line = re.sub(
            r" --(coverage|collectCoverage|bail|json|outputFile|passWithNoTests|watchAll)(=\S*)?(?!\S)",
            "",
            line,
        )
        return TrialCommand(f"{line} {options} {to_report}", reports.of_jest, report)
    if suite.runner == "vitest":
        line = re.sub(
            r" --(coverage|reporter|outputFile|bail|passWithNoTests)\S*( (?=[\d]|dot|verbose|default)\S+)?",
            "",
            line,
        )
        options = "--reporter=json --coverage.enabled=false --bail=0 --passWithNoTests"
        return TrialCommand(f"{line} {options} {to_report}", reports.of_jest, report)
    if suite.runner == "node":
        line = re.sub(r" --(test-reporter\S*?[= ]\S+|experimental-test-coverage)", "", line)
        return TrialCommand(re.sub(r" --test(?!\S)", " --test --test-reporter=tap", line), reports.of_tap)
    if suite.runner == "mocha":
        line = re.sub(r" (?:(?:--reporter|-R)[= ]\S+|--bail|-b)(?!\S)", "", line)
        return TrialCommand(f"{line} --reporter tap --no-bail", reports.of_tap)
    if suite.runner == "ava":
        return TrialCommand(f"{line} --tap --no-fail-fast", reports.of_tap)
    return TrialCommand(line, reports.of_tape)


def _take_out_others(suite: Suite, copy: Copy, files: Sequence[str]) -> None:
    """Runners add a file that is named to those of their settings, and would run it even if the gate does not."""
    for name in copy.names:
        if name in files or not suite.may_run(name) or not re.search(JAVASCRIPT.test_file, name):
            continue
        text = read_bytes(copy.root, name)
        has_tests = re.search(rb"(?m)^\s*(describe|suite|it|test)(\.\w+)*[(`]", text)
        if has_tests and not re.search(rb"(?m)^(export |(module\.)?exports\b)", text):
            # These runners load all files into one process, where an empty one costs nothing.
            may_be_named = suite.runner in ("mocha", "tape") or os.path.basename(name) in suite.call.text
            copy.replace(name, b"" if may_be_named else None)


def _python(suite: Suite, copy: Copy, files: Sequence[str]) -> str:
    Path(copy.scratch, f"{python_recorder.MODULE}.py").write_bytes(
        read_resource("workspace/proof/python_recorder.py")
    )
    Path(copy.scratch, python_recorder.FILES).write_text(
        json.dumps([f"{copy.root}/{name}" for name in files])
    )
    call = suite.call
    program = next(word for word in call.words if re.search(r"py\.?test$|unittest$|manage\.py$", word))
    found = re.search(rf"(?<!\S){re.escape(program)}(?!\S)", call.text)
    launcher, arguments = (call.text[: found.start()], call.text[found.end() :]) if found else ("", "")
    arguments = re.sub(r" (\S*\$UNKNOWN\S*|-f|--failfast|--parallel(=\S+| \d+| auto)?)(?!\S)", "", arguments)
    variables = "".join(re.findall(r"""(?<!\S)\w+=(?:"[^"]*"|'[^']*'|\S*) """, launcher))
    python = _interpreter(call, launcher, copy)
    if suite.runner == "pytest":
        start = (
            f"{python} -m pytest" if launcher.strip() != variables.strip() or _is_a_task(call) else program
        )
        return f"{variables}{start} -p {python_recorder.MODULE}{arguments}"
    module = "-m " if program == "unittest" else ""
    return f"{variables}{python} -m {python_recorder.MODULE} {module}{program}{arguments}"


def _is_a_task(call: ProgramCall) -> bool:
    return call.file.endswith(("tox.ini", ".toml", "noxfile.py"))


def _interpreter(call: ProgramCall, launcher: str, copy: Copy) -> str:
    """As a shell's word. A package manager is asked in the worktree: in the copy it would install."""
    folder = os.path.join(copy.worktree, call.folder)
    if manager := _ASKS_A_MANAGER.search(launcher):
        run = "uv run --no-sync" if manager[0] == "uv run" else manager[0]
        question = f"{run} python -c 'import sys; print(sys.executable)'"
        return f'"$(cd {shlex.quote(folder)} && unset PYTHONPATH UV_NO_SYNC && {question})"'
    if _is_a_task(call):
        return shlex.quote([*copy.interpreters_of_task_runners(call.folder), python_for(folder)][0])
    named = re.search(
        r"""(?<!\S)('[^']*python[\d.]*'|[^\s=]*python[\d.]*)((?: -[WX] ?\S+)*)(?!\S)""", launcher
    )
    return named[0] if named else shlex.quote(python_for(folder))


def _go(suite: Suite, copy: Copy, files: Sequence[str]) -> str:
    """Go cannot name a file, so it is given the files' packages and the names of their tests."""
    call = suite.call
    patterns = [word for word in call.words[1:] if word.startswith(".")] or [
        "./..." if "$" in call.text else "."
    ]
    start = ["go test -json -vet=off -count=1", *_GO_OPTIONS_KEPT.findall(call.text)]
    if not files:
        return " ".join([*start, *patterns])
    folders = {
        os.path.normpath(os.path.relpath(os.path.dirname(name) or ".", call.folder or ".")) for name in files
    }
    packages = [f"./{folder}" for folder in sorted(folders) if any(_covers(one, folder) for one in patterns)]
    texts = [read_bytes(copy.root, name).decode("utf-8", "replace") for name in files]
    names = [name for text in texts for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", text)]
    if own := re.search(r"(?<!\S)-run[= ](\S+)", " ".join(call.words)):
        start.append(shlex.quote(f"-run={own[1]}"))
    elif names and not any(re.search(r"(?m)^func \(.*\) Test", text) for text in texts):
        start.append(shlex.quote(f"-run=^({'|'.join(names)})$"))
    return " ".join([*start, *map(shlex.quote, packages)]) if packages else "true"


def _covers(pattern: str, folder: str) -> bool:
    above = os.path.normpath(pattern.removesuffix("..."))
    if not pattern.endswith("..."):
        return folder == above
    return above == "." or f"{folder}/".startswith(f"{above}/")
