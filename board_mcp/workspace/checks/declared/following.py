"""Follows a command down to the programs that it runs: through package scripts, task runners and shell files."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from board_mcp.workspace.checks.declared import python_tasks
from board_mcp.workspace.checks.declared.calls import ProgramCall, ScriptLine, calls_in, joined
from board_mcp.workspace.checks.declared.python_tasks import Reader
from board_mcp.workspace.checks.project import Project

_PACKAGE_FILES = {
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
    "turbo": "package.json",
    "concurrently": "package.json",
    "run-s": "package.json",
    "run-p": "package.json",
    "npm-run-all": "package.json",
    "composer": "composer.json",
}


TASK_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}


_PYTHON_RUNNERS = {
    "tox": python_tasks.tox_lines,
    "nox": python_tasks.nox_lines,
    "pre-commit": python_tasks.pre_commit_lines,
    "prek": python_tasks.pre_commit_lines,
}
_NAMES_A_TASK = re.compile(r"\b(?:(?:pdm|hatch) run|poe|task) +(?:[+-]\S+ +)*([\w:.-]+)")
_NAMES_A_FOLDER = re.compile(r" (?:--prefix|--cwd|--dir|--directory|-C|--workspace|-w)[= ]([\w./-]+)")


_MOST_FOLLOWED = 500


def lines_behind(lines: Sequence[ScriptLine], read: Reader) -> list[ScriptLine]:
    """The lines, and every line that they lead to."""
    found = dict.fromkeys(lines)
    waiting = list(found)
    while waiting and len(found) < len(lines) + _MOST_FOLLOWED:
        for call in calls_in(waiting.pop(0)):
            new = [line for line in _called_by(call, read) if line not in found]
            found.update(dict.fromkeys(new))
            waiting += new
    return list(found)


def calls_behind(lines: Sequence[ScriptLine], read: Reader) -> list[ProgramCall]:
    return [call for line in lines_behind(lines, read) for call in calls_in(line)]


def only_leads_on(call: ProgramCall) -> bool:
    """Whether it checks nothing itself."""
    if call.words[:2] == ["bun", "test"]:
        return False
    return call.program in (*_PACKAGE_FILES, *TASK_FILES, *_PYTHON_RUNNERS, "poe") or call.program.endswith(
        ".sh"
    )


def _called_by(call: ProgramCall, read: Reader) -> Iterator[ScriptLine]:
    program, arguments, folder = call.program, call.words[1:], call.folder
    named = _NAMES_A_FOLDER.search(" ".join(call.words))
    if named and program in (*_PACKAGE_FILES, *TASK_FILES) and named[1] != "run":
        folder = joined(folder, named[1])

    def read_here(name: str) -> str:
        return read(posixpath.join(folder, name))

    found: Iterable[tuple[str, str]]
    if program in _PACKAGE_FILES:
        found = _script_lines(program, arguments, read_here)
    elif program in TASK_FILES:
        targets = [word for word in arguments if not word.startswith("-")] or [r"\w"]
        texts = {file: read_here(file) for file in TASK_FILES[program]}
        found = [
            (file, line) for file in texts for name in targets for line in _recipe(texts[file], name, program)
        ]
    elif program in _PYTHON_RUNNERS:
        found = _PYTHON_RUNNERS[program](arguments, read_here)
    elif task := _NAMES_A_TASK.search(call.text):
        found = python_tasks.task_lines(task[1], read_here)
    else:
        found = _shell_lines(call.words[0], read_here)
    return (ScriptLine(joined(folder, file), line, folder) for file, line in found)


def _script_lines(program: str, arguments: list[str], read: Reader) -> Iterator[tuple[str, str]]:
    file = _PACKAGE_FILES[program]
    scripts = package_scripts(read(file))
    if program == "bun" and arguments[:1] == ["test"]:  # its own runner, whatever the scripts say
        return
    for word in arguments:
        wanted = re.compile(f"(pre|post)?{re.escape(re.sub('^p?npm:', '', word))}".replace(r"\*", ".*"))
        if prefix := re.fullmatch(r"/\^([\w:-]+)(\.[*+])?/", word):  # pnpm takes a regular expression
            wanted = re.compile(f"{prefix[1]}.*")
        yield from ((file, line) for name, line in scripts.items() if wanted.fullmatch(name))
    is_a_program = arguments and re.fullmatch(r"tsc|eslint|jest|vitest|mocha|biome|prettier", arguments[0])
    if is_a_program and program in ("pnpm", "yarn", "bun") and arguments[0] not in scripts:
        yield file, " ".join(arguments)


def _shell_lines(file: str, read: Reader) -> Iterator[tuple[str, str]]:
    text = read(posixpath.normpath(file)) if "/" in file or file.endswith(".sh") else ""
    if file.endswith(".sh") or re.match(r"#!.*sh\b", text):
        variables = dict(re.findall(r"""(?m)^(?:export )?(\w+)=["']?([\w ./-]*)["']?$""", text))
        filled = re.sub(
            r"\$\{?(\w+)\}?", lambda use: variables.get(use[1], use[0]), text.replace("\\\n", " ")
        )
        lines = map(str.strip, filled.splitlines())
        yield from ((file, line) for line in lines if line and not line.startswith("#"))


def _recipe(text: str, target: str, program: str) -> list[str]:
    """A target's lines with their variables filled in, and a call of what it depends on."""
    text = text.replace("\\\n", " ")
    name = r"\w[\w-]*" if target == r"\w" else re.escape(target)
    rule = re.search(rf"(?m)^@?{name}(?: [^:=\n]*)?:(?!=)([^#\n]*).*((?:\n(?:[ \t#].*)?(?=\n|\Z))*)", text)
    if rule is None:
        return []
    variables = {"MAKE": "make", **dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", text))}
    filled = re.sub(
        r"(?:\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])", lambda use: variables.get(use[1], use[0]), rule[2]
    )
    lines = [line for line in map(str.strip, filled.splitlines()) if line and not line.startswith("#")]
    return [*(f"{program} {needed}" for needed in rule[1].split()), *lines]


def json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(text), dict):
            return content
    return {}


def package_scripts(text: str) -> dict[str, str]:
    scripts = json_object(text).get("scripts")
    if not isinstance(scripts, dict):
        return {}
    return {name: _as_line(line) for name, line in scripts.items() if "no test specified" not in str(line)}


def _as_line(script: object) -> str:
    return " && ".join(map(str, script)) if isinstance(script, list) else str(script)


def reader_of(project: Project) -> Reader:
    def read(name: str) -> str:
        if name.startswith(("/", "../")) or not project.has(name):
            return ""
        return project.read(name).decode("utf-8-sig", "replace").replace("\r\n", "\n")

    return cache(read)
