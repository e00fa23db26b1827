import json

import pytest


@pytest.fixture
def boards(agent):
    agent.add()
    for name in ("linked", "selected", "configured", "named"):
        agent("create_board", name=name)


def in_use(agent):
    status = agent("workspace_status")
    return status["board"]["name"], status["source"]


def test_precedence_is_argument_selection_link_config_repository(agent, repo, boards):
    assert in_use(agent) == ("api", "repository")
    repo.write("board-mcp.config.json", '\ufeff{"Board": "CONFIGURED", "org": "personal"}\r\n')
    assert in_use(agent) == ("configured", "config")
    agent("link_workspace", board="linked")
    assert in_use(agent) == ("linked", "link")
    agent("select_board", board="selected")
    assert in_use(agent) == ("selected", "selection")
    assert agent("call_write", tool="create_card", arguments={"title": "x"}, board="Named") == {
        "key": "NAM-1"
    }
    agent("link_workspace", board="api")
    assert in_use(agent) == ("api", "link")
    agent("unlink_workspace")
    assert in_use(agent) == ("configured", "config")


def test_a_selection_is_for_one_process_and_worktree(agent, start_agent, repo, boards, tmp_path):
    side = repo.add_worktree(tmp_path / "side")
    agent("select_board", board="selected")
    assert in_use(start_agent(repo)) == ("api", "repository")
    assert agent("workspace_status", cwd=str(side))["source"] == "repository"


def test_one_worktree_may_use_another_board_and_the_others_follow_the_main_one(
    agent, start_agent, repo, boards, tmp_path
):
    apart, follower = (start_agent(repo.add_worktree(tmp_path / name)) for name in ("apart", "follower"))
    apart("link_workspace", board="named")
    assert [in_use(each)[0] for each in (agent, apart, follower)] == ["api", "named", "api"]
    agent("link_workspace", board="linked")
    assert [in_use(each)[0] for each in (agent, apart, follower)] == ["linked", "named", "linked"]
    links = agent("list_workspace_links")["links"]
    assert [(link["root"], link["board"]) for link in links] == [
        (str(tmp_path / "apart"), "named"),
        (str(repo), "linked"),
    ]
    assert links[0]["linkedBy"] == agent("board_status")["user"] and links[0]["boardId"].startswith("b_")
    follower.refused("NOT_LINKED", "unlink_workspace")


def test_a_field_may_be_left_out_only_if_it_has_one_value(agent):
    agent.add()
    assert agent("link_workspace")["board"]["name"] == "api"
    agent("create_organization", name="Acme")
    assert agent.refused("ORGANIZATION_REQUIRED", "create_board", name="web")["candidates"] == [
        "Personal",
        "Acme",
    ]
    for name in ("web", "api"):
        agent("create_board", name=name, org="acme")
    agent.refused("ORGANIZATION_REQUIRED", "link_workspace")
    agent.refused("ORGANIZATION_REQUIRED", "link_workspace", board="api")
    assert agent.refused("BOARD_REQUIRED", "link_workspace", org="Acme")["candidates"] == ["web", "api"]
    assert agent.refused("BOARD_NOT_FOUND", "link_workspace", org="Personal", board="web")["candidates"] == [
        "api"
    ]
    assert [board["name"] for board in agent("list_boards")["boards"]] == ["api"]
    assert len(agent("list_boards", allOrganizations=True)["boards"]) == 3
    assert [org["name"] for org in agent("list_organizations")["organizations"]] == ["Personal", "Acme"]
    assert agent("link_workspace", board="acme/api")["board"]["org"] == "Acme"


def test_boards_have_unique_names_and_plain_prefixes(agent):
    assert agent("create_board", name="Web shop")["prefix"] == "WS"
    agent.refused("NAME_TAKEN", "create_board", name="web SHOP")
    agent.refused("NAME_TAKEN", "create_board", name="other", prefix="ws")
    agent.refused("INVALID_ARGUMENT", "create_board", name="other", prefix="A-1")


def test_linking_and_unlinking_wait_for_a_card_in_progress(agent, boards):
    agent("link_workspace", board="linked")
    key = agent.claimed()
    agent.refused("CARD_IN_PROGRESS", "link_workspace", board="named")
    agent.refused("CARD_IN_PROGRESS", "unlink_workspace")
    agent("release_card", card=key)
    assert agent("unlink_workspace")["source"] == "repository"


def test_a_link_whose_board_is_gone_is_stale_and_never_falls_back(agent, start_agent, repo, boards, state):
    agent("link_workspace", board="linked")
    agent.close()
    (state / "boards.db").unlink()
    later = start_agent(repo)
    later("create_board", name="linked")
    later.refused("LINK_STALE", "create_card", title="x")
    later.refused("LINK_STALE", "search_cards")
    assert (
        later("board_status")["link"]["stale"] is later("list_workspace_links")["links"][0]["stale"] is True
    )
    assert later("link_workspace", board="linked")["board"]["name"] == "linked"


@pytest.mark.parametrize("content", ["{broken", "[]", '{"board": 7}'])
def test_a_damaged_config_file_is_named_and_no_other_board_is_used(agent, repo, content):
    repo.write("board-mcp.config.json", content)
    assert "board-mcp.config.json" in agent.refused("FILE_DAMAGED", "create_card", title="x")["message"]


def test_a_misspelt_key_of_the_gate_is_not_passed_over(agent, repo):
    repo.write("board-mcp.config.json", json.dumps({"reveiw": "always"}))
    assert 'misspelt "review"' in agent.refused("FILE_DAMAGED", "get_next_task")["message"]


def test_an_unknown_config_key_is_warned_of(agent, repo):
    repo.write("board-mcp.config.json", json.dumps({"bord": "x"}))
    assert "bord" in agent("board_status")["warnings"][0]
