"""The task tools, on API v1 alone."""

import json
import re

import pytest

from board_mcp.connectors.plane import client
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import to_bytes
from tests.connectors.plane.routes import ID


def keys(answer):
    return [card["key"] for card in answer["cards"]]


def test_a_day_of_work_shows_no_id_and_no_html(agent, plane):
    epic, blocker = plane.task("Checkout"), plane.task("Back up", project=plane.ops)
    answers = [
        agent("plane_whoami"),
        agent("plane_list_projects"),
        agent("plane_get_project", project="storefront"),
        agent(
            "plane_create_issue",
            project="acme",
            title="Fix List<String>",
            description="**Bold**, <script>x()</script> & @ines",
            state="in progress",
            priority="HIGH",
            assignees=["Ines Vale", "me"],
            labels=["SEGURANCA"],
            parent="1",
            due="15 Jan 2027",
            cycle="current",
            modules=["search"],
        ),
        agent("plane_add_comment", card="acme-2", text="- [x] `a < b`"),
        agent("plane_link_issues", card="acme-2", relation="blocked_by", other="ops-1"),
        agent("plane_search_issues", q="list fix"),
        agent("plane_list_issues", project="ACME"),
        agent("plane_get_issue", card="ACME-1"),
        agent("plane_get_issue", card="acme-2", verbosity="detailed"),
    ]
    assert not re.search(f"{ID}|</?(p|div|strong|li)>", json.dumps(answers))
    assert answers[0]["api"] == "v1" and keys(answers[6]) == ["ACME-2"]
    assert answers[-2]["children"] == [{"key": "ACME-2", "title": "Fix List<String>", "state": "In Progress"}]
    task = answers[-1]
    assert task["description"] == "**Bold**, <script>x()</script> & @ines"
    assert (task["assignees"], task["labels"], task["due"]) == (
        ["ines", "marta"],
        ["segurança"],
        "2027-01-15",
    )
    assert (task["cycle"], task["modules"], task["parent"]["title"]) == (
        "Sprint 12",
        ["Search"],
        epic["name"],
    )
    assert task["blockedBy"] == [{"key": "OPS-1", "title": blocker["name"], "state": "Todo"}]
    assert [(comment["by"], comment["text"]) for comment in task["comments"]] == [("marta", "- [x] `a < b`")]
    stored = plane.of(plane.acme, "items")[-1]["description_html"]
    assert "&lt;script&gt;" in stored and f'entity_identifier="{plane.ids["ines"]}"' in stored


def test_adding_keeps_the_others_and_empty_values_clear(agent, plane):
    parent = plane.task()
    item = plane.task(assignees=["ines"], labels=["bug"], parent=parent["id"], target_date="2027-02-01")
    answer = agent("plane_update_issue", card="ACME-2", addLabels=["frontend"], addAssignees=["me"])
    assert (answer["labels"], answer["assignees"]) == (["bug", "frontend"], ["ines", "marta"])
    agent("plane_update_issue", card="ACME-2", cycle="Sprint 12", addModules=["Search"], description="Text")
    agent.refused("WOULD_ERASE", "plane_update_issue", card="ACME-2", assignees=[], parent=None, due="")
    agent("plane_update_issue", card="ACME-2", removeLabels=["bug"], assignees=[])
    agent("plane_update_issue", card="ACME-2", parent=None, due="")
    agent("plane_update_issue", card="ACME-2", cycle="", removeModules=["Search"], description="")
    assert (item["labels"], item["assignees"]) == ([plane.ids["frontend"]], [])
    assert (item["parent"], item["target_date"], item["description_html"]) == (None, None, "<p></p>")
    assert not any(plane.groups.values())


def test_a_description_keeps_what_markdown_cannot_say(agent, plane):
    image = '<image-component src="0b0e" width="35%"></image-component>'
    rich = f'<div><p><span data-text-color="red">Look</span></p>{image}</div>'
    item = plane.task(description_html=rich)
    shown = agent("plane_get_issue", card="ACME-1")["description"]
    assert shown == "Look\n\n![image](plane:1)"
    agent("plane_update_issue", card="ACME-1", title="Other", description=shown)
    assert plane.writes()[-1].json() == {"name": "Other"}
    agent("plane_update_issue", card="ACME-1", appendDescription="More")
    assert item["description_html"] == rich.replace("</div>", "<p>More</p></div>")
    agent("plane_update_issue", card="ACME-1", description=shown.replace("Look", "See"))
    assert "See" in item["description_html"] and image in item["description_html"]


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ({"state": "done", "assignee": "tomas", "priority": "urgent"}, [106, 76, 46, 16]),
        ({"open": False, "label": "none", "priority": "low"}, [94, 34]),
        ({"group": "cancelled", "q": "SHOP 12", "order": "oldest"}, [113, 125]),
        ({"q": "needle"}, [131]),
        ({"cycle": "current"}, [131]),
        ({"module": "search"}, [1]),
        ({"parent": "acme-1", "assignee": "none"}, [131]),
        ({"dueBy": "2027-01-09", "updatedSince": "2020-01-02"}, [131]),
    ],
)
def test_filters_are_applied_here_over_all_pages(agent, plane, filters, numbers):
    plane.most_per_page = 100
    plane.fill(130)
    first = plane.of(plane.acme, "items")[0]
    last = plane.task(description_html="<p>A <b>needle</b></p>", parent=first["id"], target_date="2027-01-09")
    plane.groups = {plane.ids["Sprint 12"]: [last["id"]], plane.ids["Search"]: [first["id"]]}
    answer = agent("plane_list_issues", project="ACME", **filters)
    assert keys(answer) == [f"ACME-{number}" for number in numbers]
    assert set(answer["appliedLocally"]) == set(filters) - {"order"}


@pytest.mark.parametrize("order", ["newest", "oldest", "priority", "updated", "due"])
def test_pages_hold_each_task_once_while_others_arrive(agent, plane, order):
    plane.fill(130)
    seen, cursor = [], ""
    while cursor is not None:
        page = agent("plane_list_issues", project="ACME", order=order, cursor=cursor)
        seen, cursor = seen + keys(page), page.get("nextCursor")
        plane.task(priority="urgent")
    assert len(seen) == len(set(seen)) and {f"ACME-{n}" for n in range(1, 131)} <= set(seen)


@pytest.mark.parametrize("most_per_page", [100, 1000])
def test_requests_and_sizes_meet_their_targets(agent, plane, most_per_page):
    plane.most_per_page = most_per_page
    plane.fill(130)
    agent("plane_list_issues", project="ACME", open=True)

    def counted(tool, **arguments):
        plane.requests.clear()
        return agent(tool, **arguments), len(plane.requests)

    changes = {"state": "Done", "addLabels": ["frontend"], "addAssignees": ["ines"]}
    assert counted("plane_update_issue", card="acme-130", **changes)[1] == 2
    everything, requests = counted("plane_list_issues", project="ACME", limit=130)
    assert len(everything["cards"]) == 130 and requests <= 2
    page, requests = counted("plane_list_issues", project="ACME")
    assert (len(page["cards"]), page["total"], requests) == (50, 130, 1) and len(to_bytes(page)) < 8000
    listing = Catalog(Settings({"toolsets": "plane"})).listing()
    assert len(listing) == 17 and len(to_bytes({"tools": listing})) < 9000


def test_ambiguous_and_unknown_names_give_candidates_and_change_nothing(agent, plane):
    plane.task()
    plane.add(plane.acme, "labels", name="Bug")

    def candidates(code, **changes):
        return agent.refused(code, "plane_update_issue", card="ACME-1", title="x", **changes)["candidates"]

    assert candidates("MEMBER_AMBIGUOUS", addAssignees=["Tomás"]) == ["tomas", "tomas.r"]
    assert candidates("LABEL_AMBIGUOUS", addLabels=["BUG"]) == ["bug", "Bug"]
    assert candidates("STATE_AMBIGUOUS", state="started") == ["In Progress", "In Review"]
    assert candidates("STATE_NOT_FOUND", state="Doen")[0] == "Done"
    assert candidates("MEMBER_NOT_FOUND", addAssignees=["olga"], addLabels=["new"], createLabels=True)
    assert agent.refused("PROJECT_REQUIRED", "plane_list_issues")["candidates"] == ["ACME", "OPS"]
    assert plane.writes() == []
    assert agent("plane_update_issue", card="ACME-1", addLabels=["Bug"])["labels"] == ["Bug"]


def test_what_is_new_in_plane_is_found_despite_the_cache(agent, plane):
    item = plane.task()
    agent("plane_get_project", project="ACME")
    item["labels"] = [plane.add(plane.acme, "labels", name="later")["id"]]
    assert agent("plane_get_issue", card="ACME-1")["labels"] == ["later"]
    plane.add(plane.acme, "labels", name="latest")
    answer = agent("plane_update_issue", card="ACME-1", addLabels=["latest", "own"], createLabels=True)
    assert answer["labels"] == ["later", "latest", "own"]


def test_creates_are_safe_to_retry(agent, plane, start_agent, monkeypatch):
    plane.lose_answer("POST", "work-items/$", times=2)
    agent.refused("CONNECTION_LOST", "plane_create_issue", project="ACME", title="Once")
    again = start_agent(agent.folder)("plane_create_issue", project="ACME", title="Once")
    assert (again["key"], again["existing"]) == ("ACME-1", True)
    plane.lose_answer("POST", "comments/$")
    for _ in range(2):
        agent("plane_add_comment", card="ACME-1", text="Once")
    assert plane.comments(plane.of(plane.acme, "items")[0]) == ["<p>Once</p>"]

    twin = {"project": "ACME", "title": "Once", "idempotencyKey": "twin"}
    assert [agent("plane_create_issue", **twin)["key"] for _ in range(2)] == ["ACME-2"] * 2
    agent.refused("IDEMPOTENCY_CONFLICT", "plane_create_issue", **{**twin, "title": "Other"})
    later = clock.now() + clock.HOUR
    monkeypatch.setattr(clock, "now", lambda: later)
    assert agent("plane_create_issue", project="ACME", title="Once")["key"] == "ACME-3"


def test_an_old_instance_is_reached_through_issues(agent, plane):
    plane.items_route, plane.has_relations = "issues", False
    key = agent("plane_create_issue", project="ACME", title="Old")["key"]
    plane.requests.clear()
    agent("plane_update_issue", card=key, priority="low")
    assert len(plane.requests) == 2
    assert "older than 1.3" in agent("plane_get_issue", card=key)["warning"]
    assert keys(agent("plane_search_issues", q="old")) == [key]


def test_a_loop_of_blockers_is_refused(agent, plane):
    first, second, third = (plane.task() for _ in range(3))
    plane.block(first, second)
    plane.block(second, third)
    agent.refused("DEPENDENCY_LOOP", "plane_link_issues", card="ACME-1", relation="blocking", other="3")
    assert plane.writes() == []


def test_a_list_past_the_limit_is_refused_on_its_first_page(agent, plane, monkeypatch):
    monkeypatch.setattr(client, "MOST_ROWS", 100)
    plane.fill(101)
    agent.refused("PLANE_LIST_TOO_LONG", "plane_list_issues", project="ACME", open=True)


def test_the_clients_of_one_process_share_its_cache(agent, plane, start_agent):
    plane.fill(6)
    agent("plane_list_issues", project="ACME")
    plane.requests.clear()
    start_agent(agent.folder)("plane_list_issues", project="ACME")
    assert len(plane.requests) == 1
