import json
import shlex

import pytest

from board_mcp.toolkit.system.globs import matches_any
from board_mcp.workspace.checks.detection import detect
from board_mcp.workspace.checks.identity import checks_in, identity_of
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.gate.profiles import steps_for
from tests.support.repos import Repo


def package(name="root", scripts=(), **others):
    return json.dumps({"name": name, "scripts": dict(scripts), **others})


TESTED = {"libs/a/package.json": package("a", {"test": "jest"}), "libs/b/package.json": package("b")}
PLACEHOLDER = {"libs/c/package.json": package("c", {"test": 'echo "Error: no test specified" && exit 1'})}
NPM = {"package.json": package(workspaces=["./libs/*"]), **TESTED}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (NPM, ["npm run test --workspaces --if-present"]),
        ({**NPM, **PLACEHOLDER}, ["npm run test --workspace=libs/a"]),
        ({**NPM, "bun.lock": ""}, ["bun run --filter=./libs/a test"]),
        (
            {**TESTED, "package.json": package(workspaces={"packages": ["libs/**"]}), "yarn.lock": ""},
            ["yarn workspace a run test"],
        ),
        (
            {**TESTED, "pnpm-workspace.yaml": "packages:\n  # ours\n  - 'libs/*'\ncatalog:\n  a: 1\n"},
            ["pnpm --recursive run test"],
        ),
        ({**TESTED, "pnpm-workspace.yaml": "packages: [libs/*, '!libs/a']\n"}, []),
        (
            {
                **TESTED,
                "pnpm-workspace.yaml": "packages: [libs/*]\n",
                "package.json": package(scripts={"test": "pnpm -r --filter b test"}),
            },
            ["pnpm run test", "pnpm --recursive run test"],
        ),
        (
            {**TESTED, "package.json": package(scripts={"test": "turbo test"}, workspaces=["libs/*"])},
            ["npm run test"],
        ),
        (
            {
                **TESTED,
                "package.json": package(scripts={"test": "jest", "build": "tsc"}, workspaces=["libs/*"]),
            },
            ["npm run test", "npm run test --workspaces --if-present", "npm run build"],
        ),
        *[
            ({"package.json": package(scripts={name: "tsc"})}, [f"npm run {name}"])
            for name in ("types", "type-check", "check")
        ],
        (
            {"Cargo.toml": "[package]\n[workspace]\n"},
            ["cargo fmt --all --check", "cargo clippy --workspace", "cargo test --workspace"],
        ),
        (
            {"go.work": "go 1.22\nuse (\n\t./api // ours\n\t../elsewhere\n)\nuse ./cli\n"},
            ["go vet ./api/... ./cli/...", "go test ./api/... ./cli/..."],
        ),
        ({"Makefile": ".PHONY: check test\ncheck: lint test\ntest:\n\t./run\n"}, ["make check"]),
        ({"Makefile": "check:\n\tlint\ntest: build\n"}, ["make check", "make test"]),
        ({"Makefile": "test := 1\ntest-slow:\n"}, []),
        ({"justfile": "@test *args:\n  ./run\n"}, ["just test"]),
        ({"Makefile": "test:\n", "go.mod": ""}, ["go vet ./...", "go test ./..."]),
        ({"bun.lock": "", "a.test.ts": "import {test} from 'bun:test'"}, ["bun test"]),
        ({"bun.lock": "", "a.test.ts": "import {test} from 'vitest'"}, []),
        ({"Gemfile": "gem 'rspec'", "spec/a_spec.rb": ""}, ["bundle exec rspec"]),
        ({"Gemfile": "gem 'cocoapods'", "Rakefile": "# Rake::TestTask.new\ntask :docs"}, []),
        ({"Rakefile": "Rake::TestTask.new(:unit) do |t|\nend"}, ["rake unit"]),
        (
            {"Gemfile": "", "Rakefile": "Minitest::TestTask.create\nMinitest::TestTask.create(:'test:core')"},
            ["bundle exec rake test"],
        ),
        (
            {"package.json": package(scripts={"build": "vite"}), "bin/rails": "", "test/a_test.rb": ""},
            ["npm run build", "bin/rails test"],
        ),
        ({"composer.json": package(scripts={"test": "phpunit"})}, ["composer run-script --timeout=0 test"]),
        (
            {"composer.json": '{"require-dev": {"phpunit/phpunit": "*"}}', "phpunit.xml": ""},
            ["vendor/bin/phpunit"],
        ),
        ({"composer.json": "{}"}, []),
        ({"phpunit.xml.dist": ""}, ["phpunit"]),
        ({"pom.xml": ""}, ["mvn -B clean test"]),
        ({"pom.xml": "<modules>", "mvnw": ""}, ["./mvnw -B clean verify"]),
    ],
)
def test_workspaces_and_other_names_are_detected(tmp_path, files, expected):
    repo = Repo.empty(tmp_path / "project")
    for name, text in files.items():
        repo.write(name, text)
    found = detect(Project(str(repo)))
    assert [shlex.join([command["executable"], *command["args"]]) for command in found] == expected


def test_poetry_runs_the_tests_unless_the_checkout_has_an_environment(repo, tmp_path, monkeypatch):
    (tmp_path / "poetry").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    repo.write("poetry.lock", "").write("pytest.ini", "")
    profile = {"commands": detect(Project(str(repo)))}
    assert steps_for(profile, str(repo)) == [["poetry", "run", "python", "-m", "pytest"]]
    repo.write(".venv/pyvenv.cfg", "").write(".venv/bin/python", "")
    assert steps_for(profile, str(repo)) == [[".venv/bin/python", "-m", "pytest"]]


@pytest.mark.parametrize(
    ("given", "declared", "covers"),
    [
        ("uv run pytest -q -x", ".venv/bin/python -m pytest", True),
        ("npm test", "pnpm run test", True),
        ("sh -c 'ruff check && python3 -m unittest'", "python -m unittest discover", True),
        ("mvn test", "./mvnw -B clean test", True),
        ("mvn test -DskipTests", "mvn -B clean test", False),
        ("composer test", "composer run-script --timeout=0 test", True),
        ("php vendor/bin/phpunit", "vendor/bin/phpunit", True),
        ("pytest tests/test_easy.py", "python3 -m pytest", False),
        ("pytest -k fast", "python3 -m pytest", False),
        ("sh -c 'pytest || true'", "python3 -m pytest", False),
        ("sh -c 'exit 0 && pytest'", "python3 -m pytest", False),
    ],
)
def test_another_spelling_covers_a_check_and_a_narrower_command_does_not(given, declared, covers):
    assert (identity_of(shlex.split(declared)) in checks_in(shlex.split(given))) is covers


@pytest.mark.parametrize(
    ("patterns", "matches"),
    [
        *[
            ([pattern], True)
            for pattern in ("web", "web/", "./web/**", "/web", "*.ts", "web/**/*.{js,ts}", "web\\src")
        ],
        *[([pattern], False) for pattern in ("we", "web/*.ts", "*.md", "api/**")],
        (["web", "!*.ts"], False),
        (["!*.md"], True),
    ],
)
def test_path_patterns(patterns, matches):
    assert matches_any("web/src/app.ts", patterns) is matches
