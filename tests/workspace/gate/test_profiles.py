import json
import shlex
import subprocess

import pytest

from tests.support.repos import PASSING_TEST, Repo

TRUE = [{"executable": "true", "args": []}]
FALSE = [{"executable": "false", "args": []}]


def package(*scripts, **others):
    return json.dumps({"scripts": dict.fromkeys(scripts, "run it"), **others})


def lines(answer):
    return [shlex.join([command["executable"], *command.get("args", [])]) for command in answer["commands"]]


@pytest.fixture
def project(tmp_path, start_agent):
    def make(files):
        repo = Repo.empty(tmp_path / "project")
        for name, text in files.items():
            repo.write(name, text)
        return start_agent(repo)

    return make


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"package.json": package("test", "validate"), "go.mod": ""}, ["npm run validate"]),
        (
            {"package.json": package("build", "start", "lint"), "pnpm-lock.yaml": ""},
            ["pnpm run lint", "pnpm run build"],
        ),
        (
            {"package.json": "\ufeff" + package("typecheck", packageManager="yarn@4.1.0")},
            ["yarn run typecheck"],
        ),
        (
            {"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})},
            [],
        ),
        ({"Cargo.toml": ""}, ["cargo fmt --check", "cargo clippy", "cargo test"]),
        ({"go.mod": "", "package.json": package("test")}, ["npm run test", "go vet ./...", "go test ./..."]),
        ({"manage.py": "import django", "requirements.txt": "pytest"}, ["python3 manage.py test"]),
        ({"manage.py": "import django", "requirements.txt": "pytest-django"}, ["python3 -m pytest"]),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, ["python3 -m pytest"]),
        ({"pyproject.toml": 'dev = ["pytest>=8"]'}, ["python3 -m pytest"]),
        ({"setup.cfg": "[tool:pytest]"}, ["python3 -m pytest"]),
        ({"requirements-dev.txt": "ruff\npytest==8\n"}, ["python3 -m pytest"]),
        ({"pytest.ini": "", ".venv/pyvenv.cfg": "", ".venv/bin/python": ""}, [".venv/bin/python -m pytest"]),
        (
            {"pyproject.toml": '# we do not use pytest\nname = "x"', "tests/test_x.py": "def test_x(): ..."},
            [],
        ),
        ({"Makefile": "all:", "manage.py": "print()"}, []),
    ],
)
def test_detection_goes_by_what_the_project_declares(project, files, expected):
    assert lines(project(files)("validation_status")) == expected


@pytest.mark.parametrize(
    "paths",
    [
        ["test_app.py"],
        ["tests/test_app.py"],
        ["tests/__init__.py", "tests/test_app.py"],
        ["tests/unit/test_app.py", "tests/slow/app_test.py"],
        ["src/pkg/__init__.py", "src/pkg/tests/__init__.py", "src/pkg/tests/test_app.py"],
    ],
)
def test_the_unittest_arguments_really_find_the_tests(project, paths):
    agent = project(
        {"app.py": "VALUE = 1", **{path: "" if "__init__" in path else PASSING_TEST for path in paths}}
    )
    runs = [
        subprocess.run(line, shell=True, cwd=agent.folder, capture_output=True, text=True)
        for line in lines(agent("validation_status"))
    ]
    assert all(run.returncode == 0 for run in runs)
    assert sum("Ran 1 test" in run.stderr for run in runs) == sum("__init__" not in path for path in paths)


def test_validate_neither_stores_a_detected_gate_nor_writes_to_the_repository(
    agent, start_agent, repo, tmp_path
):
    assert agent("validation_status")["state"] == "detected"
    agent("validate", card=agent.claimed())
    assert repo.git("status", "--porcelain", "--ignored") == ""
    status = start_agent(repo.add_worktree(tmp_path / "side"))("validation_status")
    assert (status["state"], status["author"]) == ("detected", "detected")


def test_a_worktree_uses_its_own_environment_or_else_the_main_checkouts(agent, repo, tmp_path):
    repo.write(".venv/pyvenv.cfg", "").write(".venv/bin/python", "")
    assert lines(agent("setup_validation")) == [".venv/bin/python -m unittest discover"]
    key, side = agent.claimed(), repo.add_worktree(tmp_path / "side")
    borrowed = f"{repo}/.venv/bin/python -m unittest discover"
    assert agent("validate", card=key, cwd=str(side))["commands"][0].endswith(f"-- {borrowed}")
    assert lines(agent("validation_status", cwd=str(side))) == [borrowed]
    side.write("venv/pyvenv.cfg", "").write("venv/bin/python", "")
    assert lines(agent("validation_status", cwd=str(side))) == ["venv/bin/python -m unittest discover"]


def test_setup_runs_nothing_and_an_agents_gate_is_warned_of(agent, tmp_path):
    assert (
        agent("setup_validation", commands=[{"executable": "touch", "args": [str(tmp_path / "ran")]}])[
            "author"
        ]
        == "agent"
    )
    assert not (tmp_path / "ran").exists()
    assert "An agent wrote this gate" in agent("board_status")["warnings"][0]


def test_the_users_gate_keeps_its_author_and_is_replaced_only_with_overwrite(agent, cli):
    cli("validation", "setup", "--yes", "--", "false")
    assert agent("setup_validation", commands=FALSE)["author"] == "user"
    agent.refused("OVERWRITE_REQUIRED", "setup_validation", commands=TRUE)
    assert agent("setup_validation", commands=TRUE, overwrite=True)["author"] == "agent"


def test_an_empty_gate_holds_only_while_nothing_is_detected(project):
    agent = project({})
    assert agent("setup_validation", commands=[])["commands"] == []
    agent.folder.write("go.mod", "")
    assert lines(agent("validation_status")) == ["go vet ./...", "go test ./..."]
    agent.refused("CHECKS_DETECTED", "setup_validation", commands=[], overwrite=True)


@pytest.mark.parametrize(
    "entry",
    [
        "make a && make b",
        {"shell": "make a && make b"},
        [{"Executable": "sh", "Args": ["-c", "make a && make b"]}],
    ],
)
def test_the_config_files_gate_is_adopted(agent, repo, entry):
    repo.write("board-mcp.config.json", json.dumps({"validate": entry}))
    profile = agent("setup_validation")
    assert (lines(profile), profile["author"]) == (["sh -c 'make a && make b'"], "config")
    agent.refused("OVERWRITE_REQUIRED", "setup_validation", commands=TRUE)


@pytest.mark.parametrize("entry", [7, {"executable": "x", "args": "y"}, {"command": "x"}])
def test_a_malformed_config_gate_is_named(agent, repo, entry):
    repo.write("board-mcp.config.json", json.dumps({"validate": entry}))
    assert "board-mcp.config.json" in agent.refused("FILE_DAMAGED", "validation_status")["message"]


def test_a_whole_line_given_as_the_executable_is_refused(agent):
    refusal = agent.refused("INVALID_ARGUMENT", "setup_validation", commands=[{"executable": "npm test"}])
    assert refusal["field"] == "commands[0].executable"
