"""Claims between machines, and what people do meanwhile. Each test also runs on a real Plane (worlds.py)."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.connectors.plane.worlds import USERS
from tests.support.agents import REPORT


def next_key(agent):
    return agent("get_next_task").get("card", {}).get("key")


def work_on(agent, card):
    agent("claim_card", card=card)
    agent.folder.edit()
    agent.pass_checks(card)


@pytest.mark.timeout(3600)
def test_each_race_of_three_users_has_exactly_one_holder(world, machine_of):
    agents = [machine_of(user) for user in USERS]
    start = threading.Barrier(len(agents))

    def race(agent, label):
        start.wait()
        return agent("get_next_task", agent=label).get("card", {}).get("key")

    with ThreadPoolExecutor(len(agents)) as pool:
        for number in range(int(os.environ.get("TEST_PLANE_RACES", 4))):
            task = world.task()
            taken = list(pool.map(race, agents, [f"race-{number}"] * len(agents)))
            assert [key for key in taken if key] == [task["key"]]
            assert world.shows(task) == ("In Progress", [USERS[taken.index(task["key"])]])
            assert world.comments(task) == [f"<p>Claimed by race-{number}.</p>"]


def test_a_claim_does_not_come_back_when_the_task_is_reopened_for_another(world, tomas, machine_of):
    task = world.task()
    work_on(tomas, task["key"])
    world.change(task, state="Done")
    world.change(task, state="In Progress", assignees=["ines"])
    assert "takenFrom" not in machine_of("ines")("claim_card", card=task["key"])
    assert (
        tomas.refused("CARD_TAKEN", "complete_card", card=task["key"], **REPORT)["holder"]["user"] == "ines"
    )
    assert world.shows(task) == ("In Progress", ["ines"])


def test_a_release_keeps_an_assignment_that_was_there_before(world, tomas):
    assigned, free = world.task(assignees=["tomas", "ines"]), world.task(assignees=["ines"])
    for task in (assigned, free):
        tomas("claim_card", card=task["key"])
        tomas("release_card", card=task["key"])
    assert world.shows(assigned) == ("Todo", ["ines", "tomas"])
    assert world.shows(free) == ("Todo", ["ines"])


def test_a_released_task_can_be_claimed_on_another_machine(world, tomas, machine_of):
    task = world.task()
    next_key(tomas)
    tomas("release_card", card=task["key"], note="Mind the *tax*")
    briefing = machine_of("ines")("get_next_task")
    assert briefing["comments"][0]["text"] == "Released.\n\nMind the *tax*"
    assert world.shows(task) == ("In Progress", ["ines"])
    assert len(world.comments(task)) == 3


def test_an_assignee_who_has_left_is_named_and_stops_nothing(world, tomas):
    claimed, added, replaced = (world.task(assignees=["ines", "marta"]) for _ in range(3))
    world.remove_member("ines")
    assert "took ines off" in tomas("claim_card", card=claimed["key"])["warnings"][0]
    assert (
        "took ines off" in tomas("plane_update_issue", card=added["key"], addAssignees=["me"])["warnings"][0]
    )
    assert world.shows(added) == ("Todo", ["marta", "tomas"])
    tomas("plane_update_issue", card=replaced["key"], addAssignees=["marta"], priority="low")
    assert world.shows(replaced) == ("Todo", ["ines", "marta"])


@pytest.mark.parametrize(
    ("state", "code", "advised"),
    [("Done", "CARD_DONE", "plane_add_comment"), ("Backlog", "CLAIM_REQUIRED", "claim_card")],
)
def test_a_refusal_says_that_a_person_changed_the_task(world, tomas, state, code, advised):
    task = world.task()
    work_on(tomas, task["key"])
    world.change(task, state=state)
    for tool, arguments in (("complete_card", REPORT), ("validate", {}), ("release_card", {})):
        refusal = tomas.refused(code, tool, card=task["key"], **arguments)
        assert f"marta moved {task['key']} to {state} in Plane" in refusal["message"]
        assert advised in refusal["next"]


def test_advice_names_only_tools_that_work_on_plane(world, tomas):
    task = world.task(state="Cancelled")
    advice = tomas.refused("CARD_DONE", "claim_card", card=task["key"])["next"]
    assert f'"plane_update_issue","arguments":{{"card":"{task["key"]}","state":"todo"}}' in advice
    tomas("plane_update_issue", card=task["key"], state="todo")
    assert next_key(tomas) == task["key"]


def test_an_open_child_in_another_project_holds_its_parent_back(world, machine_of):
    other = world.new_project()
    tomas, parent, claimed = machine_of("tomas"), world.task(priority="urgent"), world.task()
    world.adopt(parent, world.task(project=other))
    assert next_key(tomas) == claimed["key"]
    work_on(tomas, claimed["key"])
    child = world.task(project=other)
    world.adopt(claimed, child)
    assert tomas.refused("CHILDREN_OPEN", "complete_card", card=claimed["key"], **REPORT)["children"] == [
        child["key"]
    ]
    assert tomas("plane_get_issue", card=claimed["key"])["children"][0]["key"] == child["key"]
    world.change(child, state="Done")
    assert tomas.complete(claimed["key"])["column"] == "Done"


def test_a_blocker_added_during_the_claim_is_in_the_answer_and_the_record(world, tomas):
    task, blocker = world.task(), world.task()
    work_on(tomas, task["key"])
    world.block(task, blocker)
    said = f"blocked in Plane by {blocker['key']}"
    assert said in tomas.complete(task["key"])["warnings"][0]
    assert said in world.comments(task)[-1]


def test_the_gate_holds_after_the_project_is_renamed(world, tomas):
    task, new = world.task(), f"{world.prefix}X"
    work_on(tomas, task["key"])
    world.rename(new)
    tomas.refused("GATE_REQUIRED", "plane_update_issue", card=f"{new}-1", state="Done")
    assert tomas.complete(task["key"])["key"] == f"{new}-1"


def test_a_deleted_state_or_label_is_looked_up_again(world, tomas):
    task = world.task()
    tomas("plane_update_issue", card=task["key"], addLabels=["tmp"], createLabels=True)
    next_key(tomas)
    world.api("POST", "states/", {"name": "Ready", "group": "unstarted", "color": "#000", "default": False})
    world.delete("states", world.states()["Todo"])
    world.delete("labels", world.read(task)["labels"][0])
    other = world.task(state="Backlog")
    assert tomas("plane_update_issue", card=other["key"], addLabels=["tmp"], createLabels=True)["labels"] == [
        "tmp"
    ]
    assert tomas("release_card", card=task["key"])["column"] == "Ready"


def test_a_state_that_was_deleted_does_not_fail_a_release(world, tomas):
    task = world.task()
    next_key(tomas)
    world.api("POST", "states/", {"name": "Ready", "group": "unstarted", "color": "#000", "default": False})
    world.delete("states", world.states()["Todo"])
    assert tomas("release_card", card=task["key"], note="Once")["column"] == "Ready"
    assert len(world.comments(task)) == 2


def test_deleted_and_archived_tasks_leave_every_list(world, tomas):
    deleted, archived, kept = world.task(), world.task(state="Done"), world.task()
    assert tomas("board_status")["counts"] == {"todo": 2, "done": 1}
    world.delete("items", deleted["id"])
    world.archive(archived)
    assert tomas("board_status")["counts"] == {"todo": 1}
    assert next_key(tomas) == kept["key"]


def test_a_task_is_known_by_its_address(world, tomas):
    task = world.task()
    by_id = f"{world.url}/acme/projects/{task['project']}/issues/{task['id']}"
    assert tomas("plane_get_issue", card=by_id)["key"] == task["key"]
    assert (
        tomas("claim_card", card=f"{world.url}/acme/browse/{task['key']}/?x=1")["card"]["key"] == task["key"]
    )
    for address in (f"{world.url}/other/browse/{task['key']}/", f"{world.url}/acme/projects/"):
        tomas.refused("INVALID_ARGUMENT", "get_card", card=address)


def test_a_parent_loop_is_refused(world, tomas):
    top = world.task()
    bottom = world.task(parent=world.task(parent=top["id"])["id"])
    tomas.refused("DEPENDENCY_LOOP", "plane_update_issue", card=top["key"], parent=bottom["key"])
    assert world.read(top)["parent"] is None


def test_a_mention_is_said_to_notify_no_one(world, tomas):
    card = world.task()["key"]
    assert "notifies no one" in tomas("plane_add_comment", card=card, text="@ines look")["warnings"][0]
    assert "notifies no one" in tomas("add_comment", card=card, text="@ines see")["warnings"][0]
    assert "warnings" not in tomas("plane_add_comment", card=card, text="@decorator")


def test_a_task_from_claim_to_done_costs_ten_requests(world, tomas, requests, monkeypatch):
    # A ticket's watcher that wakes in the middle of the completion reads the task once more.
    monkeypatch.setattr("board_mcp.workspace.gate.delivery._LOOK_SECONDS", 600)
    costs = []
    for _ in range(3):
        world.task()
    for _ in range(3):
        requests.clear()
        card = next_key(tomas)
        tomas.folder.edit()
        tomas.pass_checks(card)
        tomas.complete(card)
        costs.append(len(requests))
    # The first also reads the members, and has no completion's reading of the projects to start from.
    assert costs[1:] == [10, 10]
