import shutil
import subprocess

import pytest

from board_mcp.workspace.checkout.clones import normal_origin
from tests.support.repos import Repo


@pytest.fixture
def titles(start_agent):
    return lambda folder: [card["title"] for card in start_agent(folder)("search_cards")["cards"]]


def test_worktrees_and_subfolders_share_the_board(agent, repo, titles, tmp_path):
    agent.add("Ours")
    repo.write("deep/er/file", "")
    for folder in (repo.root / "deep/er", repo.root / ".git", repo.add_worktree(tmp_path / "side")):
        assert titles(folder) == ["Ours"]


def test_the_worktrees_of_a_bare_repository_share_its_board(repo, start_agent, titles, tmp_path):
    bare = repo.clone_to(tmp_path / "shop/.bare", "--bare")
    (tmp_path / "shop/.git").write_text("gitdir: ./.bare\n")
    first = bare.add_worktree(tmp_path / "shop/one")
    assert start_agent(first).add("Ours") == "SHOP-1"
    assert (
        titles(bare.add_worktree(tmp_path / "shop/two"))
        == titles(tmp_path / "shop")
        == titles(bare)
        == ["Ours"]
    )
    assert len(start_agent(tmp_path / "shop").refused("CWD_REQUIRED", "get_next_task")["candidates"]) == 2


def test_clones_with_the_same_origin_share_it_and_no_credential_is_stored(
    repo, start_agent, titles, tmp_path, state
):
    first, second = repo.clone_to(tmp_path / "one"), repo.clone_to(tmp_path / "two")
    first.git("remote", "set-url", "origin", "https://me:secret@example.com/Team/Shop.git")
    second.git("remote", "set-url", "origin", "git@example.com:team/shop")
    start_agent(first).add("Ours")
    assert titles(second) == ["Ours"]
    assert "secret" not in (state / "workspaces.json").read_text()


@pytest.mark.parametrize(
    "url", ["ssh://git@example.com:22/a/b.git", "https://example.com/a/b/", "example.com:a/b.git"]
)
def test_origins_have_one_spelling(url):
    assert normal_origin(url, "/") == "example.com/a/b"


def test_the_board_and_a_claim_follow_a_moved_repository(agent, repo, start_agent, titles, tmp_path):
    key = agent.claimed("Ours")
    agent.close()
    moved = repo.root.rename(tmp_path / "renamed")
    assert start_agent(moved)("get_next_task")["card"]["key"] == key
    assert titles(Repo.with_tests(repo.root)) == []


def test_it_follows_a_move_that_copies(agent, repo, titles, tmp_path):
    agent.add("Ours")
    shutil.copytree(repo, tmp_path / "disk/api")
    shutil.rmtree(repo)
    assert titles(tmp_path / "disk/api") == ["Ours"]


def test_it_stays_when_a_folder_becomes_a_repository_and_gains_an_origin(start_agent, titles, tmp_path):
    (tmp_path / "plain/sub").mkdir(parents=True)
    agent = start_agent(tmp_path / "plain")
    agent.add("Ours")
    assert titles(tmp_path / "plain/sub") == ["Ours"]
    Repo.with_tests(tmp_path / "plain").git("remote", "add", "origin", "https://example.com/a")
    agent.add("Too")
    assert titles(tmp_path / "plain") == ["Ours", "Too"]


def test_copies_of_a_template_do_not_share(agent, repo, start_agent, titles, tmp_path):
    agent.add("Template")
    for name in ("one", "two"):
        subprocess.run(["cp", "-a", repo, tmp_path / name], check=True)
        start_agent(tmp_path / name).add(name)
    assert [titles(tmp_path / name) for name in ("api", "one", "two")] == [["Template"], ["one"], ["two"]]


def test_clones_of_a_template_part_when_their_origins_do(repo, start_agent, titles, tmp_path):
    first = repo.clone_to(tmp_path / "one")
    start_agent(first).add("First's")
    first.git("remote", "set-url", "origin", "https://example.com/one")
    second = repo.clone_to(tmp_path / "two")
    start_agent(second).add("Second's")
    third = repo.clone_to(tmp_path / "three")
    start_agent(third).add("Shared")
    third.git("remote", "remove", "origin")
    assert [titles(folder) for folder in (first, second, third)] == [["First's"], ["Second's", "Shared"], []]


def test_a_new_repository_at_a_deleted_ones_path_starts_afresh(agent, repo, titles):
    agent.add("Old")
    shutil.rmtree(repo)
    assert titles(Repo.with_tests(repo.root)) == []


def test_projects_with_one_name_get_their_own_names_and_prefixes(agent, start_agent, tmp_path):
    other = start_agent(Repo.empty(tmp_path / "elsewhere/api"))
    assert (agent.add(), other.add(), other("board_status")["board"]["name"]) == ("API-1", "API2-1", "api-2")


@pytest.mark.parametrize("where", ["home", "root"])
def test_started_outside_any_project_the_server_says_how_to_choose(start_server, home, repo, where):
    server = start_server(home if where == "home" else "/")
    message = server.refused("WORKSPACE_REQUIRED", "create_card", title="x")["message"]
    assert all(way in message for way in ("--workspace", "BOARD_MCP_WORKSPACE", "link_workspace"))
    assert server("board_status")["warnings"] == [message]
    server("link_workspace", cwd=str(repo))
    assert server.add() == "API-1"
    assert start_server("/", env={"BOARD_MCP_WORKSPACE": str(repo)}).keys() == ["API-1"]
    assert start_server("/", "--workspace", str(repo)).keys() == ["API-1"]


def test_a_repository_of_dotfiles_in_home_is_not_every_folders_project(home, start_agent):
    Repo.empty(home)
    (home / "notes").mkdir()
    assert start_agent(home / "notes").add() == "NOT-1"
