from concurrent.futures import ThreadPoolExecutor

import pytest

from board_mcp.board.code.steps import link_repository
from tests.support.approving import allow_always, approved, commit
from tests.support.repos import Repo


@pytest.fixture
def trusted(agent):
    """An agent that may make cards' branches."""
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "start_work", card=agent.add("Add login")))
    return agent


def test_nothing_happens_until_it_is_approved(agent, repo):
    card = agent.add("Add login")
    agent.refused("APPROVAL_REQUIRED", "start_work", card=card)
    assert agent("get_card", card=card)["column"] == "Todo" and repo.git("branch") == "* main"

    briefing = approved(agent, "start_work", card=card)
    assert briefing["card"]["column"] == "Doing" and "resumed" not in briefing
    assert repo.git("branch", "--show-current") == agent("get_card", card=card)["branch"] == "api-1-add-login"
    assert agent("start_work", card=card)["resumed"]


@pytest.mark.parametrize(
    ("title", "branch"),
    [
        ("--force $(id) ../x.lock", "api-2-force-id-x-lock"),
        ("Ação rápida", "api-2-acao-rapida"),
        ("登录", "api-2"),
        ("word " * 90, "api-2" + "-word" * 8),
    ],
)
def test_a_title_is_only_ever_a_name(trusted, title, branch):
    assert trusted("start_work", card=trusted.add(title))["branch"] == branch


@pytest.mark.parametrize("name", ["--orphan", "-", "a..b", "@{-1}", "HEAD", "+main", "a:b", "a\0"])
def test_a_given_name_never_becomes_an_option(agent, name):
    card = agent.add()
    for field in ("branch", "base"):
        assert agent.refused("INVALID_ARGUMENT", "start_work", card=card, **{field: name})["field"] == field


def test_a_worktree_keeps_agents_apart_through_the_whole_loop(trusted, start_agent, repo):
    repo.write("mine.txt", "the person's")
    worktree = Repo(trusted("start_work", card="1", worktree=True)["worktree"])
    assert worktree.root == repo.root.parent / "api.worktrees" / "api-1-add-login"
    start_agent(repo).refused("CARD_TAKEN", "start_work", card="1", worktree=True)
    worktree.edit()
    trusted.pass_checks("1")
    assert trusted.complete("1")["changedFileCount"] == 1
    commit(trusted, "1")
    assert worktree.git("rev-list", "--count", "main..") == "1"
    assert repo.git("status", "--short", "--branch").splitlines() == ["## main", "?? mine.txt"]


def test_agents_that_start_at_once_each_get_their_card_or_a_refusal(trusted, start_agent, repo):
    cards = [trusted.add(), trusted.add()] * 2
    agents = [start_agent(repo) for _ in cards]
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda a, c: a.attempt("start_work", {"card": c, "worktree": True})[0], agents, cards)
        )
    assert sorted(answer.get("code", "") for answer in answers) == ["", "", "CARD_TAKEN", "CARD_TAKEN"]
    assert len(repo.git("worktree", "list").splitlines()) == 3


def test_after_a_restart_it_returns_to_the_worktree_and_its_baseline(trusted, start_agent, repo):
    worktree = Repo(trusted("start_work", card="1", worktree=True)["worktree"]).edit()
    trusted("update_card", card="1", title="Renamed")
    trusted.close()
    again = start_agent(repo)
    briefing = again("start_work", card="1")
    assert briefing["resumed"] and briefing["worktree"] == str(worktree)
    assert again("commit_card", card="1")["files"] == ["M app.py"]


def test_a_claimed_card_takes_its_work_to_the_branch(trusted, repo):
    trusted("claim_card", card="1")
    repo.edit()
    trusted("start_work", card="1")
    assert trusted("commit_card", card="1")["files"] == ["M app.py"]


def test_a_branch_never_changes_under_another_card_nor_stacks_on_it(trusted, repo):
    trusted("start_work", card="1")
    repo.edit().commit()
    second = trusted.add()
    assert "worktree" in trusted.refused("WORKTREE_BUSY", "start_work", card=second)["next"]
    trusted("release_card", card="1")
    assert trusted("start_work", card=second)["base"] == "main"
    assert repo.git("rev-parse", "HEAD") == repo.git("rev-parse", "main")


def test_the_base_can_be_fetched_first(trusted, repo, tmp_path):
    origin = repo.clone_to(tmp_path / "origin")
    repo.git("remote", "add", "origin", origin)
    origin.edit().commit()
    trusted.refused("BRANCH_NOT_FOUND", "start_work", card="1", base="nowhere")
    trusted("start_work", card="1", fetch=True)
    assert repo.git("rev-parse", "HEAD") == origin.git("rev-parse", "HEAD")


def test_when_git_refuses_the_card_is_given_back(trusted, repo):
    repo.git("switch", "-qc", "side")
    repo.edit().commit().edit()
    trusted.refused("GIT_FAILED", "start_work", card="1", base="main")
    assert trusted("get_card", card="1")["column"] == "Todo"


def test_a_worktree_is_on_the_selected_board(trusted):
    trusted("create_board", name="Shop")
    trusted("select_board", board="Shop")
    briefing = trusted("start_work", card=trusted.add(), worktree=True)
    assert trusted("validate", card="SHOP-1", cwd=briefing["worktree"])["cwd"] == briefing["worktree"]


def test_the_repository_comes_from_the_card_among_those_linked(trusted, repo, tmp_path):
    repo.git("remote", "add", "origin", "git@github.com:Acme/api.git")
    for name in ("Acme/api", "Acme/web", "Other/web"):
        trusted.step(link_repository, name=name)
    unsaid = trusted.refused("REPOSITORY_AMBIGUOUS", "start_work", card="1")
    assert "names no repository" in unsaid["message"] and len(unsaid["candidates"]) == 3
    for_web = trusted.add(repository="web")
    assert trusted.refused("REPOSITORY_AMBIGUOUS", "start_work", card=for_web)["candidates"] == [
        "Acme/web",
        "Other/web",
    ]
    trusted.refused("REPOSITORY_NOT_FOUND", "start_work", card=trusted.add(repository="docs"))
    assert trusted("start_work", card=trusted.add(repository="API"))["repository"] == "Acme/api"

    trusted.refused("CLONE_REQUIRED", "start_work", card=for_web, repository="acme/web")
    web = Repo.with_tests(tmp_path / "web")
    web.git("remote", "add", "origin", "https://github.com/acme/web")
    trusted("link_workspace", board="api", cwd=str(web))
    assert approved(trusted, "start_work", card=for_web, repository="acme/web")["worktree"] == str(web)
