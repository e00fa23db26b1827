"""Reading a project once, and then only what has changed."""

import random

import pytest

from board_mcp.connectors.plane import syncing
from board_mcp.connectors.plane.client import Plane
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import NoAnswer
from tests.connectors.plane.test_claims import next_key


@pytest.fixture
def agent(plane, start_agent, repo, monkeypatch):
    """With pages of 100, where a project of more than 100 tasks counts as large."""
    plane.most_per_page = 100
    monkeypatch.setattr(syncing, "LARGE", 100)
    agent = start_agent(repo)
    agent("link_workspace", plane="ACME")
    return agent


def lists_read(plane):
    """The sizes of the pages of ACME's tasks that were asked for since the last time."""
    sizes = [
        int(r.query["per_page"]) for r in plane.requests if r.path.endswith(f"{plane.acme['id']}/work-items/")
    ]
    plane.requests.clear()
    return sizes


def listed(agent):
    cards = agent("plane_list_issues", limit=1000, order="oldest")["cards"]
    return [(int(card["key"][5:]), card["title"]) for card in cards]


def test_a_first_read_goes_on_across_calls(agent, plane, start_agent, repo, monkeypatch):
    plane.fill(350)
    monkeypatch.setattr(syncing, "READING_SECONDS", 0)
    monkeypatch.setattr(syncing, "READING_SECONDS_FOR_ONE_TASK", 0)
    assert "100 of 350" in agent.refused("BOARD_LOADING", "get_next_task")["message"]
    assert "ACME not read to the end" in agent("plane_get_issue", card="1")["childrenUnknown"]
    assert " of 350" in start_agent(repo)("board_status")["warnings"][0]
    plane.change(
        plane.of(plane.acme, "items")[-1], state="Todo", priority="urgent", assignees=[], name="Meanwhile"
    )
    agent.refused("BOARD_LOADING", "get_next_task")
    assert sum(agent("board_status")["counts"].values()) == 350
    assert agent("plane_list_issues", q="meanwhile")["total"] == 1


def test_a_page_that_takes_too_long_is_read_in_smaller_ones(agent, plane, monkeypatch):
    plane.fill(230)
    page = Plane.page

    def slow(client, path, size, **query):
        if query.get("cursor") == "100:1:0":
            raise NoAnswer("TIMED_OUT", "Too slow.", writing=False)
        return page(client, path, size, **query)

    monkeypatch.setattr(Plane, "page", slow)
    assert [number for number, _ in listed(agent)] == list(range(1, 231))


def test_a_large_project_is_not_listed_for_each_call_but_its_new_tasks_are_seen(agent, plane, monkeypatch):
    plane.fill(150)
    agent("board_status")
    lists_read(plane)
    plane.task(priority="urgent", parent=plane.of(plane.acme, "items")[0]["id"])
    assert agent("plane_get_issue", card="1")["children"][0]["key"] == "ACME-151"
    assert next_key(agent) == "ACME-26"
    assert lists_read(plane) == []
    later = clock.now() + syncing.LARGE_AGE + 1
    monkeypatch.setattr(clock, "now", lambda: later)
    agent("plane_get_issue", card="1")
    assert lists_read(plane) == [25]


def test_a_task_of_a_large_project_is_read_afresh_before_it_is_taken(agent, plane):
    for _ in range(101):
        plane.task(state="Backlog")
    closed, taken, free = plane.task(), plane.task(), plane.task(state="Backlog")
    agent("board_status")
    plane.change(closed, state="Done")
    plane.change(taken, state="In Progress", assignees=["ines"])
    plane.change(free, state="Todo")
    assert next_key(agent) == "ACME-104"
    assert plane.shows(closed) == ("Done", [])
    assert plane.comments(closed) + plane.comments(taken) == []


def test_the_cache_follows_any_changes(agent, plane):
    chance, items = random.Random(5), plane.of(plane.acme, "items")
    plane.fill(230)
    for turn in range(10):
        for item in chance.sample(items, chance.choice([0, 1, 30, 120])):
            plane.change(item, name=f"Turn {turn}")
        for item in chance.sample(items, chance.choice([0, 1, 4])):
            items.remove(item)
        plane.fill(chance.choice([0, 2, 5]))
        assert listed(agent) == [(item["sequence_id"], item["name"]) for item in items]


def test_the_cache_can_be_deleted_or_damaged(agent, plane, state):
    kept, gone = plane.task(), plane.task()
    next_key(agent)
    plane.of(plane.acme, "items").remove(gone)
    [cache] = state.glob("plane/*.cache")
    cache.write_bytes(b"damaged" * 1000)
    agent.refused("FILE_UNAVAILABLE", "my_work")
    assert agent("board_status")["counts"] == {"doing": 1}
    agent("release_card", card="1")
    assert plane.shows(kept) == ("Todo", [])


def test_projects_that_could_not_be_read_are_named_in_the_record(agent, plane):
    item = plane.task()
    agent("claim_card", card="1")
    agent.folder.edit()
    agent.pass_checks("1")
    plane.task(project=plane.ops)
    plane.fail("GET", f"{plane.ops['id']}/work-items/$")
    assert "Children in OPS were not checked" in agent.complete("1")["warnings"][0]
    assert "Children in OPS" in plane.comments(item)[-1]


def test_a_link_made_by_identifier_keeps_its_gate_when_that_is_changed_unseen(agent, plane, state):
    plane.task()
    links = state / "workspaces.json"
    links.write_text(links.read_text().replace(plane.acme["id"], "OLD"))
    agent.refused("GATE_REQUIRED", "plane_update_issue", card="ACME-1", state="Done")
    assert "identifier" in agent.refused("LINK_STALE", "get_next_task")["message"]
