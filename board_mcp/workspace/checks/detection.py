"""The checks that a project's own files declare. Nothing is guessed, and nothing is run."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checks.declared.calls import ScriptLine
from board_mcp.workspace.checks.declared.following import TASK_FILES, calls_behind, reader_of
from board_mcp.workspace.checks.declared.linters import as_optional, further_checks
from board_mcp.workspace.checks.declared.subprojects import subproject_folders
from board_mcp.workspace.checks.node import is_node_workspace, node_checks, package_in, scripts_of
from board_mcp.workspace.checks.project import Project, check, words_of
from board_mcp.workspace.checks.python import python_checks

_RAKE_TEST_TASK = re.compile(r"""TestTask\.(?:new|create)\b[ (]*(?:[:"']+(\w[\w:]*))?""")
_PHPUNIT_FILES = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")


def _cargo(project: Project) -> list[Json]:
    if not project.has("Cargo.toml"):
        return []
    is_workspace = bool(re.search(rb"(?m)^\s*\[workspace[\].]", project.read("Cargo.toml")))
    all_members = ["--workspace"] if is_workspace else []
    return [
        check("cargo fmt", "cargo", "fmt", *(["--all"] if is_workspace else []), "--check"),
        check("cargo clippy", "cargo", "clippy", *all_members),
        check("cargo test", "cargo", "test", *all_members),
    ]


def go_modules(project: Project) -> list[str]:
    """The folders of those that the detected checks cover."""
    work = re.sub("//.*", "", project.read("go.work").decode("utf-8", "replace"))
    uses = " ".join(re.findall(r"(?m)^\s*use\s*(\([^)]*\)|.+)", work))
    modules = [os.path.normpath(folder) for folder in re.findall(r'[^\s()"`]+', uses)]
    inside = [folder for folder in modules if not folder.startswith(("..", "/"))]
    if not inside and project.has("go.mod"):
        return ["."]
    return inside


def _go(project: Project) -> list[Json]:
    packages = ["./..." if folder == "." else f"./{folder}/..." for folder in go_modules(project)]
    return [check(f"go {verb}", "go", verb, *packages) for verb in ("vet", "test") if packages]


def ruby_checks(project: Project) -> list[Json]:
    gems = project.read("Gemfile") + project.read("Gemfile.lock")
    launcher = ["bundle", "exec"] if project.has("Gemfile") else []
    lines = []
    if project.has(".rspec") or (b"rspec" in gems and _has_files(project, "spec/", "_spec.rb")):
        lines.append([*launcher, "rspec"])
    if not project.has("bin/rails"):
        lines += [[*launcher, "rake", task] for task in _rake_test_tasks(project)]
    elif _has_files(project, "test/", "_test.rb"):
        lines.append(["bin/rails", "test"])
    return [check("ruby tests", *words) for words in lines]


def _has_files(project: Project, folder: str, ending: str) -> bool:
    return any(name.startswith(folder) and project.has(name) for name in project.files(folder, ending))


def _rake_test_tasks(project: Project) -> list[str]:
    """`test`, or else those that the test tasks are named."""
    rakefile = re.sub(r"(?m)^\s*#.*", "", project.read("Rakefile").decode("utf-8", "replace"))
    names = [name or "test" for name in _RAKE_TEST_TASK.findall(rakefile)]
    return ["test"] if "test" in names else names


def php_checks(project: Project) -> list[Json]:
    composer = project.read("composer.json")
    if "test" in scripts_of(package_in(project, file="composer.json")):
        # Composer would end a script after five minutes.
        return [check("php tests", "composer", "run-script", "--timeout=0", "test")]
    if not any(map(project.has, _PHPUNIT_FILES)):
        return []
    if b'"pestphp/pest"' in composer:
        return [check("php tests", "vendor/bin/pest")]
    if project.has("bin/phpunit"):  # Symfony's
        return [check("php tests", "php", "bin/phpunit")]
    return [
        check(
            "php tests",
            "vendor/bin/phpunit" if b"phpunit/" in composer + project.read("composer.lock") else "phpunit",
        )
    ]


def _maven(project: Project) -> list[Json]:
    """Without `clean`, a resource that was deleted stays in `target`, and tests that need it still pass."""
    if not project.has("pom.xml"):
        return []
    # Integration tests run after packaging, and a module may need another's package.
    goal = "verify" if re.search(rb"failsafe|<modules>", project.read("pom.xml")) else "test"
    return [check("java tests", "./mvnw" if project.has("mvnw") else "mvn", "-B", "clean", goal)]


def _gradle(project: Project) -> list[Json]:
    """`check` runs the tests, and the linters that plugins add."""
    if not any(
        project.has(f"{name}.gradle{kind}") for name in ("build", "settings") for kind in ("", ".kts")
    ):
        return []
    program = "./gradlew" if project.has("gradlew") else "gradle"
    return [as_optional(check("java tests", program, "check", "--console=plain"))]


def _dotnet(project: Project) -> list[Json]:
    names = project.names_in("")
    targets = [name for name in names if name.endswith((".sln", ".slnx"))][:1]
    if not targets and any(name.endswith((".csproj", ".fsproj", "Directory.Build.props")) for name in names):
        projects = project.files("proj", "proj")
        targets = [name for name in projects if re.search(rb"Test\.Sdk|xunit|MSTest", project.read(name))]
    return [as_optional(check("dotnet tests", "dotnet", "test", target)) for target in targets]


def _tasks(project: Project) -> list[Json]:
    """The targets `check` and `test`, but not one that the other already runs."""
    for program, names in TASK_FILES.items():
        text = project.read(next(filter(project.has, names), names[0])).decode("utf-8", "replace")
        needs: dict[str, list[str]] = {}
        for targets, needed in re.findall(r"(?m)^@?(\w[^:=#\n]*?)(?: [*+]\w+)?:(?!:?=)([^#\n]*)", text):
            for target in {"check", "test"}.intersection(targets.split()):
                needs.setdefault(target, []).extend(needed.split())
        found = [target for target in sorted(needs) if not any(target in needed for needed in needs.values())]
        if found:
            return [check(f"task {target}", program, target) for target in found]
    return []


def detect(project: Project) -> list[Json]:
    """The checks of each language and subproject, after the linters that they lack."""
    commands = _checks_of_root(project)
    if commands and commands[0]["purpose"] == "everything":
        return commands
    inner = subproject_checks(project, commands)
    commands += [command for checks in inner.values() for command in checks]
    # Linters alone would make a gate of a project whose tests are not known.
    return [*further_checks(project, commands, list(inner)), *commands] if commands else []


def _own_checks(project: Project) -> list[Json]:
    """A `validate` script stands for them all."""
    commands = node_checks(project)
    if commands and commands[0]["purpose"] == "everything":
        return commands
    for checks_of in (_cargo, _go, python_checks, ruby_checks, php_checks, _maven):
        commands += checks_of(project)
    others = _dotnet(project) if project.has("pom.xml") else _gradle(project) + _dotnet(project)
    return commands + others if commands else _tasks(project) or others


def _checks_of_root(project: Project) -> list[Json]:
    """unittest's discovery stays out of a subproject that has pytest, and so an environment of its own."""

    def is_with_pytest(folder: str) -> bool:
        return any("pytest" in command["args"] for command in python_checks(project.inside(folder)))

    def is_a_subprojects(command: Json) -> bool:
        if "unittest" not in command["args"]:
            return False
        named = [f"{word}/" for word in command["args"]]
        return any(
            word.startswith(f"{folder}/") and is_with_pytest(folder)
            for folder in subproject_folders(project)
            for word in named
        )

    return [command for command in _own_checks(project) if not is_a_subprojects(command)]


def checked_subprojects(project: Project) -> list[str]:
    """The folders of those that any check runs in."""
    folders = subproject_folders(project)
    of_root = _checks_of_root(project) if folders else []
    checked = {*_folders_entered(project, of_root), *subproject_checks(project, of_root)}
    return [folder for folder in folders if folder in checked]


def _folders_entered(project: Project, commands: list[Json]) -> set[str]:
    lines = [ScriptLine("", shlex.join(words_of(command))) for command in commands]
    return {call.folder for call in calls_behind(lines, reader_of(project))}


def subproject_checks(project: Project, of_root: list[Json] | None = None) -> dict[str, list[Json]]:
    """By folder, those that the root's checks do not reach."""
    folders = subproject_folders(project)
    if not folders:
        return {}
    of_root = _checks_of_root(project) if of_root is None else of_root
    entered = _folders_entered(project, of_root)
    # The root's tools reach into all folders, but Go's and Node's only into their workspace's members.
    reached = _languages(of_root) - {"go", "node"}
    if is_node_workspace(project):
        reached.add("node")
    if not any("pytest" in " ".join(words_of(command)) for command in of_root) and not project.has(
        "manage.py"
    ):
        reached.discard("python")
    found = {}
    for folder in folders:
        is_member = folder in go_modules(project)
        with suppress(Refusal):  # its package.json cannot be read
            checks = [] if is_member or folder in entered else _own_checks(project.inside(folder))
            checks = [command for command in checks if not _languages([command]) & reached]
            if "node" in reached:
                checks = [command for command in checks if command["purpose"] != "everything"]
            if any("unittest" in command["args"] for command in of_root):  # they were found from the root
                checks = [command for command in checks if "unittest" not in command["args"]]
            if checks:
                found[folder] = [as_optional(command, folder) for command in checks]
    return found


def _languages(commands: list[Json]) -> set[str]:
    return {command["purpose"].split()[0] for command in commands}
