"""The lines that tox, nox, pre-commit and the task tables of pyproject.toml would run."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

Reader = Callable[[str], str]  # a file's text by its path, empty if there is none
Lines = Iterator[tuple[str, str]]  # each with the name of its file

UNKNOWN_WORD = "$UNKNOWN"
_MOST_BRACES, _MOST_ENVIRONMENTS = 4, 200
_STRING = r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
_TOML_POSARGS = re.compile(r"""\{[^{}\[\]]*?(?:default *= *\[([^\]]*)\][^{}]*)?\}(?=\s*[,\]])""")
_FACTORS = re.compile(r"([\w!,{}.-]+): +(.*)")
# What a hook of pre-commit runs, where that is not its id
_HOOKS = {
    "ruff": "ruff check",
    "ruff-check": "ruff check",
    "ruff-format": "ruff format",
    "black-jupyter": "black",
}


def section_of(text: str, name: str) -> str:
    """Of an INI or a TOML file."""
    found = re.search(rf"(?ms)^\[{re.escape(name)}\][^\n]*(.*?)(?=^\[[\w\"]|\Z)", text)
    return found[1] if found else ""


def _value(section: str, key: str) -> str:
    """With its further lines."""
    found = re.search(rf"(?m)^(?:{key}) *=(.*(?:\n(?:[ \t\]#].*)?$)*)", section)
    return re.sub(r"(?m)^\s*#.*", "", found[1]) if found else ""


def _strings(text: str) -> list[str]:
    return [string[1:-1] for string in re.findall(_STRING, text)]


def _chosen(arguments: Sequence[str], options: str) -> list[str]:
    """The names that follow one of these options."""
    values = re.findall(rf"(?:^| )(?:{options})[= ]?((?: ?[^\s-]\S*)+)", " ".join(arguments))
    return [name for value in values for name in re.split("[, ]+", value.strip())]


def tox_lines(arguments: Sequence[str], read: Reader) -> Lines:
    if ini := read("tox.ini"):
        listed = _expanded(_value(section_of(ini, "tox"), "env_?list"))
        for name in _environments(arguments, listed):
            yield from (("tox.ini", line) for line in _ini_commands(ini, name))
        return
    for file, prefix in (("tox.toml", ""), ("pyproject.toml", "tool.tox.")):
        text = read(file)
        listed = _strings(_value(section_of(text, "tool.tox") if prefix else text, "env_list"))
        for name in _environments(arguments, listed):
            commands = _value(section_of(text, f"{prefix}env.{name}"), "commands")
            commands = commands or _value(section_of(text, f"{prefix}env_run_base"), "commands")
            commands = _TOML_POSARGS.sub(lambda found: found[1] or "", commands)
            for words in re.findall(rf"\[((?:{_STRING}|[\s,])+)\]", commands):
                yield file, _without_placeholders(shlex.join(_strings(words)))


def _environments(arguments: Sequence[str], listed: list[str]) -> list[str]:
    names, factors = _expanded(",".join(_chosen(arguments, "-e"))), _chosen(arguments, "-f")
    if any("$" in word for word in (*names, *factors)):
        return listed or ["py"]
    with_factor = [name for name in listed if set(factors) & set(name.split("-"))]
    return names or with_factor or factors or listed or ["py"]


def _expanded(names: str) -> list[str]:
    """`lint-{ruff,black}, py` is three names."""
    found = re.findall(r"(?:[^\s,{}]|\{[^{}]*\})+", names)
    for _ in range(_MOST_BRACES):
        parts = [re.split(r"\{([^{}]*)\}", name, maxsplit=1) for name in found[:_MOST_ENVIRONMENTS]]
        found = [
            part[0] + choice.strip() + "".join(part[2:])
            for part in parts
            for choice in "".join(part[1:2]).split(",")
        ]
    return found


def _ini_commands(ini: str, name: str) -> Iterator[str]:
    headings = re.findall(r"(?m)^\[testenv:(.*)\]", ini)
    own = next((heading for heading in headings if name in _expanded(heading)), name)
    commands = _value(section_of(ini, f"testenv:{own}"), "commands")
    commands = commands or _value(section_of(ini, "testenv"), "commands")
    commands = re.sub(r"\{\[([^\]]+)\](\w+)\}", lambda use: _value(section_of(ini, use[1]), use[2]), commands)
    for line in filter(None, map(str.strip, commands.replace("\\\n", " ").splitlines())):
        only_for = _FACTORS.fullmatch(line)
        if only_for is None:
            yield _without_placeholders(line)
        elif only_for[1].startswith("!") or set(re.findall(r"[\w.]+", only_for[1])) & set(name.split("-")):
            yield _without_placeholders(only_for[2])


def _without_placeholders(line: str) -> str:
    line = re.sub(r"\{(?:toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", line))
    line = re.sub(r"\{env_?bin_?dir\}/|\{tty:[^{}]*\}", "", line)
    line = re.sub(r"\{(?:posargs|env:\w+)(?::([^{}]*))?\}", lambda found: found[1] or "", line)
    return re.sub(r"\{[^{}]*\}", UNKNOWN_WORD, line).strip()


def nox_lines(arguments: Sequence[str], read: Reader) -> Lines:
    try:
        module = ast.parse(read("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError):
        return
    constants: dict[str, object] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Assign):
            value = node.value.values[-1] if isinstance(node.value, ast.BoolOp) else node.value
            with suppress(ValueError, TypeError):
                constants[ast.unparse(node.targets[0])] = ast.literal_eval(value)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    chosen = [name for name in _chosen(arguments, "--sessions?|-s|-e") if not name.startswith("$")]
    chosen = chosen or _as_words(constants.get("nox.options.sessions", []))
    wanted = {re.sub(r"-[\d$].*|\(.*", "", name).replace("-", "_") for name in chosen}
    for name, function in functions.items():
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        names = {name, *(word.replace("-", "_") for word in re.findall(r"name='([^']*)'", decorators))}
        if "session" in decorators and (names & wanted or not (wanted or "default=False" in decorators)):
            used = [node.id for node in ast.walk(function) if isinstance(node, ast.Name)]
            helpers = [functions[helper] for helper in used if helper in functions]
            for body in (function, *helpers):
                yield from (("noxfile.py", line) for line in _session_runs(body, constants))


def _session_runs(function: ast.FunctionDef, constants: dict[str, object]) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "run":
            words = [word for argument in node.args for word in _words_of(argument, constants)]
            yield shlex.join(words).replace(f"'{UNKNOWN_WORD}'", UNKNOWN_WORD)


def _words_of(node: ast.expr, constants: dict[str, object]) -> list[str]:
    if isinstance(node, ast.Starred):
        node = node.value
    if isinstance(node, ast.BoolOp):  # `session.posargs or […]`
        node = node.values[-1]
    with suppress(ValueError, TypeError):
        return _as_words(ast.literal_eval(node))
    if ast.unparse(node).endswith(".posargs"):
        return []
    return _as_words(constants.get(ast.unparse(node), UNKNOWN_WORD))


def _as_words(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, (list, tuple)) else [str(value)]


def pre_commit_lines(arguments: Sequence[str], read: Reader) -> Lines:
    file = ".pre-commit-config.yaml"
    chosen = [word for word in arguments[1:2] if not word.startswith("-")]
    text = re.sub(r"(?m)(^|\s)#.*", "", read(file))
    for name, settings in re.findall(r"(?s)-\s+id: *[\"']?([\w-]+)(.*?)(?=-\s+(?:id|repo):|\Z)", text):
        if (chosen and name not in chosen) or re.search(r"stages:[\s\[\"'-]*manual[\"']?\]?\s*\n", settings):
            continue
        entry = re.search(r"entry: *[\"']?([^\s>|].*?)[\"']?\n", settings)
        listed = re.search(r"args: *(\[[^\]]*\]|(?:\n\s+- .*)+)", settings)
        words = re.findall(r"""(?!-\s)[^\s"'\[\],]+(?:,\w[^\s"'\[\],]*)*""", listed[1]) if listed else []
        yield file, " ".join([entry[1] if entry else _HOOKS.get(name, name), *words])


def task_lines(name: str, read: Reader) -> Lines:
    """Of Poe, taskipy, PDM or Hatch. A line may name another task."""
    text = read("pyproject.toml")
    environment, _, task = name.rpartition(":")
    tables = ("poe.tasks", "taskipy.tasks", "pdm.scripts", f"hatch.envs.{environment or 'default'}.scripts")
    for table in tables:
        value = _value(section_of(text, f"tool.{table}"), rf"{re.escape(task)}(?:\.(?:cmd|shell|sequence))?")
        value = value or _value(section_of(text, f"tool.{table}.{task}"), "cmd|shell|sequence|composite")
        for line in _strings(re.sub(rf"help *= *(?:{_STRING})", "", value)):
            if re.fullmatch(r"[\w-]+", line) and line != task:
                yield "pyproject.toml", f"poe {environment}:{line}"
            yield "pyproject.toml", re.sub(r"\{args(?::([^{}]*))?\}", lambda found: found[1] or "", line)
