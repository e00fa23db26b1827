"""The lines that a project's CI runs for a push or a pull request, read from its YAML by indentation."""

from __future__ import annotations

import re
from collections.abc import Iterator

from board_mcp.workspace.checks.declared.calls import ScriptLine, joined
from board_mcp.workspace.checks.declared.following import reader_of
from board_mcp.workspace.checks.project import Project

_WORKFLOW_FOLDERS = (
    ".github/workflows",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".woodpecker",
    ".buildkite",
)
_FILES = (
    *(
        ".gitlab-ci.yml",
        ".circleci/config.yml",
        ".travis.yml",
        "azure-pipelines.yml",
        "bitbucket-pipelines.yml",
    ),
    *(".woodpecker.yml", ".drone.yml"),
)
_KEY = re.compile(r"( *(?:- +)?)(run|script|commands?|bash|uses): *(.*)")
_FOR_CHANGES = re.compile(r"\b(pull_request|merge_group|workflow_call)\b|\bpush\b(?!:\s*\n\s+tags:)")
_FOR_ANOTHER_JOB = re.compile(
    r"release|publish|deploy|docs?\b|bench|codspeed|fuzz|downstream|third.party|codeql"
)
_WORKING_FOLDER = re.compile(r"""(?m)^ *(?:- +)?working[-_]directory: *["']?([^\s"']+)""")
_MOST_VALUES = 30
# What an action runs
_ACTIONS = {
    "golangci/golangci-lint-action": "golangci-lint run",
    "dominikh/staticcheck-action": "staticcheck ./...",
    "astral-sh/ruff-action": "ruff check",
    "chartboost/ruff-action": "ruff check",
    "psf/black": "black --check .",
    "jakebailey/pyright-action": "pyright",
    "pre-commit/action": "pre-commit run",
    "j178/prek-action": "pre-commit run",
    "actions-rs/clippy-check": "cargo clippy",
}


def ci_lines(project: Project) -> list[ScriptLine]:
    read, lines = reader_of(project), list[ScriptLine]()
    workflows = [f"{folder}/{name}" for folder in _WORKFLOW_FOLDERS for name in project.names_in(folder)]
    for file in (*workflows, *_FILES):
        text = re.sub(r"(?m)^\s*#.*", "", read(file)) if file.endswith((".yml", ".yaml")) else ""
        triggers = text.partition("\njobs:")[0]
        if "/workflows/" in file and not _FOR_CHANGES.search(triggers):
            continue
        if not _FOR_ANOTHER_JOB.search(file) or re.search(r"test|lint|\bci\b", file):
            lines += _lines_in(file, text.split("\n"))
    if re.search(r"(?m)^ci:", read(".pre-commit-config.yaml")):  # pre-commit.ci needs no workflow
        lines.append(ScriptLine(".pre-commit-config.yaml", "pre-commit run"))
    return lines


def _lines_in(file: str, rows: list[str]) -> Iterator[ScriptLine]:
    for number, row in enumerate(rows):
        key = _KEY.fullmatch(row.rstrip())
        if key is None:
            continue
        step = "\n".join(_around(rows, number, len(key[1])))
        if re.search(r"continue-on-error: *true", step) or "actions/github-script" in step:
            continue
        folder = _WORKING_FOLDER.search(step) or _WORKING_FOLDER.search(_defaults(rows, number))
        if key[2] == "uses":
            lines = [_ACTIONS.get(key[3].strip("\"'").partition("@")[0], "")]
        else:
            lines = _value(key[3], _below(rows, number, len(key[1])))
        here = joined("", folder[1]) if folder else ""
        for line in (filled for given in filter(None, lines) for filled in _for_each_value(given, rows)):
            line = re.sub(r"\$\{\{.*?\}\}", "$UNKNOWN", line)
            if moved := re.fullmatch(r"cd +(\S+)", line):
                here = joined(here, moved[1])
            else:
                yield ScriptLine(file, line, here)


def _for_each_value(line: str, rows: list[str]) -> list[str]:
    """Of a job's matrix, where that names a task or a command."""
    used = re.search(r"\$\{\{ *matrix\.((?!python|node|os|go)[\w-]+) *\}\}", line)
    if used is None:
        return [line]
    given = re.findall(rf"(?m)^[ -]*{used[1]}: *(\S.*)|[{{,] *{used[1]}: *([^,}}]+)", "\n".join(rows))
    listed = [value for pair in given for value in "".join(pair).strip("[] ").split(",")]
    values = dict.fromkeys(_unquoted(value.strip()) for value in listed)
    return [line.replace(used[0], value) for value in list(values)[:_MOST_VALUES]] or [line]


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _below(rows: list[str], number: int, indent: int) -> list[str]:
    """The rows of a key's value. A list may stand at the key's own depth."""
    below = []
    for row in filter(str.strip, rows[number + 1 : number + 300]):
        if _indent(row) < indent or (_indent(row) == indent and not row.lstrip().startswith("- ")):
            break
        below.append(row.strip())
    return below


def _around(rows: list[str], number: int, indent: int) -> list[str]:
    """The step in which a key stands."""
    start = number
    while start and (not rows[start].strip() or _indent(rows[start]) >= indent):
        start -= 1
    return [rows[start], *_below(rows, start, indent - 1)]


def _defaults(rows: list[str], number: int) -> str:
    """Of the job in which a row stands, and then of the workflow."""
    job = next((place for place in range(number, 0, -1) if re.match(r" {2}[\w-]+:", rows[place])), 0)
    texts = ["\n".join(rows[job:number]).partition("steps:")[0], "\n".join(rows).partition("\njobs:")[0]]
    return "\n".join(texts)


def _value(first: str, below: list[str]) -> list[str]:
    if first.startswith("|"):
        return "\n".join(below).replace("\\\n", " ").split("\n")
    if first.startswith(">"):
        return [" ".join(below)]
    if first:
        return [_unquoted(" ".join([first, *below]))]
    is_a_list = below and below[0].startswith("- ")
    return [_unquoted(row.removeprefix("- ")) for row in below] if is_a_list else []


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text
