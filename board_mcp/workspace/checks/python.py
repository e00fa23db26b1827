"""Python: which environment a checkout uses, and which test runner it declares."""

from __future__ import annotations

import os
import re
import shutil
from fnmatch import fnmatchcase

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.checkout.worktrees import find_checkout, read_bytes, worktrees
from board_mcp.workspace.checks.project import Project, check

_ENVIRONMENTS = (".venv", "venv", "env")
_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "*requirements*.txt")
_PYTEST_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "conftest.py",
    "tests/conftest.py",
    "test/conftest.py",
)
_TEST_PATTERNS = ("test*.py", "*_test.py", "*_tests.py")


def virtual_environment(root: str) -> str | None:
    """The folder's own, as a relative path; failing that, its checkout's; else it borrows the main checkout's."""
    checkout = find_checkout(root)
    main, inner = worktrees(checkout).get(""), os.path.relpath(os.path.realpath(root), checkout.root)
    places = ["", os.path.relpath(".", inner)] if inner != "." else [""]
    if main and main.root != checkout.root:
        places += [os.path.normpath(os.path.join(main.root, inner)), main.root]
    for place in places:
        for name in _ENVIRONMENTS:
            folder = os.path.join(place, name)
            if all(os.path.isfile(os.path.join(root, folder, part)) for part in ("pyvenv.cfg", "bin/python")):
                return folder
    return None


def python_for(root: str) -> str:
    if environment := virtual_environment(root):
        return f"{environment}/bin/python"
    for name in ("python3", "python"):
        if any(os.path.isfile(os.path.join(folder, name)) for folder in os.get_exec_path()):
            return name
    return "python3"


def python_words(root: str) -> list[str]:
    """Poetry keeps its environments outside the project, where only it finds them."""
    is_poetry = os.path.isfile(os.path.join(root, "poetry.lock")) and not virtual_environment(root)
    if is_poetry and shutil.which("poetry"):
        return ["poetry", "run", "python"]
    return [python_for(root)]


def tool_words(root: str, tool: str) -> list[str]:
    """For a tool such as mypy: the project's environment's, or else the one on PATH."""
    python = python_words(root)
    environment = virtual_environment(root)
    is_own = environment and os.path.exists(os.path.join(root, environment, "bin", tool))
    is_locked = python[0] == "poetry" and f'name = "{tool}"'.encode() in read_bytes(root, "poetry.lock")
    return [*python, "-m", tool] if is_own or is_locked else [tool]


def program_in(root: str, program: str) -> str:
    """`.venv/bin/pytest`, in a checkout without that folder, is the one in the environment that it uses."""
    folder, _, name = os.path.normpath(program).partition("/bin/")
    if folder not in _ENVIRONMENTS or os.path.exists(os.path.join(root, folder)):
        return program
    environment = virtual_environment(root)
    return f"{environment}/bin/{name}" if environment else program


def _tests(project: Project, *args: str) -> Json:
    # Marked, because each worktree has its own environment or none.
    return {**check("python tests", python_for(project.root), *args), "python": True}


def python_checks(project: Project) -> list[Json]:
    names = [name for name in project.names_in("") if any(fnmatchcase(name, kind) for kind in _PROJECT_FILES)]
    declarations = re.sub(rb"#.*", b"", b"\n".join(map(project.read, [*names, "pytest.ini"])))
    # Django's runner would not find the tests of a project that writes them for pytest-django.
    runs_django_by_pytest = re.search(rb"pytest[-_]django|DJANGO_SETTINGS_MODULE", declarations)
    if b"django" in project.read("manage.py").lower() and not runs_django_by_pytest:
        return [_tests(project, "manage.py", "test")]
    as_section_or_requirement = rb"""(?m)(^\s*|["'\[=] ?|tool[.:])pytest\b"""
    if re.search(as_section_or_requirement, declarations) or any(map(project.has, _PYTEST_FILES)):
        return [_tests(project, "-m", "pytest")]
    return _unittest(project)


def _unittest(project: Project) -> list[Json]:
    """Discovery enters only packages, so each folder that is none needs a step that starts there."""
    starts = set()
    for path in project.files("test", ".py"):
        folder, name = os.path.split(path)
        pattern = next((pattern for pattern in _TEST_PATTERNS if fnmatchcase(name, pattern)), None)
        if pattern is None or re.search(r"(^|/)(\.|site-packages/|node_modules/)", path):
            continue
        while folder and project.has(f"{folder}/__init__.py"):
            folder = os.path.dirname(folder)
        if (folder, pattern) not in starts and b"TestCase" in project.read(path):
            starts.add((folder, pattern))
    steps = []
    for folder, pattern in sorted(starts):
        arguments = ["-m", "unittest", "discover"]
        if folder:
            arguments += ["-s", folder]
        if pattern != _TEST_PATTERNS[0]:
            arguments += ["-p", pattern]
        steps.append(_tests(project, *arguments))
    return steps
