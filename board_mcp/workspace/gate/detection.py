"""The checks that a project's own files declare. Nothing is guessed, and nothing is run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.files import JsonFile
from board_mcp.workspace.checkout.git import run_git
from board_mcp.workspace.checkout.worktrees import read_bytes

_SCRIPTS = ("lint", "typecheck", "test", "build")
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_ENVIRONMENTS = (".venv", "venv", "env")
_PYTHON_PROJECT_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "Pipfile",
    "*requirements*.txt",
)
_PYTEST_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "conftest.py",
    "tests/conftest.py",
    "test/conftest.py",
)
_TEST_PATTERNS = ("test*.py", "*_test.py", "*_tests.py")


def _command(executable: str, *args: str) -> Json:
    return {"executable": executable, "args": list(args)}


def _has(root: str, name: str) -> bool:
    return os.path.isfile(os.path.join(root, name))


def python_for(root: str) -> str:
    for folder in _ENVIRONMENTS:
        if _has(root, f"{folder}/pyvenv.cfg") and _has(root, f"{folder}/bin/python"):
            return f"{folder}/bin/python"
    on_path = (
        name for name in ("python3", "python") if any(_has(folder, name) for folder in os.get_exec_path())
    )
    return next(on_path, "python3")


def _python(root: str, *args: str) -> Json:
    # Marked, because each worktree has its own environment or none.
    return {**_command(python_for(root), *args), "python": True}


def _node(root: str) -> list[Json]:
    package = JsonFile(os.path.join(root, "package.json")).read()
    scripts = package["scripts"] if isinstance(package.get("scripts"), dict) else {}
    declared = str(package.get("packageManager")).partition("@")[0]
    fallback = declared if declared in _LOCK_FILES.values() else "npm"
    runner = next((runner for name, runner in _LOCK_FILES.items() if _has(root, name)), fallback)
    # `npm init` writes a test script that only fails.
    real = [name for name, line in scripts.items() if line and "no test specified" not in str(line)]
    return [
        _command(runner, "run", name)
        for name in (["validate"] if "validate" in real else _SCRIPTS)
        if name in real
    ]


def _cargo(root: str) -> list[Json]:
    steps = [_command("cargo", "fmt", "--check"), _command("cargo", "clippy"), _command("cargo", "test")]
    return steps if _has(root, "Cargo.toml") else []


def _go(root: str) -> list[Json]:
    return [_command("go", "vet", "./..."), _command("go", "test", "./...")] if _has(root, "go.mod") else []


def _python_tests(root: str) -> list[Json]:
    names = [
        name for name in os.listdir(root) if any(fnmatchcase(name, kind) for kind in _PYTHON_PROJECT_FILES)
    ]
    declarations = re.sub(rb"#.*", b"", b"\n".join(read_bytes(root, name) for name in [*names, "pytest.ini"]))
    # Django's runner would not find the tests of a project that writes them for pytest-django.
    runs_django_by_pytest = re.search(rb"pytest[-_]django|DJANGO_SETTINGS_MODULE", declarations)
    if b"django" in read_bytes(root, "manage.py").lower() and not runs_django_by_pytest:
        return [_python(root, "manage.py", "test")]
    as_section_or_requirement = rb"""(?m)(^\s*|["'\[=] ?|tool[.:])pytest\b"""
    if re.search(as_section_or_requirement, declarations) or any(_has(root, name) for name in _PYTEST_FILES):
        return [_python(root, "-m", "pytest")]
    return _unittest(root)


def _unittest(root: str) -> list[Json]:
    """Discovery enters only packages, so each folder that is none needs a step that starts there."""
    listing = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*test*.py")
    starts = set()
    for path in map(os.fsdecode, listing.split(b"\0")):
        folder, name = os.path.split(path)
        pattern = next((pattern for pattern in _TEST_PATTERNS if fnmatchcase(name, pattern)), None)
        if (
            pattern
            and not re.search(r"(^|/)(\.|site-packages/|node_modules/)", path)
            and b"TestCase" in read_bytes(root, path)
        ):
            while folder and _has(root, f"{folder}/__init__.py"):
                folder = os.path.dirname(folder)
            starts.add((folder, pattern))
    return [
        _python(
            root,
            "-m",
            "unittest",
            "discover",
            *(("-s", folder) if folder else ()),
            *(("-p", pattern) if pattern != _TEST_PATTERNS[0] else ()),
        )
        for folder, pattern in sorted(starts)
    ]


_RULES: tuple[Callable[[str], list[Json]], ...] = (_node, _cargo, _go, _python_tests)


def detect(root: str) -> list[Json]:
    """The checks of each language that the project has; a `validate` script stands for them all."""
    commands: list[Json] = []
    for rule in _RULES:
        commands += rule(root)
        if commands and commands[0]["args"] == ["run", "validate"]:
            break
    return commands
