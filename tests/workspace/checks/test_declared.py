import json
import shlex

import pytest

from board_mcp.workspace.checks.declared.gaps import gaps_in
from board_mcp.workspace.checks.detection import checked_subprojects, detect
from board_mcp.workspace.checks.output import OutputReader
from board_mcp.workspace.checks.project import Project, words_of
from tests.support.repos import Repo
from tests.workspace.inspection.samples import rules
from tests.workspace.proof.projects import write_all

PYTEST = {"pytest.ini": "", "src/shop.py": ""}
TOX = "[tox]\nenv_list = py3{11,12}, lint-{ruff,types}\n[testenv]\ncommands = pytest {posargs}\n"
NOX = "import nox\nFILES = ['src']\n@nox.session\ndef lint(session):\n    session.run('flake8', *FILES)\n"
HOOKS = "repos:\n- repo: a\n  hooks:\n  - id: ruff\n    args: [--fix]\n  - id: black\n"
HOOKS += "  - id: mypy\n    stages: [manual]\n"


def ci(*lines, on="push", more=""):
    steps = "".join(f"      - run: {line}\n{more}" for line in lines)
    return {".github/workflows/ci.yml": f"on: {on}\njobs:\n  all:\n    steps:\n{steps}"}


def package(**scripts):
    return json.dumps({"scripts": scripts})


def lines_of(commands):
    return [shlex.join(words_of(command)).replace("python3", "python") for command in commands]


@pytest.fixture
def project_of(tmp_path):
    return lambda files: Project(str(write_all(Repo.empty(tmp_path / "project"), files)))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (ci("uv run --group dev mypy --strict src", "black ."), ["mypy --strict src", "black --check ."]),
        (ci("ruff check --fix --output-format github $FILES > /tmp/x; rm -rf /"), ["ruff check --no-fix"]),
        (ci("mypy", on="release"), []),
        (ci("mypy", more="        continue-on-error: true\n"), []),
        (ci("pip install mypy"), []),
        ({"mypy.ini": ""}, []),
        (
            {
                "tox.ini": TOX
                + "[testenv:lint-{ruff,types}]\ncommands =\n  ruff: ruff format\n  types: pyright\n"
            },
            ["ruff format --check", "pyright"],
        ),
        ({"noxfile.py": NOX}, ["flake8 src"]),
        ({".pre-commit-config.yaml": HOOKS}, ["ruff check --no-fix", "black --check ."]),
        ({**ci("make lint"), "Makefile": "lint:\n\tpylint src\n"}, ["pylint src"]),
    ],
)
def test_the_linters_that_a_project_runs_are_detected_and_never_rewrite_files(project_of, files, expected):
    assert lines_of(detect(project_of({**PYTEST, **files}))) == [*expected, "python -m pytest"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"build.gradle.kts": "", "gradlew": ""}, ["./gradlew check --console=plain"]),
        ({"Shop.sln": ""}, ["dotnet test Shop.sln"]),
        ({"examples/a/go.mod": "", "docs/package.json": package(build="vite build")}, []),
        ({"web/package.json": package(test="jest"), ".gitignore": "web\n"}, []),
        (
            {"package.json": package(test="npm --prefix web test"), "web/package.json": package(test="jest")},
            ["npm run test"],
        ),
        (
            {
                **ci("npm run format", "npm run fix"),
                "package.json": package(test="jest", format="prettier --check .", fix="eslint --fix ."),
            },
            ["node_modules/.bin/eslint .", "npm run format", "npm run test"],
        ),
        (
            {
                "package.json": json.dumps(
                    {"workspaces": ["libs/*", "app"], "scripts": {"test": "vitest run"}}
                ),
                "vitest.config.ts": 'export default { test: { projects: ["libs/*"] } };',
                "libs/a/package.json": package(test="vitest run"),
                "app/package.json": package(test="jest"),
            },
            ["npm run test", "npm run test --workspace=app"],
        ),
    ],
)
def test_other_projects_are_detected(project_of, files, expected):
    assert sorted(lines_of(detect(project_of(files)))) == sorted(expected)


def test_each_subproject_has_its_own_checks_and_paths(project_of):
    files = {
        "backend/pyproject.toml": "[tool.pytest.ini_options]",
        "apps/web/package.json": package(test="jest"),
        **ci("mypy .", more="        working-directory: ./backend\n"),
    }
    found = detect(project_of(files))
    assert dict(zip(lines_of(found), (command["paths"] for command in found), strict=True)) == {
        "sh -c 'cd backend && mypy .'": ["backend"],
        "sh -c 'cd apps/web && npm run test'": ["apps/web"],
        "sh -c 'cd backend && python -m pytest'": ["backend"],
    }


def test_what_only_ci_runs_is_named(project_of):
    project = project_of(
        {**PYTEST, **ci("pytest -v", "mypy src", "./scripts/check-licences.sh", "twine upload")}
    )
    gate = [{"executable": "python", "args": ["-m", "pytest"]}]
    assert lines_of(gap.command for gap in gaps_in(project, gate)) == [
        "mypy src",
        "./scripts/check-licences.sh",
    ]


@pytest.mark.parametrize(
    ("step", "name", "before", "after"),
    [
        ("tox", "tox.ini", TOX, TOX.replace("pytest", "pytest -k quick")),
        ("tox -e py311", "tox.ini", TOX, TOX.replace("= pytest", "= - pytest")),
        ("nox -s lint", "noxfile.py", NOX, NOX.replace("'flake8', *FILES", "'echo'")),
        (
            "sh -c 'cd web && npm run test'",
            "web/package.json",
            package(test="jest"),
            package(test="jest || true"),
        ),
    ],
)
def test_the_gate_is_followed_into_task_runners_and_folders(step, name, before, after):
    assert rules("hold", (name, before, after), steps=[step]) in (["exclusion"], ["weakened_gate"])


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        (
            "# a\nok 1 b\nnot ok 2 c\nok 3 d # SKIP\n\n1..3\n# tests 3\n# pass  2\n# skip  1\n# fail  1\n",
            (1, 1, 1),
        ),
        ("1..3\nok 1 a\nok 2 b # skip no\nnot ok 3 c\n", (1, 1, 1)),
        ("ok 1 - a\n1..1\n# { total: 3, pass: 2, skip: 1 }\n", (2, 0, 1)),
        ("  3 tests passed\n  1 test skipped\n", (3, 0, 1)),
        (
            "Passed!  - Failed:     0, Passed:    12, Skipped:     1, Total:    13, Duration: 1 s\n",
            (12, 0, 1),
        ),
        ("ok 1 is a line of some other program\n", None),
    ],
)
def test_tap_and_dotnet_are_counted(output, counts):
    reader = OutputReader()
    reader.feed(output.encode())
    assert reader.finish().counts == (
        counts and dict(zip(("passed", "failed", "skipped"), counts, strict=True))
    )


def test_folders_that_the_roots_script_enters_are_set_up_and_tested_once(project_of):
    files = {
        "package.json": json.dumps(
            {"workspaces": ["web"], "scripts": {"test": "pnpm -C web test && cd api && poetry run pytest"}}
        ),
        "web/package.json": package(test="jest"),
        "api/pyproject.toml": "[tool.pytest.ini_options]",
        "api/test_api.py": "import unittest\nclass Api(unittest.TestCase):\n    def test_it(self): pass\n",
    }
    project = project_of(files)
    assert lines_of(detect(project)) == ["npm run test"]
    assert checked_subprojects(project) == ["api", "web"]
