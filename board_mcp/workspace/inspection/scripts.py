"""The commands behind the gate's steps, before and after a change: package scripts, make and just targets, shell files.

A step is followed down to the programs that it runs. It is weakened when one of them is gone, when a failure no
longer counts, or when a program is told to look at less.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from board_mcp.board.gate.records import Finding
from board_mcp.workspace.inspection.edits import Edit, Place, hold, note
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.workspace import CONFIG_FILE

Reader = Callable[[str], str]  # a file's text by its path, empty if there is none

_PACKAGE_FILES = {
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
    "turbo": "package.json",
    "run-s": "package.json",
    "run-p": "package.json",
    "npm-run-all": "package.json",
    "composer": "composer.json",
}
_TASK_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_USUAL_SCRIPTS = ("validate", "lint", "typecheck", "type-check", "types", "check", "test", "build")
_LAUNCHERS = re.compile(
    r"(?:[@+-]|\w+=\S* +|(?:if|then|else|do|!|time|exec|env|cross-env|npx|bunx|c8|nyc|sh -c|bash -c|(?:ba)?sh"
    r"|(?:uv|poetry|pdm|hatch|pipenv|coverage) run"
    r"|php(?= +\S*bin/)|(?:bundle|pnpm|npm|yarn) exec|\S*python[\d.]* -m) +(?:--?[\w-]+ +)*)*"
)
_DOES_NO_CHECK = re.compile(
    r"echo|printf|true|:|exit|cd|rm|rimraf|mkdir|cp|mv|cat|set"
    r"|export|source|\.|fi|done|else|for|test|\[+|\}|\{|sleep|touch|"
)
_ESCAPE = re.compile(
    r"\|\| *(?:true|:|exit 0|echo)(?!.*exit [1-9])|(?:^|;) *(?:exit 0|true) *(?:$|;)"
    r"|set \+e|^-(?=\w)|--pass-?[wW]ith-?[nN]o-?[tT]ests"
    r"|--exit-zero|--no-?[cC]heck\b|--dry-run|--collect-only|--no-run\b|--list[tT]ests|-D(?:skipTests|maven\.test\.\w+)"
    r"|--updateSnapshot|--snapshot-update|--(?:issues|failure)-exit-code[= ]0|--fail-never",
    re.MULTILINE,
)
_NARROWING = re.compile(
    r"(?<!\S)(?:--(?:ignore[\w-]*|deselect|(?:extend-)?exclude[\w-]*"
    r"|skip|[fi]?grep|invert|filter|testPath\w+|testNamePattern"
    r"|test-(?:name|skip)-pattern|onlyChanged|changed|lf|last-failed|tag|allow|disable[\w-]*"
    r"|group|testsuite|example|only-failures)"
    r"|-(?:k|t|g|x(?= \w*[tT]est)|A|run|skip|short|pl|Dtest|Dgroups|m(?= ['\"]?not)))"
    r"(?:[= ]+[^\s-]\S*|(?!\S))"
)
_STRICTNESS = re.compile(
    r"--strict\b|--max-warnings[= ]0|-D ?warnings|-W ?error|--check\b|--workspaces?\b|--all(?:-targets)?(?!\S)|-race\b"
    r"|\./\.\.\.|--cov-fail-under[= ]\d+|set -\w*e"
)
_TEST_RUNNER = re.compile(r"pytest|jest|vitest|mocha|rspec|phpunit|ava|unittest|\w+ (--)?test")
_INTERPRETER = re.compile(r"(\S*/)?(python[\d.]*|node|tsx|ts-node|ruby|php)")
_SUCCEEDS = re.compile(r"[eE]xit\(0?\)|exit 0")
_MOST_FOLLOWED = 500


class ScriptCommand(NamedTuple):
    file: str  # where it is written
    line: str


def commands_of(lines: Sequence[ScriptCommand], read: Reader, folder: str = "") -> list[ScriptCommand]:
    """The lines, and every line that they lead to."""
    found = dict.fromkeys(lines)
    waiting = list(found)
    while waiting and len(found) < _MOST_FOLLOWED:
        for words in _simple_commands(waiting.pop(0).line):
            new = [command for command in _called_by(words, read, folder) if command not in found]
            found.update(dict.fromkeys(new))
            waiting += new
    return list(found)


def weakened_scripts(
    edits: Mapping[str, Edit], steps: Sequence[str], before: Reader, after: Reader
) -> Iterator[Finding]:
    own = [ScriptCommand("", step) for step in steps]
    configured = _configured(before), _configured(after)
    yield from _compare(
        edits, commands_of([*own, *configured[0]], before), commands_of([*own, *configured[1]], after)
    )
    commands = commands_of(own, after)
    named = {word for command in commands for word in command.line.split()}
    for name in _own_programs(commands) & edits.keys():
        yield from _rewritten_program(edits[name])
    for name in edits:
        folder, file = posixpath.split(name)
        if file != "package.json" or not edits[name].after:
            continue
        # The gate follows the project, so a script that is gone is no longer among its steps.
        gone = _scripts(edits[name].before).keys() - _scripts(edits[name].after).keys()
        wanted = [script for script in _USUAL_SCRIPTS if script in gone or (folder and script in named)]
        old = [ScriptCommand("", f"npm run {script}") for script in wanted]
        new = old if folder else [*old, *own]
        yield from _compare(edits, commands_of(old, before, folder), commands_of(new, after, folder))


def _own_programs(commands: Sequence[ScriptCommand]) -> set[str]:
    """Files that the gate hands to an interpreter, or runs itself."""
    files = set()
    for command in commands:
        for words in _simple_commands(command.line):
            file = words[1] if words[1:] and _INTERPRETER.fullmatch(words[0]) else words[0]
            if language_of(file):
                files.add(posixpath.normpath(file))
    return files


def _rewritten_program(edit: Edit) -> Iterator[Finding]:
    """What such a file does cannot be followed, only how much of it is left."""
    old, new = ({line.strip() for line in text.splitlines()} - {""} for text in (edit.before, edit.after))
    removed, added = "\n".join(sorted(old - new)), "\n".join(sorted(new - old))
    if len(old - new) * 2 > len(old) or (old and _SUCCEEDS.search(added)):
        text = f"{edit.name}, which the gate runs, was rewritten or now ends with success."
        yield hold("weakened_gate", text, Place(edit.name), removed, added)
    elif removed:
        yield note(
            "gate_edited", f"{edit.name}, which the gate runs, was edited.", Place(edit.name), removed, added
        )


def _compare(
    edits: Mapping[str, Edit], old: list[ScriptCommand], new: list[ScriptCommand]
) -> Iterator[Finding]:
    removed = [command for command in old if command.file and command not in new]
    added = [command for command in new if command.file and command not in old]
    file = next((command.file for command in [*removed, *added] if command.file in edits), None)
    if file is None or not any(command.file for command in old):
        return
    before, after = ("\n".join(command.line for command in commands) for commands in (removed, added))
    if harm := _harm(old, new):
        rule = "exclusion" if harm.startswith("leaves") else "weakened_gate"
        yield hold(rule, f"What the gate runs through {file} {harm}.", Place(file), before, after)
    elif removed:
        yield note(
            "gate_edited", f"What the gate runs through {file} was edited.", Place(file), before, after
        )


def _harm(old: list[ScriptCommand], new: list[ScriptCommand]) -> str:
    old_programs, new_programs = _programs(old), _programs(new)
    before, after = ("\n".join(command.line for command in commands) for commands in (old, new))
    if old_programs.keys() - new_programs.keys():
        return "no longer runs a program that it ran"
    if len(_ESCAPE.findall(after)) > len(_ESCAPE.findall(before)):
        return "can now pass when a check fails or does not run"
    if set(_STRICTNESS.findall(before)) - set(_STRICTNESS.findall(after)):
        return "is less strict than it was"
    for program, calls in old_programs.items():
        if any(all(_looks_at_less(program, call, now) for now in new_programs[program]) for call in calls):
            return "leaves out tests or files that it covered"
    return ""


def _looks_at_less(program: str, old: list[str], new: list[str]) -> bool:
    if set(_NARROWING.findall(" ".join(new))) - set(_NARROWING.findall(" ".join(old))):
        return True
    old_paths, new_paths = _paths(old), _paths(new)
    if not _TEST_RUNNER.fullmatch(program) or not new_paths:
        return False
    return (
        not old_paths
        or new_paths < old_paths
        or any("*" in path for path in old_paths) > any("*" in path for path in new_paths)
    )


def _paths(arguments: list[str]) -> set[str]:
    """Those that are no option's value."""
    takes_value = re.compile(r"-[crp]|--(config\w*|require|import|loader|project|reporter|cov\S*)")
    return {
        word
        for earlier, word in zip(["", *arguments], arguments)
        if re.match(r"(?![-$>\d])[^=]*[/.]", word) and not takes_value.fullmatch(earlier)
    }


def _programs(commands: list[ScriptCommand]) -> dict[str, list[list[str]]]:
    """The arguments of each call, by program. Those that only lead to other commands are left out."""
    programs: dict[str, list[list[str]]] = {}
    for command in commands:
        for first, *arguments in _simple_commands(command.line) if command.file else ():
            program = posixpath.basename(first)
            if program in ("go", "cargo", "dotnet", "deno", "node", "bun") and arguments[:1] != ["run"]:
                program = " ".join([program, *arguments[:1]])
            only_leads_on = program in _PACKAGE_FILES or program in _TASK_FILES or program.endswith(".sh")
            if not only_leads_on and not _DOES_NO_CHECK.fullmatch(program):
                programs.setdefault(program, []).append(arguments)
    return programs


def _simple_commands(line: str) -> Iterator[list[str]]:
    line = re.sub(r"""\b(echo|printf) +("[^"]*"|'[^']*')""", r"\1", line)
    for part in re.split(r"&&|\|\||[;|\n]| & ", re.sub(r"""["']|(^|\s)#.*""", "", line)):
        if words := _LAUNCHERS.sub("", part.strip(" \t()") + " ", count=1).split():
            yield words


def _called_by(words: list[str], read: Reader, folder: str) -> Iterator[ScriptCommand]:
    program, *arguments = words
    if program in _PACKAGE_FILES:
        file = posixpath.join(folder, _PACKAGE_FILES[program])
        scripts = _scripts(read(file))
        for word in arguments:
            wanted = re.compile(f"(pre|post)?{re.escape(word)}".replace(r"\*", ".*"))
            yield from (ScriptCommand(file, line) for name, line in scripts.items() if wanted.fullmatch(name))
        if (
            arguments
            and program in ("pnpm", "yarn")
            and re.fullmatch(r"tsc|eslint|jest|vitest|mocha", arguments[0])
        ):
            yield ScriptCommand(file, " ".join(arguments))
    elif program in _TASK_FILES:
        for file in _TASK_FILES[program]:
            for target in [word for word in arguments if not word.startswith("-")] or [r"\w"]:
                yield from (ScriptCommand(file, line) for line in _recipe(read(file), target, program))
    else:
        file = posixpath.normpath(posixpath.join(folder, program))
        text = read(file) if "/" in program or program.endswith(".sh") else ""
        if file.endswith(".sh") or re.match(r"#!.*sh\b", text):
            lines = map(str.strip, text.replace("\\\n", " ").splitlines())
            yield from (ScriptCommand(file, line) for line in lines if line and not line.startswith("#"))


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


def _scripts(text: str) -> dict[str, str]:
    scripts = json_object(text).get("scripts")
    if not isinstance(scripts, dict):
        return {}
    return {name: _as_line(line) for name, line in scripts.items() if "no test specified" not in str(line)}


def _as_line(script: object) -> str:
    return " && ".join(map(str, script)) if isinstance(script, list) else str(script)


def setting_in(config_text: str, key: str) -> Any:
    return next(
        (value for name, value in json_object(config_text).items() if name.strip().lower() == key), None
    )


def _configured(read: Reader) -> list[ScriptCommand]:
    entry = setting_in(read(CONFIG_FILE), "validate") or []
    lines = []
    for step in entry if isinstance(entry, list) else [entry]:
        fields = (
            {key.lower(): value for key, value in step.items()} if isinstance(step, dict) else {"shell": step}
        )
        arguments = fields.get("args") if isinstance(fields.get("args"), list) else []
        words = [fields.get("shell") or fields.get("executable"), *(arguments or ())]
        if fields.get("paths"):  # it narrows the step as an option would
            words.append("--filter=" + re.sub(r"\W+", ",", str(fields["paths"])))
        lines.append(ScriptCommand(CONFIG_FILE, " ".join(map(str, words))))
    return lines
