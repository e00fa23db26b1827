"""The commands behind the gate's steps, before and after a change: package scripts, task runners, shell files.

A step is followed down to the programs that it runs. It is weakened when one of them is gone, when a failure no
longer counts, or when a program is told to look at less.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from board_mcp.board.gate.records import Finding
from board_mcp.workspace.checks.declared.calls import ProgramCall, ScriptLine, calls_in, joined
from board_mcp.workspace.checks.declared.checkers import checker_of
from board_mcp.workspace.checks.declared.following import (
    json_object,
    lines_behind,
    only_leads_on,
    package_scripts,
)
from board_mcp.workspace.checks.declared.python_tasks import Reader
from board_mcp.workspace.inspection.edits import Edit, Place, hold, note
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.workspace import CONFIG_FILE

_USUAL_SCRIPTS = ("validate", "lint", "typecheck", "type-check", "types", "check", "test", "build")
_DOES_NO_CHECK = re.compile(
    r"echo|printf|true|:|exit|cd|rm|rimraf|mkdir|cp|mv|cat|set"
    r"|export|source|\.|fi|done|else|for|test|\[+|\}|\{|sleep|touch|"
)
_ESCAPE = re.compile(
    r"\|\| *(?:true|:|exit 0|echo)(?!.*exit [1-9])|(?:^|;) *(?:exit 0|true) *(?:$|;)"
    r"|set \+e|^- ?(?=\w)|--pass-?[wW]ith-?[nN]o-?[tT]ests"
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
_BUILDERS = re.compile(
    r"tsup|tsdown|tshy|zshy|rollup|rolldown|webpack|esbuild|vite|unbuild|obuild|babel|swc|parcel|microbundle"
)
_DOES_MUCH_ELSE = re.compile(r"(pre-commit-config\.yaml|tox\.ini|\.toml|noxfile\.py)$")
_INTERPRETER = re.compile(r"(\S*/)?(python[\d.]*|node|tsx|ts-node|ruby|php)")
_SUCCEEDS = re.compile(r"[eE]xit\(0?\)|exit 0")


def weakened_scripts(
    edits: Mapping[str, Edit], steps: Sequence[str], before: Reader, after: Reader
) -> Iterator[Finding]:
    own = [ScriptLine("", step) for step in steps]
    configured = _configured(before), _configured(after)
    yield from _compare(
        edits, lines_behind([*own, *configured[0]], before), lines_behind([*own, *configured[1]], after)
    )
    commands = lines_behind(own, after)
    named = {word for command in commands for word in command.line.split()}
    for name in _own_programs(commands) & edits.keys():
        yield from _rewritten_program(edits[name])
    for name in edits:
        folder, file = posixpath.split(name)
        if file != "package.json" or not edits[name].after or re.match("(examples?|docs?)/", name):
            continue
        # The gate follows the project, so a script that is gone is no longer among its steps.
        gone = package_scripts(edits[name].before).keys() - package_scripts(edits[name].after).keys()
        wanted = [script for script in _USUAL_SCRIPTS if script in gone or (folder and script in named)]
        old = [ScriptLine("", f"npm run {script}", folder) for script in wanted]
        new = old if folder else [*old, *own]
        yield from _compare(edits, lines_behind(old, before), lines_behind(new, after))


def _own_programs(commands: Sequence[ScriptLine]) -> set[str]:
    """Files that the gate hands to an interpreter, or runs itself."""
    files = set()
    for command in commands:
        for _, folder, _, words in calls_in(command):
            file = words[1] if words[1:] and _INTERPRETER.fullmatch(words[0]) else words[0]
            if language_of(file):
                files.add(joined(folder, file))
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


def _compare(edits: Mapping[str, Edit], old: list[ScriptLine], new: list[ScriptLine]) -> Iterator[Finding]:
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


def _harm(old: list[ScriptLine], new: list[ScriptLine]) -> str:
    old_programs, new_programs = _programs(old), _programs(new)
    before, after = ("\n".join(command.line for command in commands) for commands in (old, new))
    lost, gained = old_programs.keys() - new_programs.keys(), new_programs.keys() - old_programs.keys()
    taken_over = {_job_of(program, new_programs) for program in gained} - {""}
    if any(_job_of(program, old_programs) not in taken_over for program in lost):
        return "no longer runs a program that it ran"
    if len(_ESCAPE.findall(after)) > len(_ESCAPE.findall(before)):
        return "can now pass when a check fails or does not run"
    if not lost and set(_STRICTNESS.findall(before)) - set(_STRICTNESS.findall(after)):
        return "is less strict than it was"
    if lost and set(_NARROWING.findall(after)) - set(_NARROWING.findall(before)):
        return "leaves out tests or files that it covered"
    for program, calls in old_programs.items():
        if program not in lost and any(
            all(_looks_at_less(program, call, now) for now in new_programs[program]) for call in calls
        ):
            return "leaves out tests or files that it covered"
    return ""


def _job_of(program: str, calls: dict[str, list[list[str]]]) -> str:
    """One program may take the place of another with the same job. Empty for one that is not known."""
    if _BUILDERS.fullmatch(program):
        return "build"
    checker = checker_of(ProgramCall("", "", "", [program.split()[0], *calls[program][0]]))
    if checker is None:
        return ""
    return "lint" if checker.job == "format" else checker.job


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


def _programs(commands: list[ScriptLine]) -> dict[str, list[list[str]]]:
    """The arguments of each call, by program. Those that only lead to other commands are left out."""
    programs: dict[str, list[list[str]]] = {}
    for command in commands:
        for call in calls_in(command) if command.file else ():
            program, arguments = call.program, call.words[1:]
            if program in ("go", "cargo", "dotnet", "deno", "node", "bun") and arguments[:1] != ["run"]:
                program = " ".join([program, *arguments[:1]])
            # Hooks and tox's environments also build docs, sort requirements and the like.
            if _DOES_MUCH_ELSE.search(call.file) and checker_of(call) is None:
                continue
            if not only_leads_on(call) and not _DOES_NO_CHECK.fullmatch(program):
                programs.setdefault(program, []).append(arguments)
    return programs


def setting_in(config_text: str, key: str) -> Any:
    return next(
        (value for name, value in json_object(config_text).items() if name.strip().lower() == key), None
    )


def _configured(read: Reader) -> list[ScriptLine]:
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
        lines.append(ScriptLine(CONFIG_FILE, " ".join(map(str, words))))
    return lines
