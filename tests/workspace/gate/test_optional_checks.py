"""A newly detected check never turns a green gate red, and what the gate does not run is named."""

import shlex

import pytest

from board_mcp.workspace.checks.setup import generating_steps, setup_steps
from tests.support.checks import configure, run_gate
from tests.support.landing import Project

WORKFLOW = "on: push\njobs:\n  ci:\n    steps:\n      - run: pyrefly check\n"


@pytest.fixture
def typed(repo, tmp_path, monkeypatch):
    """CI runs a type checker, which fails on a file that says WRONG."""
    program = tmp_path / "programs/pyrefly"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\n! grep -l WRONG *.py\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    repo.write(".github/workflows/ci.yml", WORKFLOW).commit()
    return program


def programs(agent):
    return [command["executable"] for command in agent("validation_status")["commands"]]


def test_one_that_is_not_installed_is_left_out_and_named(agent, typed):
    assert "pyrefly" in programs(agent)
    typed.unlink()
    assert "pyrefly" not in programs(agent)
    assert agent("validation_status")["unchecked"][0]["why"] == "is left out: it is not installed"


def test_one_that_fails_without_the_card_is_left_out_and_named(agent, repo, typed):
    repo.write("old.py", "# WRONG\n").commit()
    card = agent.claimed()
    repo.edit()
    assert run_gate(agent, card).status == 0
    assert agent.complete(card)["column"] == "Done"
    assert "`pyrefly check` is left out" in agent("get_card", card=card)["unverifiedClaims"][0]
    assert "pyrefly" not in programs(agent)
    assert "fails on the untouched code" in agent("validation_status")["unchecked"][0]["why"]


def test_one_that_the_card_breaks_fails_the_card(agent, repo, typed):
    card = agent.claimed()
    repo.write("new.py", "# WRONG\n")
    assert run_gate(agent, card).status == 1
    assert "pyrefly" in programs(agent)


def test_one_that_fails_on_the_target_does_not_stop_a_landing(agent, repo, typed, tmp_path):
    test = (repo.root / "test_app.py").read_text()
    project = Project(agent, tmp_path)
    (repo.root / "board-mcp.config.json").unlink()
    repo.write("test_app.py", test).write("old.py", "# WRONG\n").commit()
    absent = typed.rename(tmp_path / "absent")
    card, _ = project.done({"new.py": ""})
    absent.rename(typed)
    assert project.land(card)["landing"]["state"] == "landed"
    assert "pyrefly" not in programs(agent)


def test_an_agents_gate_is_not_held_for_a_check_that_has_never_passed(agent, repo, typed):
    agent("setup_validation", commands=[{"executable": "python3", "args": ["-m", "unittest"]}])
    assert "missing" not in agent("validation_status")


def test_what_only_ci_runs_is_named_with_the_line_that_adds_it(cli, agent, repo, typed):
    configure(repo, "true").commit()
    (check,) = agent("validation_status")["unchecked"]
    assert shlex.split(check["next"])[-6:] == ["validation", "setup", "--add", "--", "pyrefly", "check"]
    assert "`pyrefly check` runs in CI" in cli("run", "--dry-run", "--", "true")


def test_a_committed_gate_outranks_an_agents(agent, repo):
    agent("setup_validation", commands=[{"executable": "true"}])
    configure(repo, {"executable": "false"}).commit()
    assert programs(agent) == ["false"]
    agent.refused("OVERWRITE_REQUIRED", "setup_validation", commands=[{"executable": "true"}], overwrite=True)


def test_a_subproject_has_a_set_up_of_its_own(agent, repo):
    repo.write("web/package.json", '{"scripts": {"test": "jest"}}').write("web/package-lock.json", "{}")
    steps = setup_steps(agent.app.workspace(writing=False))
    assert steps == [["sh", "-c", "cd web && npm ci || true"]]
    assert generating_steps(steps) == []


def test_a_run_asks_for_checks_where_there_are_tests_that_it_cannot_run(cli, agent, repo):
    repo.write("test_app.py", "def test_value():\n    assert 1\n").commit()
    agent.add()
    assert "validation setup" in cli.refused("VALIDATION_SETUP_REQUIRED", "run", "--", "true")["next"]
