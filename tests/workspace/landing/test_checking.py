"""Staying warm never changes a verdict."""

import json
import os

import pytest

from board_mcp.workspace.landing.tools import land_cards
from tests.support.landing import granted
from tests.support.repos import Repo

GENERATED = {"setup": "cp schema generated", "validate": 'grep -qx "$(cat uses)" generated'}


@pytest.fixture
def schema(project, repo):
    repo.write(".gitignore", "generated\n").write("schema", "id\nname\n").write("uses", "name")
    project.configure(**GENERATED)
    project.land(project.done({"first": "x\n"})[0])


def test_a_card_that_breaks_what_the_setup_generates_fails_its_checks(project, agent, schema):
    key, worktree = project.start()
    worktree.write("generated", "id\nname\n").write("schema", "id\n")
    assert granted(agent, "validate", card=key, run=True)[0]["code"] == "VALIDATION_FAILED"


def test_a_card_that_needs_the_setup_to_run_again_lands(project, schema):
    key, _ = project.done({"schema": "id\nname\nemail\n", "uses": "email"})
    assert project.land(key)["landing"]["state"] == "landed"


def test_cards_that_break_what_the_setup_generates_only_together_do_not_both_land(project, repo, schema):
    first, _ = project.done({"uses": "id"})
    second, _ = project.done({"schema": "name\n"})
    project.land(first)
    project.refused("LANDING_FAILED", second)


def test_what_an_earlier_run_built_does_not_pass_for_the_cards_code(project, repo):
    repo.write(".gitignore", "built\n").write("source", "1\n")
    project.configure(validate="cp source built; test -f built")
    project.land(project.done({"first": "x\n"})[0])
    key, worktree = project.start()
    (worktree.root / "source").rename(worktree.root / "built")
    project.finish(key)
    project.refused("LANDING_FAILED", key)


def test_an_included_file_follows_the_persons(project, repo):
    repo.write(".gitignore", ".env\n").write(".worktreeinclude", ".env\n").commit().write(".env", "OLD=1\n")
    project.land(project.done({"first": "x\n"})[0])
    repo.write(".env", "NEW=1\n")
    key, _ = project.done({"second": "x\n"}, validationCommands=["grep NEW .env"])
    assert project.land(key)["landing"]["state"] == "landed"


def test_an_install_runs_once_while_its_lock_file_stays(project, repo, tmp_path, monkeypatch):
    tools = Repo(tmp_path / "bin").write("npm", f"#!/bin/sh\necho >> {tmp_path}/installs; touch made\n")
    (tools.root / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    project.configure(setup="npm ci")
    for name in ("one", "two"):
        project.land(project.done({name: "x\n"})[0])
    assert (tmp_path / "installs").read_text() == "\n"
    assert len(list((tmp_path / "home/.board-mcp/landing").glob("*/checkout/api/made"))) == 1


def test_under_a_run_a_command_that_was_not_consented_to_is_not_run(project, agent, repo, tmp_path):
    config = json.dumps(
        {"validate": {"executable": "sh", "args": ["check.sh"]}, "setup": f"touch {tmp_path}/ran"}
    )
    changing, _ = project.done({"board-mcp.config.json": config})
    other, _ = project.done({"other": "x\n"})
    answers = land_cards(agent.app.workspace(writing=True), [changing, other], "run", ["sh check.sh"])
    assert answers[0]["refusal"]["code"] == "CHECKS_CHANGED"
    assert answers[1]["landing"]["state"] == "landed"
    assert not (tmp_path / "ran").exists()
    assert [item["card"] for item in agent("get_inbox")["items"]] == [changing]
