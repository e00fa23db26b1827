"""Claims and the gate, on a Plane project."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from board_mcp.connectors.plane.board import claims, visit
from tests.connectors.plane.routes import FORBIDDEN, LIMITED
from tests.support.agents import REPORT
from tests.support.approving import commit
from tests.support.repos import Repo

TASK = r"work-items/[0-9a-f-]{36}/$"


@pytest.fixture
def agent(plane, start_agent, repo):
    agent = start_agent(repo)
    assert agent("link_workspace", plane="acme")["board"]["prefix"] == "ACME"
    return agent


@pytest.fixture
def elsewhere(plane, start_agent, tmp_path):
    """An agent on another machine, with the same key."""
    other = start_agent(Repo.with_tests(tmp_path / "far"), home=str(tmp_path / "far-state"))
    other("link_workspace", plane="ACME")
    return other


def next_key(agent):
    return agent("get_next_task").get("card", {}).get("key")


def work_on(agent, card):
    agent("claim_card", card=card)
    agent.folder.edit()
    agent.pass_checks(card)


def test_the_whole_loop_runs_on_planes_tasks(agent, plane, repo):
    epic = plane.task("Checkout", "Backlog", description_html="<p>The aim</p>")
    first = plane.task("Model", description_html="<p>Do <em>it</em></p>", parent=epic["id"], labels=["bug"])
    second = plane.task("Page", priority="urgent")
    plane.task("Theirs", priority="urgent", assignees=["ines"])
    plane.block(second, first)
    plane.add(first, "comments", comment_html="<p>Mind the tax</p>", actor=plane.ids["ines"])

    assert agent.refused("DEPENDENCIES_OPEN", "claim_card", card="acme-3")["waitsFor"] == ["ACME-2"]
    briefing = agent("get_next_task")
    card = briefing["card"]
    assert (card["key"], card["description"], card["labels"], card["priority"]) == (
        "ACME-2",
        "Do *it*",
        ["bug"],
        "none",
    )
    assert (briefing["parent"]["description"], briefing["comments"][0]["text"]) == ("The aim", "Mind the tax")
    assert briefing["dependents"] == [{"key": "ACME-3", "title": "Page"}]
    assert plane.shows(first) == ("In Progress", ["marta"])
    assert [row["key"] for row in agent("my_work")["active"]] == ["ACME-2"]
    agent("add_comment", card="2", text="Half *way*")

    repo.edit()
    agent.refused("VALIDATION_REQUIRED", "complete_card", card="ACME-2", **REPORT)
    agent.pass_checks("ACME-2")
    repo.edit()
    agent.refused("VALIDATION_REQUIRED", "complete_card", card="ACME-2", **REPORT)
    assert plane.shows(first)[0] == "In Progress"
    agent.pass_checks("ACME-2")
    done = agent.complete("ACME-2", report="Uses <T>\n```", unverifiedClaims=["Fast enough"])
    assert (done["column"], done["unblocked"][-1]["key"], plane.shows(first)[0]) == ("Done", "ACME-3", "Done")
    for part in (
        "Uses &lt;T&gt;",
        "test_app.py:8",
        "Verified: tested",
        "unittest",
        "app.py",
        "Fast enough",
    ):
        assert part in plane.comments(first)[-1]
    shown = agent("get_card", card="acme-2")
    assert (shown["verified"], shown["comments"][1]["text"], shown["commentCount"]) == (
        "tested",
        "Half *way*",
        3,
    )
    assert agent("get_next_task")["prerequisites"][0]["inThisWorktree"] is True
    assert "assigned to others" in agent("get_next_task", agent="second")["reason"]


def test_blockers_of_other_projects_and_of_parents_are_respected(agent, plane):
    parent, backup = plane.task(state="Backlog"), plane.task(project=plane.ops)
    plane.task(parent=parent["id"])
    plane.block(parent, backup)
    assert agent.refused("DEPENDENCIES_OPEN", "claim_card", card="2")["waitsFor"] == [
        "OPS-1 (through ACME-1)"
    ]
    assert next_key(agent) is None and agent("get_card", card="1")["dependsOn"] == ["OPS-1"]
    plane.change(backup, state="Cancelled")
    assert next_key(agent) == "ACME-2"


def test_a_blocker_that_cannot_be_read_counts_as_open_until_it_is_removed(agent, plane):
    plane.of(plane.ops, "members").clear()
    plane.block(plane.task(), plane.task(project=plane.ops, state="Done"))
    agent("plane_list_projects")
    assert "cannot read" in agent.refused("DEPENDENCIES_OPEN", "claim_card", card="1")["message"]
    plane.relations.clear()
    assert next_key(agent) == "ACME-1"


def test_loops_in_plane_neither_hang_nor_hide_work(agent, plane):
    first, second, parent = plane.task(state="Backlog"), plane.task(state="Backlog"), plane.task()
    first["parent"], second["parent"] = second["id"], first["id"]
    plane.block(parent, plane.task(parent=parent["id"]))
    assert agent("get_card", card="1")["key"] == "ACME-1" and next_key(agent) == "ACME-4"


def test_many_blocked_tasks_are_looked_through_over_several_calls(agent, plane):
    blocker = plane.task(priority="low")
    for _ in range(visit.MOST_EXAMINED + 2):
        plane.block(plane.task(priority="high"), blocker)
    assert "Call again" in agent("get_next_task")["reason"] and next_key(agent) == "ACME-1"


def test_agents_on_one_machine_never_share_a_task(agent, plane, start_agent, repo):
    for _ in range(4):
        plane.task()
    agents = [start_agent(repo) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        taken = list(pool.map(next_key, agents))
    assert sorted(filter(None, taken)) == ["ACME-1", "ACME-2", "ACME-3", "ACME-4"]
    agent.refused("CARD_TAKEN", "claim_card", card="ACME-1")
    agents[taken.index("ACME-2")].close()
    plane.requests.clear()
    assert agent("get_next_task")["resumed"] and plane.writes() == []


def test_the_loser_of_a_race_writes_nothing_to_the_task(agent, elsewhere, plane):
    item, _ = plane.task(), plane.task()
    # The rival gets its whole claim in after we chose the task, and before our comment.
    plane.when("POST", "comments/$", lambda request, serve: next_key(elsewhere) and serve())
    assert next_key(agent) == "ACME-2"
    assert len(plane.comments(item)) == 1
    assert [request.method for request in plane.writes() if request.path.endswith(f"{item['id']}/")] == [
        "PATCH"
    ]
    assert [row["key"] for row in agent("my_work")["active"]] == ["ACME-2"]


def test_a_claim_whose_machine_died_before_starting_the_task_lapses(agent, elsewhere, plane):
    item = plane.task()
    plane.fail("PATCH", TASK)
    elsewhere.refused("PLANE_FAILED", "get_next_task")
    plane.age(item, claims.YOUNG_SECONDS + 2)
    assert next_key(agent) == "ACME-1"
    elsewhere.refused("CARD_TAKEN", "claim_card", card="1")


def test_a_winner_that_was_held_up_claims_anew_before_it_writes(agent, plane, monkeypatch):
    plane.task()
    monkeypatch.setattr(claims.Bid, "is_late", property(lambda bid: len(plane.writes()) == 1))
    assert next_key(agent) == "ACME-1"
    assert [request.method for request in plane.writes()] == ["POST", "POST", "DELETE", "PATCH"]


def test_a_claim_ends_for_good_although_no_one_saw_the_task_leave_started(agent, elsewhere, plane):
    item = plane.task()
    work_on(agent, "ACME-1")
    plane.change(item, state="Todo")
    plane.change(item, state="In Progress")
    assert (
        "stopped in Plane" in agent.refused("CLAIM_REQUIRED", "complete_card", card="1", **REPORT)["message"]
    )
    assert "takenFrom" not in elsewhere("claim_card", card="1")


def test_another_machine_must_take_over_and_then_the_first_cannot_complete(agent, elsewhere, plane):
    item = plane.task()
    work_on(agent, "ACME-1")
    assert next_key(elsewhere) is None
    seen = elsewhere("my_work")
    assert seen["startedElsewhere"][0]["key"] == "ACME-1" and "unowned" not in seen
    assert elsewhere("get_card", card="1")["heldElsewhere"]["user"] == "marta"
    for tool in ("claim_card", "release_card"):
        elsewhere.refused("CARD_TAKEN", tool, card="ACME-1")
    assert (
        elsewhere("claim_card", card="ACME-1", takeOver=True, reason="It died")["takenFrom"]["user"]
        == "marta"
    )
    agent.refused("CARD_TAKEN", "complete_card", card="ACME-1", **REPORT)
    assert plane.shows(item)[0] == "In Progress" and agent("my_work")["active"] == []
    elsewhere("release_card", card="ACME-1")
    assert next_key(agent) == "ACME-1"


def test_what_people_do_in_plane_ends_a_claim(agent, plane):
    moved, given, deleted = plane.task(), plane.task(), plane.task()
    for card in "123":
        agent("claim_card", card=card)
        agent("validate", card=card)
    plane.change(moved, state="Backlog")
    plane.change(given, assignees=["ines"])
    plane.of(plane.acme, "items").remove(deleted)
    for card, code in (("1", "CLAIM_REQUIRED"), ("2", "CARD_TAKEN"), ("3", "CARD_NOT_FOUND")):
        agent.refused(code, "validate", card=card)
    agent("release_card", card="2")
    assert plane.shows(given) == ("In Progress", ["ines"]) and agent("my_work")["active"] == []


def test_release_moves_back_and_blocked_goes_to_the_backlog(agent, plane):
    item = plane.task(assignees=["ines"])
    agent("claim_card", card="1")
    assert agent("release_card", card="1", note="See *this*")["column"] == "Todo"
    assert plane.shows(item) == ("Todo", ["ines"]) and "<em>this</em>" in plane.comments(item)[-1]
    agent("claim_card", card="1")
    assert agent("release_card", card="1", blocked="No key")["column"] == "Backlog"
    assert "No key" in plane.comments(item)[-1] and agent("claim_card", card="1")["card"]["key"] == "ACME-1"


@pytest.mark.parametrize("moment", [("PATCH", TASK, FORBIDDEN), ("POST", "comments/$", FORBIDDEN)])
def test_a_claim_that_plane_refuses_is_undone(agent, plane, moment):
    item = plane.task()
    plane.fail(*moment)
    agent.refused("PLANE_FORBIDDEN", "get_next_task")
    assert plane.shows(item) == ("Todo", []) and agent("my_work")["active"] == []
    assert next_key(agent) == "ACME-1"


def go_down_after(plane, method, pattern):
    """Plane makes this write, but its answer is lost, and so is every one after it."""

    def serve_and_go_down(request, serve):
        serve()
        for each in ("GET", "POST", "PATCH", "DELETE"):
            plane.fail(each, "", None, times=9)

    plane.when(method, pattern, serve_and_go_down)


@pytest.mark.parametrize("moment", [("POST", "comments/$"), ("PATCH", TASK)])
def test_each_call_can_be_repeated_after_an_outage(agent, plane, moment):
    item, _ = plane.task(), plane.task()

    def twice(tool, **arguments):
        go_down_after(plane, *moment)
        agent.refused("CONNECTION_LOST", tool, **arguments)
        plane.recover()
        agent("board_status")
        return agent(tool, **arguments)

    assert twice("get_next_task")["card"]["key"] == "ACME-1"
    assert twice("release_card", card="1", note="Once")["column"] == "Todo"
    assert plane.shows(item) == ("Todo", [])
    work_on(agent, "ACME-1")
    assert twice("complete_card", card="1", **REPORT)["column"] == "Done"
    assert agent("get_card", card="1")["completion"]["ground"] == "receipt"
    assert len([html for html in plane.comments(item) if "Claimed" not in html]) == 2


def test_an_append_is_left_as_one_copy(agent, plane):
    item = plane.task(description_html="<p>once</p>")
    go_down_after(plane, "PATCH", TASK)
    agent.refused("CONNECTION_LOST", "plane_update_issue", card="1", appendDescription="once")
    plane.recover()
    agent("plane_update_issue", card="1", appendDescription="once")
    assert item["description_html"] == "<div><p>once</p><p>once</p></div>"


def test_a_claim_is_not_begun_with_too_few_requests_left(agent, plane):
    plane.task()
    agent("board_status")
    plane.rate_limit = 5
    assert agent.refused("RATE_LIMITED", "get_next_task")["retryAfter"] > 50
    assert plane.writes() == []


@pytest.mark.parametrize("moment", [("POST", "comments/$"), ("GET", "comments/$"), ("PATCH", TASK)])
def test_a_429_in_mid_claim_leaves_the_task_as_it_was(agent, plane, moment):
    item, _ = plane.task(), plane.task()
    for each in (moment, ("DELETE", "")):
        plane.fail(*each, (429, LIMITED, {"Retry-After": 56}))
    agent.refused("RATE_LIMITED", "get_next_task")
    assert plane.shows(item) == ("Todo", [])
    assert next_key(agent) == "ACME-1"


@pytest.mark.parametrize("moment", [("POST", "comments/$"), ("PATCH", TASK)])
def test_a_completion_that_fails_midway_can_be_repeated(agent, plane, moment):
    item = plane.task()
    work_on(agent, "ACME-1")
    plane.fail(*moment)
    agent.refused("PLANE_FAILED", "complete_card", card="ACME-1", **REPORT)
    assert plane.shows(item)[0] == "In Progress" and "completion" not in agent("get_card", card="1")
    agent.complete("ACME-1")
    assert plane.shows(item)[0] == "Done" and len(plane.comments(item)) == 2


def test_a_completion_whose_answer_is_lost_is_still_recorded(agent, plane):
    plane.task()
    work_on(agent, "ACME-1")
    plane.lose_answer("PATCH", TASK, times=2)
    agent.complete("ACME-1")
    assert agent("get_card", card="1")["completion"]["ground"] == "receipt"


def test_a_release_that_fails_keeps_the_claim(agent, plane):
    plane.task()
    next_key(agent)
    plane.fail("PATCH", TASK)
    agent.refused("PLANE_FAILED", "release_card", card="1", note="Once")
    assert len(agent("my_work")["active"]) == 1
    agent("release_card", card="1", note="Once")
    assert agent("get_card", card="1")["commentCount"] == 1


def test_open_children_stop_a_completion_and_a_person_can_override(agent, plane):
    item = plane.task()
    work_on(agent, "ACME-1")
    plane.task(parent=item["id"])
    agent.refused("CHILDREN_OPEN", "complete_card", card="ACME-1", **REPORT)
    assert agent.force_done("ACME-1")["verified"] == "override"
    assert plane.shows(item)[0] == "Done" and "without the gate" in plane.comments(item)[-1]


def test_no_plane_tool_completes_a_linked_projects_task(agent, plane, start_agent, tmp_path):
    plane.serve_v2()
    item, done = plane.task(), plane.ids["Done"]
    plane.task(project=plane.ops)

    def call(method, **arguments):
        return "plane_call", {"resource": "projects.work_items", "method": method, "arguments": arguments}

    for tool, arguments in (
        ("plane_update_issue", {"card": "1", "state": "completed"}),
        ("plane_create_issue", {"title": "x", "state": "Done"}),
        ("plane_update_work_item", {"card": "ACME-1", "state_id": done}),
        ("plane_create_work_item", {"name": "x", "state": "done"}),
        call("update", work_item=item["id"], state_id=done, project=plane.acme["id"]),
        call("upsert", name="x", state="DONE"),
        call("bulk_update", items=[{"id": item["id"], "state_id": done}]),
    ):
        agent.refused("GATE_REQUIRED", tool, **arguments)
    assert plane.writes() == []
    agent("plane_update_issue", card="OPS-1", state="Done")
    start_agent(Repo.with_tests(tmp_path / "other"))("plane_update_issue", card="ACME-1", state="Done")


def test_what_plane_cannot_serve_names_the_tool_that_can(agent, plane):
    for tool, arguments, other in (
        ("create_card", {"title": "x"}, "plane_create_issue"),
        ("move_card", {"card": "1", "column": "Done"}, "plane_update_issue"),
        ("search_cards", {}, "plane_list_issues"),
    ):
        assert other in agent.refused("NOT_ON_PLANE", tool, **arguments)["message"]
    assert "plane_get_issue" in agent.refused("CARD_NOT_FOUND", "get_card", card="OPS-1")["next"]


def test_a_link_shows_its_state_and_can_be_removed_when_plane_is_down(agent, plane):
    plane.fill(6)
    next_key(agent)
    assert agent("board_status")["counts"] == {
        "backlog": 1,
        "doing": 2,
        "review": 1,
        "done": 1,
        "cancelled": 1,
    }
    agent.refused("CARD_IN_PROGRESS", "unlink_workspace")
    plane.fail("GET", "", times=20)
    assert agent("board_status")["code"] == "BOARD_UNREACHABLE"
    assert agent("unlink_workspace")["server"] == "embedded"


def test_an_old_plane_warns_that_blockers_are_unknown(agent, plane):
    plane.has_relations = False
    plane.task()
    assert "Blockers were not checked" in agent("get_next_task")["warnings"][0]


def test_boards_can_be_listed_and_linked_again(agent, plane):
    agent("create_board", name="ACME")
    assert [board["name"] for board in agent("list_boards")["boards"]] == ["ACME"]
    assert agent("link_workspace", board="ACME")["server"] == "embedded"
    assert agent.add().endswith("-1")
    assert agent("plane_create_issue", project="ACME", title="x", state="Done")["state"] == "Done"


def test_a_completed_task_can_be_committed(agent, plane, repo):
    plane.task("Mend it")
    work_on(agent, "ACME-1")
    agent.complete("ACME-1")
    commit(agent, "ACME-1")
    assert "ACME-1" in repo.git("log", "-1", "--format=%B")
    assert len(agent("get_card", card="ACME-1")["commits"]) == 1
