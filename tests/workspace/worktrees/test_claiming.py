import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from board_mcp.workspace.checks.setup import is_set_up, note_set_up, setup_steps
from tests.support.agents import Agent
from tests.support.approving import allow_always, approved
from tests.support.checks import check_in
from tests.support.repos import Repo


@pytest.fixture
def trusted(agent):
    """An agent that may make cards' branches, with the card API-1 ready."""
    agent.add("Add login")
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "get_next_task", worktree=True))
    return agent


def test_nothing_is_claimed_until_the_worktree_is_approved(agent, repo):
    card = agent.add("Add login")
    agent.refused("APPROVAL_REQUIRED", "get_next_task", worktree=True)
    assert agent("get_card", card=card)["column"] == "Todo"
    briefing = approved(agent, "claim_card", card=card, worktree=True)
    assert briefing["worktree"] == f"{repo}.worktrees/api-1-add-login"


def test_agents_that_ask_at_once_each_get_another_card(trusted, start_agent, repo):
    trusted.add(), trusted.add()
    agents = [start_agent(repo) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda agent: agent("get_next_task", worktree=True), agents))
    assert sorted(answer.get("card", {}).get("key", "") for answer in answers) == [
        "",
        "API-1",
        "API-2",
        "API-3",
    ]


def test_a_remote_branch_is_a_base(trusted, repo, tmp_path):
    origin = repo.clone_to(tmp_path / "origin").edit("theirs.txt").commit()
    repo.git("remote", "add", "--fetch", "origin", origin)
    repo.edit().commit()
    trusted.refused("BRANCH_NOT_FOUND", "get_next_task", worktree=True, base="origin/mian")
    briefing = trusted("get_next_task", worktree=True, base="origin/main")
    assert Repo(briefing["worktree"]).git("rev-parse", "HEAD") == origin.git("rev-parse", "HEAD")
    assert briefing["base"] == "main"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get_next_task", {}),
        ("get_next_task", {"cwd": "."}),
        ("get_next_task", {"worktree": True}),
        ("claim_card", {"card": "1"}),
        ("claim_card", {"card": "1", "cwd": ".", "agent": "another"}),
    ],
)
def test_after_a_restart_in_the_main_checkout_the_work_goes_on_in_its_worktree(
    trusted, start_agent, repo, tool, arguments
):
    worktree = Repo(trusted("get_next_task", worktree=True)["worktree"]).edit()
    trusted.add(priority="urgent")
    trusted.close()
    again = start_agent(repo)
    briefing = again(tool, **arguments)
    assert (briefing["card"]["key"], briefing["worktree"]) == ("API-1", str(worktree))
    assert again("commit_card", card="1")["files"] == ["M app.py"]


def test_a_released_card_leads_back_to_its_worktree(trusted, start_agent, repo, tmp_path):
    worktree = trusted("get_next_task", worktree=True)["worktree"]
    trusted("release_card", card="1")
    assert trusted("get_next_task", cwd=str(repo))["worktree"] == worktree
    trusted("release_card", card="1")
    elsewhere = start_agent(repo.add_worktree(tmp_path / "side"))("get_next_task", cwd=".")
    assert "api-1-add-login" in elsewhere["warnings"][0]


def test_a_worktree_that_was_deleted_is_made_again_from_its_branch(trusted, start_agent, repo):
    worktree = Repo(trusted("get_next_task", worktree=True)["worktree"]).edit().commit("Half of it")
    trusted.close()
    shutil.rmtree(worktree)
    briefing = start_agent(repo)("get_next_task")
    assert briefing["worktree"] == str(worktree)
    assert worktree.git("log", "-1", "--format=%s") == "Half of it"
    assert "made again" in briefing["warnings"][0]


@pytest.mark.parametrize("where", [{}, {"worktree": True}])
def test_an_agent_that_forgot_its_card_is_not_given_a_second(trusted, where):
    trusted.add(), trusted.add()
    trusted("get_next_task", **where)
    answer = trusted("get_next_task", **where)
    assert "card" not in answer
    assert answer["next"] == 'claim_card({"card":"API-1"})'
    assert trusted("claim_card", card="API-1")["resumed"]
    assert trusted("get_next_task", agent="second", **where)["card"]["key"] == "API-2"
    assert trusted("claim_card", card="API-3", **where)["card"]["key"] == "API-3"


def test_a_live_holders_worktree_can_be_taken_over(trusted, start_agent, repo):
    worktree, other = trusted("get_next_task", worktree=True)["worktree"], start_agent(repo)
    other.refused("INVALID_ARGUMENT", "claim_card", card="1", worktree=True, takeOver=True)
    assert (
        other("claim_card", card="1", worktree=True, takeOver=True, reason="It died")["worktree"] == worktree
    )


def test_a_worktree_gets_its_submodules_with_no_network(trusted, repo, tmp_path):
    library = Repo.with_tests(tmp_path / "library")
    repo.git("submodule", "add", "--quiet", library, "vendor/lib")
    repo.commit()
    shutil.rmtree(library)
    submodule = Repo(trusted("get_next_task", worktree=True)["worktree"] + "/vendor/lib")
    assert (submodule.root / "app.py").exists()
    assert submodule.git("remote", "get-url", "origin") == str(library)
    assert repo.git("config", "submodule.vendor/lib.url") == str(library)


def test_a_worktree_gets_the_ignored_files_that_are_named_but_never_an_environment(trusted, repo):
    copied = [".env", "config/local ü.json"]
    left = ["env/pyvenv.cfg", "env/lib/a.json", "web/node_modules/a.json", "target/a.json", "unnamed.log"]
    repo.write(".gitignore", ".env\nconfig\nenv\nnode_modules\ntarget\n*.log\n")
    repo.write(".worktreeinclude", ".env\r\n*.json\r\nenv\r\n").commit()
    for name in (*copied, *left, "not-ignored.json"):
        repo.write(name, "x")
    root = Repo(trusted("get_next_task", worktree=True)["worktree"]).root
    assert [name for name in (*copied, *left, "not-ignored.json") if (root / name).exists()] == copied


def test_the_briefing_sends_the_agent_to_its_new_worktree(trusted):
    assert "Edit only in `worktree`" in trusted("get_next_task", worktree=True)["toComplete"]


@pytest.mark.parametrize(
    ("declaration", "text"),
    [
        ("pyproject.toml", '[tool.hatch]\nbuild.hooks.vcs.version-file = "src/app/_version.py"\n'),
        ("pyproject.toml", "[tool.setuptools_scm]\nversion_file = './src/app/_version.py'\n"),
        ("setup.py", 'setup(use_scm_version={"write_to": "src/app/_version.py"}, version_file="../x")\n'),
    ],
)
def test_a_worktree_gets_the_version_file_that_an_install_wrote(trusted, repo, declaration, text):
    repo.write(".gitignore", "_version.py\n").write(declaration, text).commit()
    repo.write("src/app/_version.py", "version = '1.2'\n")
    root = Repo(trusted("get_next_task", worktree=True)["worktree"]).root
    assert (root / "src/app/_version.py").read_text() == "version = '1.2'\n"


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        ({"uv.lock": "", "pnpm-lock.yaml": ""}, ["uv sync --frozen", "pnpm install --frozen-lockfile"]),
        ({"yarn.lock": "__metadata:\n  version: 8"}, ["yarn install --immutable"]),
        ({"package-lock.json": "", "board-mcp.config.json": '{"Setup": "make deps"}'}, ["sh -c 'make deps'"]),
        ({"package-lock.json": "", "board-mcp.config.json": '{"setup": []}'}, None),
        ({"pyproject.toml": ""}, None),
        ({"composer.lock": "", "Gemfile": "gem 'cocoapods'"}, ["composer install --no-interaction"]),
        (
            {
                "Gemfile": "",
                ".rspec": "",
                "package.json": '{"scripts": {"test": "a"}, "dependencies": {"a": "1"}}',
            },
            ["bundle install", "npm install --no-package-lock"],
        ),
    ],
)
def test_the_briefing_has_the_set_up_lines(trusted, repo, files, lines):
    for name, content in files.items():
        repo.write(name, content)
    repo.commit()
    assert trusted("get_next_task", worktree=True).get("setup") == lines


def test_poetry_installs_into_the_worktree_and_not_into_an_active_environment(repo, tmp_path, monkeypatch):
    (tmp_path / "poetry").write_text(
        '#!/bin/sh\necho "$VIRTUAL_ENV$CONDA_PREFIX$POETRY_VIRTUALENVS_IN_PROJECT"\n'
    )
    (tmp_path / "poetry").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("VIRTUAL_ENV", "/the/users/own")
    monkeypatch.setenv("CONDA_PREFIX", "/the/users/own")
    repo.write("poetry.lock", "")
    with Agent(repo.root) as agent:
        (words,) = setup_steps(agent.app.workspace(writing=True))
    assert check_in(repo, *words).log == "true\n"


def test_a_new_class_calls_for_a_new_class_map(agent, repo):
    repo.write("composer.json", '{"autoload": {"classmap": ["src"]}}')
    workspace, steps = agent.app.workspace(writing=True), [["composer", "install"]]
    note_set_up(workspace, steps)
    assert is_set_up(workspace, steps)
    repo.write("src/Tax.php", "<?php")
    assert not is_set_up(workspace, steps)


def test_a_worktree_gets_bundlers_settings(trusted, repo):
    repo.write(".gitignore", ".bundle\n").commit().write(".bundle/config", "BUNDLE_PATH: vendor/bundle\n")
    assert (Repo(trusted("get_next_task", worktree=True)["worktree"]).root / ".bundle/config").exists()


def test_the_server_runs_the_set_up_once_it_is_approved(trusted, repo):
    repo.write("board-mcp.config.json", json.dumps({"setup": "echo once >> installed"})).commit()
    root = Repo(trusted("get_next_task", worktree=True)["worktree"]).root
    assert approved(trusted, "set_up_worktree", card="1")["status"] == "ready"
    trusted("set_up_worktree", card="1")
    assert (root / "installed").read_text() == "once\n"
    assert "setup" not in trusted("claim_card", card="1")


def test_a_set_up_that_fails_says_why(trusted, repo):
    repo.write("board-mcp.config.json", json.dumps({"setup": {"executable": "no-such-installer"}})).commit()
    trusted("get_next_task", worktree=True)
    allow_always(trusted, trusted.refused("APPROVAL_REQUIRED", "set_up_worktree", card="1"))
    assert "not on PATH" in trusted.refused("SETUP_FAILED", "set_up_worktree", card="1")["message"]


def test_find_tools_leads_to_worktrees(agent):
    assert "start_work" in [tool["name"] for tool in agent("find_tools", q="worktree")["tools"]]


def test_a_worktree_that_was_made_for_another_board_is_linked_to_it(trusted, start_agent):
    trusted("create_board", name="Shop")
    trusted("call_write", tool="create_card", arguments={"title": "Cart"}, board="Shop")
    briefing = trusted("call_write", tool="get_next_task", arguments={"worktree": True}, board="Shop")
    assert start_agent(briefing["worktree"])("get_card", card="1")["key"] == "SHOP-1"
