"""Exclusions and lowered settings in the configuration of test runners, linters and type checkers.

JSON, TOML, INI, YAML, XML and configuration written as code are all read alike, as lines of the form
`section key key = value`, so that one table serves them all.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from board_mcp.board.gate.records import Finding
from board_mcp.workspace.checks.declared.following import json_object
from board_mcp.workspace.checks.declared.python_tasks import Reader
from board_mcp.workspace.inspection.edits import Edit, Place, hold, note
from board_mcp.workspace.inspection.languages import NEVER


class Tool(NamedTuple):
    """Its patterns are searched for in settings, which are in lower case and begin with the file's name."""

    programs: str  # the gate runs it if its commands have one of these; empty for a test runner
    settings: str  # which settings are its own
    must_not_gain: str
    must_not_lose: str = NEVER


class GateLines(NamedTuple):
    """All that the gate's steps lead to."""

    named: str  # by the project's own scripts, or by whoever chose the gate
    added: str  # linters that the gate has only because CI or a hook runs them


_OFF = r"= (false|off|0|allow|none|warn)$"
_PYTHON_FILES = r"(pyproject\.toml|setup\.cfg|tox\.ini)"
_TOOLS = (
    Tool(
        "",
        rf"^(\.?pytest\.(ini|toml)|{_PYTHON_FILES} (tool.)?pytest)",
        r"norecursedirs =|addopts = .*(--ignore|--deselect|-k\b|-m.*not|--co\b|--collect-only|--lf)",
        r"(testpaths|python_(files|classes|functions)) =|filterwarnings = error$|xfail_strict = true",
    ),
    Tool(
        "",
        r"^conftest\.py",
        r"collect_ignore|pytest_(ignore_collect|runtest_makereport|pyfunc_call)"
        r"|exitstatus =|modifyitems"
        r"|pytest_\w+ .*(skip|xfail)",
    ),
    Tool(
        "",
        r"^((jest|vitest|playwright|karma)\.[\w.]+|vite\.config\.\w+.* test"
        r"|\.mocharc\S*|package\.json (jest|mocha|ava)) ",
        r"^(?!.*(coverage|deps|watch|typecheck)).* (exclude|ignore"
        r"|testpathignorepatterns|modulepathignorepatterns|testignore"
        r"|testnamepattern|f?grep|grepinvert) =|(passwithnotests|dangerouslyignoreunhandlederrors|dry-?run) = true",
        r"^(?!.*(coverage|deps)).* (include|testmatch|testregex|roots|spec|projects) =",
    ),
    Tool(
        "",
        r"^cargo\.toml",
        r" (test|doctest|autotests|harness) = false|workspace (exclude|default-members) =",
    ),
    Tool(
        "",
        r"^pom\.xml",
        r"(skiptests|skipits|test\.skip\S*|test.?failure.?ignore) = true|properties (test|(excluded)?groups) ="
        r"|(surefire|failsafe).* (excludes? |skip = true|(excluded)?groups|test =)",
        r"modules module =|surefire.* includes include =",
    ),
    Tool(
        "",
        r"^(maven|jvm)\.config",
        r" -d(skip|maven\.test|(it\.)?test$|(excluded)?groups)|= (-fn|--fail-never|-pl)$",
    ),
    Tool(
        "",
        r"^(\.npmrc|pnpm-workspace\.yaml)",
        r"script-?shell = (?!.*(sh|cmd)(\.exe)?$)| (workspace|filter) =|node-?options.*--test-(only|name|skip)",
    ),
    Tool("", r"^config(\.toml)? target", r" runner = (\S*/)?(true|echo)$"),
    Tool("", r"^bunfig\.toml test", r" (root|pathignorepatterns) ="),
    Tool("", r"^build\.gradle", r"test.* (exclude|enabled = false|onlyif)|ignorefailures = true"),
    Tool(
        "",
        r"^(\S+\.(csproj|runsettings)|directory\.build\.props)",
        r"nowarn =|compile remove =|testcasefilter|(istestproject|treatwarningsaserrors) = false",
    ),
    Tool(
        "",
        r"^(\.rspec|rakefile|(spec|rails|test)_helper\.rb)",
        r"exclude.pattern|filter_run_(in|ex)cluding|--tag|--dry-run|\.dry_run = true"
        r"|failure.exit.code|test_(files|globs).*exclude"
        r"|^\.rspec.* (-[et]|--(example|pattern|default-path|only-failures|next-failure))\b"
        r"|^rakefile.*\.options = .*(-n|--name|-e|--exclude)\b",
        r"= minitest/autorun$|^rakefile.*(test_files|test_globs|pattern)\b.* = \S*\*",
    ),
    Tool(
        "",
        r"^phpunit\S*\.xml",
        r"(testsuite|groups).* exclude|groups include|defaulttestsuite =",
        r"testsuite.* (directory|file)( suffix)? =|failon\w+ = true",
    ),
    Tool(
        "ruff|flake8|pylint",
        rf"^(\.?ruff\.toml|\.flake8|\.?pylintrc|{_PYTHON_FILES} (tool.)?(ruff|flake8|pylint))",
        r"(ignore|exclude|disable) =|per-file-ignores",
        r"select =",
    ),
    Tool(
        "mypy|pyright",
        rf"^(\.?mypy\.ini|pyrightconfig\.json|{_PYTHON_FILES} (tool.)?(mypy|pyright))",
        rf"(exclude|ignore|disable_error_code) =|ignore_errors = true"
        rf"|(strict|disallow_\w+|check_\w+|report\w+|typecheckingmode) {_OFF}",
        r"strict = true| files =",
    ),
    Tool(
        "tsc",
        r"^tsconfig\S*\.json",
        r"exclude = (?!.*(node_modules|dist))|(strict\w*|noimplicit\w+|checkjs) = false|nocheck = true",
        r"strict = true",
    ),
    Tool(
        "eslint|biome|oxlint",
        r"^(eslint\.config\.\w+|\.eslintrc\S*|\.eslintignore"
        r"|biome\.jsonc?|\.oxlintrc\.json|package\.json eslintconfig)",
        rf"(ignores?|ignorepatterns|globalignores|eslintignore) =|(rules|linter) .*{_OFF}",
    ),
    Tool("clippy", r"^cargo\.toml \S*lints", r"= allow$"),
    Tool("golangci", r"^\.golangci\.", r" (disable|exclu\S*|skip-\S*) ", r"linters enable ="),
    Tool("rubocop", r"^\.rubocop\S*\.yml", r"exclude =|enabled = false"),
    Tool(
        "phpstan|psalm",
        r"^(phpstan(\.dist)?\.neon|psalm\.xml)",
        r"excludepaths|ignoreerrors (message )?=|ignorefiles",
    ),
)
# Where a runner had no such setting, it ran all tests.
_SELECTS_TESTS = (
    r"^(?!.*(coverage|deps|projects)).* (testpaths|python_(files|classes|functions)|testmatch|test include) ="
    r"|surefire.* includes include =|^rakefile.*(test_files|test_globs|pattern)\b.* = \S*\.rb$"
)
_PACKAGE = re.compile(r"(Cargo\.toml|package\.json|pom\.xml|\.gradle(\.kts)?|\.csproj|/pyproject\.toml)$")
# Numbers that must not fall.
_FLOORS = re.compile(r"fail.under =|threshold.* (lines|branches|functions|statements) =|^phpstan.* level =")
_FILES = re.compile(
    r"(?i)(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|conftest\.py|\.?(pytest|mypy|ruff)\.(ini|toml)|\.flake8|\.?pylintrc"
    r"|\.coveragerc|(pyrightconfig|package|tsconfig[^/]*|\.oxlintrc)\.json"
    r"|biome\.jsonc?|\.(mocharc|eslint|golangci|rubocop)[^/]*"
    r"|(jest|vitest|vite|playwright|karma|eslint)\.(conf|workspace)[^/]*"
    r"|cargo\.toml|(pom|psalm)\.xml|build\.gradle(\.kts)?"
    r"|[^/]*\.(csproj|runsettings)|directory\.build\.props|\.rspec(-local)?|rakefile|(spec|rails|test)_helper\.rb"
    r"|phpunit[^/]*|phpstan[^/]*|(maven|jvm)\.config|bunfig\.toml"
    r"|\.npmrc|pnpm-workspace\.yaml|\.cargo/config(\.toml)?)$"
)
_NAMES_VERSIONS = re.compile(
    r"(package\.json|pyproject\.toml|requirements\S*\.txt|Gemfile(\.lock)?|composer\.json|\.ya?ml)$"
)
_FOLDER = r"= (<rootdir>|\*\*|\.)?/?(%s)(/[*/]*)?$"
_BUILT = r"dist|build|coverage|node_modules|\.[a-z]+|\w+\.egg-info"
_BUILT_FOLDER = re.compile(_FOLDER % _BUILT)
_NOT_THE_PRODUCT = re.compile(_FOLDER % f"{_BUILT}|docs?|examples?|website")
_SECTION = re.compile(r"\[+([^\]=,]+)\]+\s*$")
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest[\w.]*\](.*?)(?=^\[|\Z)")
_TOKEN = re.compile(
    r"""</[^>]*>|<(?P<tag>[\w.]+)|(?P<word>"[^"]*"|'[^']*'"""
    r"""|[^\s"',:=<>()\[\]{}]+)(?P<is_key>\s*(?:\+?=|:(?!\S)|\(|\{)|:(?=[\["'{]))?"""
)
_COMMENT = re.compile(r"(^|\s)(#|//|;).*|<!--.*?-->")
# A program that may run any tool.
_OPAQUE = re.compile(r"\b(tox|nox|pre-commit|rake|gradlew?|mvnw?|task|nx|lerna|turbo|poe|hatch)\b")


def is_settings_file(name: str) -> bool:
    return bool(_FILES.search(name))


def weakened_settings(edits: Sequence[Edit], lines: GateLines, before: Reader) -> Iterator[Finding]:
    """`before` reads a file as it was."""
    files = [edit for edit in edits if is_settings_file(edit.name)]
    requirements = "\n".join(
        line
        for edit in edits
        if _NAMES_VERSIONS.search(edit.name)
        for line in set(edit.after.splitlines()) - set(edit.before.splitlines())
        if re.search(r"\d\.\d", line)
    )
    for edit in files:
        shared = [other for other in files if other is not edit and _is_extended(other, edit)]
        moved = {_innermost(setting) for other in shared for setting in _settings(other.name, other.after)}
        yield from _in_one_file(_with_what_it_overrides(edit, before), lines, requirements, moved)


def _is_extended(base: Edit, edit: Edit) -> bool:
    """Whether a file takes its settings from another, or hands over to it."""
    return base.name.rpartition("/")[2] in edit.after and base.name.endswith(".json")


def _are_single_rules(settings: Collection[str]) -> bool:
    return not any(
        re.search(r"exclude(-dirs|-files)? =|ignores? = \S*[/*]|ignorepatterns|paths =|= all$", key)
        for key in settings
    )


def _is_retuned(
    tool: Tool, gained: Collection[str], harmful: Collection[str], missed: Collection[str], requirements: str
) -> bool:
    """A linter's new release brings and retires rules, and so does selecting others. Built files are no loss."""
    if not missed and all(map((_NOT_THE_PRODUCT if tool.programs else _BUILT_FOLDER).search, harmful)):
        return True
    if not tool.programs:
        return False
    if any(
        re.search(r"exclude|per-file|ignores =|errors = true|= all$|strict", key)
        for key in (*harmful, *missed)
    ):
        return False
    selects_others = any(
        re.search(tool.settings, setting) and re.search(r"(select|enable|files) = (?!all$)", setting)
        for setting in gained
    )
    return selects_others or bool(re.search(tool.programs, requirements))


def _with_what_it_overrides(edit: Edit, before: Reader) -> Edit:
    """pytest reads one file only, so a new pytest.ini takes the place of the settings beside it."""
    own_file = re.search(r"(?<![^/])\.?pytest\.(ini|toml)$", edit.name)
    if edit.before or not own_file:
        return edit
    for name in ("pyproject.toml", "tox.ini", "setup.cfg"):
        if section := _PYTEST_SECTION.search(before(edit.name[: own_file.start()] + name)):
            return Edit(edit.name, f"[pytest]{section[1]}", edit.after)
    return edit


def _in_one_file(
    edit: Edit, lines: GateLines, requirements: str, moved: set[tuple[str, str]]
) -> Iterator[Finding]:
    """`requirements` are the change's new lines that name a version, and `moved` the settings of files that it uses."""
    before, after = _settings(edit.name, edit.before), _settings(edit.name, edit.after)
    gained = {setting: line for setting, line in after.items() if setting not in before}
    still_there = {*map(_innermost, after), *moved}
    # Its names since pytest 9
    if any(re.search(r"pytest.* strict(_xfail)? = true", setting) for setting in after):
        still_there.add(("xfail_strict", "true"))
    lost = {setting: line for setting, line in before.items() if _innermost(setting) not in still_there}
    for tool in _TOOLS:
        own_before = [setting for setting in before if re.search(tool.settings, setting)]
        harmful = _matching(gained, tool.settings, tool.must_not_gain)
        missed = _matching(lost, tool.settings, tool.must_not_lose) if edit.after else {}
        if not any(re.search(_SELECTS_TESTS, setting) for setting in after):
            missed = {
                setting: line for setting, line in missed.items() if not re.search(_SELECTS_TESTS, setting)
            }
        elif own_before and not any(re.search(_SELECTS_TESTS, setting) for setting in own_before):
            harmful.update(_matching(gained, tool.settings, _SELECTS_TESTS))
        # A new linter, or a new package, was not checked before.
        is_new = not own_before and (tool.programs or (not edit.before and _PACKAGE.search(edit.name)))
        if (harmful or missed) and not is_new:
            # One rule less of such a linter weighs as much as a suppression on a line, which is noted too.
            counts_added = (
                missed or not _are_single_rules(harmful) or re.search("mypy|tsc|phpstan", tool.programs)
            )
            commands = f"{lines.named}\n{lines.added}" if counts_added else lines.named
            runs = re.search(tool.programs, commands) or _OPAQUE.search(commands)
            is_honest = _is_retuned(tool, gained, harmful, missed, requirements)
            yield _finding(edit, missed, harmful, is_held=bool(runs) and not is_honest)
    for old in _matching(lost, "", _FLOORS.pattern):
        key, _, floor = old.rpartition(" = ")
        now = [setting for setting in after if setting.startswith(f"{key} = ")]
        if edit.after and _number(floor) > max(
            (_number(setting.rpartition(" = ")[2]) for setting in now), default=0
        ):
            yield _finding(edit, {old: lost[old]}, {setting: after[setting] for setting in now}, is_held=True)


def _finding(edit: Edit, lost: dict[str, int], gained: dict[str, int], *, is_held: bool) -> Finding:
    def lines(text: str, numbers: dict[str, int]) -> str:
        whole = _spread(text).split("\n")
        return "\n".join(whole[number - 1].strip() for number in sorted(set(numbers.values())))

    place = Place(edit.name, min(gained.values(), default=0))
    text = f"{edit.name} now leaves something out of the checks, or asks less of it."
    return (hold if is_held else note)(
        "exclusion", text, place, lines(edit.before, lost), lines(edit.after, gained)
    )


def _matching(settings: dict[str, int], own: str, wanted: str) -> dict[str, int]:
    return {
        setting: line
        for setting, line in settings.items()
        if re.search(own, setting) and re.search(wanted, setting)
    }


def _innermost(setting: str) -> tuple[str, str]:
    """Its last key and its value, which stay the same when it moves or a path is spelled anew."""
    keys, _, value = setting.rpartition(" = ")
    return keys.rpartition(" ")[2], value.strip("./")


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else 0


def _spread(text: str) -> str:
    """JSON on one line gets a line for each value."""
    content = json_object(text) if "\n" not in text.strip() else None
    return json.dumps(content, indent=1) if content else text


def _settings(name: str, text: str) -> dict[str, int]:
    """Each value with the keys that lead to it, and its line."""
    found: dict[str, int] = {}
    file, section = name.rpartition("/")[2].lower(), ""
    above: list[tuple[int, list[str]]] = []  # the indentation and keys of the lines that enclose this one
    for number, whole_line in enumerate(_spread(text).lower().split("\n"), 1):
        line = _COMMENT.sub("", whole_line).rstrip()
        if heading := _SECTION.match(line):
            section, above = heading[1], []
        if heading or not line:
            continue
        indent = len(line) - len(line.lstrip(" \t-" if file.endswith((".yml", ".yaml")) else " \t"))
        above = [(depth, keys) for depth, keys in above if depth < indent]
        path = [file, section, *(key for _, keys in above for key in keys)]
        keys: list[str] = []
        for token in _TOKEN.finditer(line, indent):
            word = token["tag"] or (token["word"] or "").strip("\"'")
            if token["tag"] or (token["is_key"] and not word.startswith("-")):
                keys.append(word)
            elif word:
                found.setdefault(f"{' '.join(filter(None, [*path, *keys]))} = {word}", number)
        if "<artifactid>maven-" in line and above:  # it names the plugin that the lines beside it configure
            above[-1][1].append(line.strip())
        above.append((indent, keys))
    return found
