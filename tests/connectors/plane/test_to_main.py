"""A task's way to main: worktrees, holds, questions, pull requests, landing and `run`."""

import json

import pytest

from board_mcp.board.inbox.reviews import accept_card
from board_mcp.connectors.plane import logins
from board_mcp.toolkit.calls import Call
from tests.connectors.github.conftest import github  # noqa: F401
from tests.connectors.plane.test_claims import next_key, work_on
from tests.crew.conftest import runs  # noqa: F401
from tests.support.agents import REPORT
from tests.support.landing import Project, granted
from tests.support.repos import Repo

TOKEN = "ghp_" + "a1B2" * 9


def started(agent, /, **arguments):
    briefing, refused = granted(agent, "get_next_task", worktree=True, **arguments)
    assert not refused, briefing
    return briefing["card"]["key"], Repo(briefing["worktree"])


@pytest.fixture
def linked(world, agent):
    """The usual agent, and so the command line, in the world's project."""
    logins.store(agent.app.machine, logins.Login(world.url, "acme", world.keys["tomas"], ""))
    agent("link_workspace", plane=world.prefix)
    return agent


@pytest.fixture
def agent(start_agent, repo):
    return start_agent(repo)


def test_a_held_completion_waits_with_its_whole_record_in_plane(world, tomas):
    task, dependent = world.task(), world.task()
    world.block(dependent, task)
    next_key(tomas)
    tests = (tomas.folder.root / "test_app.py").read_text()
    more = "\n    def test_more(self):\n        pass\n"
    tomas.folder.write(
        "test_app.py", tests.replace("    def test", "    @unittest.skip('later')\n    def test") + more
    )
    tomas.pass_checks(task["key"])
    assert tomas.complete(task["key"], unverifiedClaims=["Fast enough"])["held"]
    assert world.shows(task) == ("In Progress", ["tomas"])
    for part in ("Held for a person", "test_app.py", "Fast enough", "1 skipped", f"review {task['key']}"):
        assert part in world.comments(task)[-1]
    world.change(task, priority="low")
    assert next_key(tomas) is None
    assert [item["kind"] for item in tomas("get_inbox")["items"]] == ["review"]
    tomas.refused("GATE_REQUIRED", "plane_update_issue", card=task["key"], state="Done")
    tomas.refused("CARD_HELD", "plane_update_issue", card=task["key"], state="Cancelled")

    with Call(client="cli"):
        tomas.step(accept_card, card=task["key"])
    assert world.shows(task)[0] == "Done"
    assert "accepted by tomas" in world.comments(task)[-1]
    assert next_key(tomas) == dependent["key"]


def test_the_inbox_leaves_out_other_peoples_reviews(world, tomas):
    world.api("POST", "states/", {"name": "In Review", "group": "started", "color": "#000", "default": False})
    world.task(state="In Review", assignees=["ines"])
    assert tomas("get_inbox")["total"] == 0


def test_a_question_is_a_comment_and_a_persons_reply_answers_it(world, tomas):
    task = world.task()
    next_key(tomas)
    tomas("ask_user", card=task["key"], question="Which colour?", options=["Red", "Blue"])
    assert "Which colour?" in world.comments(task)[-1]
    assert [item["kind"] for item in tomas("get_inbox")["items"]] == ["question"]
    world.say(task, "2")
    [asked] = tomas("get_next_task")["questions"]
    assert (asked["answer"], asked["answeredBy"]) == ("Blue", "marta")
    tomas("ask_user", card=task["key"], question="How dark?")
    tomas("answer_question", card=task["key"], text="Navy")
    assert "Navy" in world.comments(task)[-1]


def test_a_persons_comment_stops_a_completion_once(world, tomas):
    task = world.task()
    work_on(tomas, task["key"])
    world.say(task, "Do not merge yet")
    unread = tomas.refused("COMMENT_UNREAD", "complete_card", card=task["key"], **REPORT)["unread"]
    assert [(note["by"], note["text"]) for note in unread] == [("marta", "Do not merge yet")]
    assert tomas.complete(task["key"])["column"] == "Done"


def test_a_review_that_asks_for_changes_reopens_the_task(world, tomas):
    task = world.task()
    work_on(tomas, task["key"])
    tomas.complete(task["key"])
    line = {"file": "app.py", "line": 1, "text": "Name it"}
    tomas(
        "review_card", card=task["key"], verdict="changes", text="Not yet", comments=[line], agent="reviewer"
    )
    assert world.shows(task) == ("In Progress", ["tomas"])
    assert "app.py:1" in world.comments(task)[-1]
    assert tomas("get_next_task")["sentBack"][0]["text"] == "Not yet"


def test_a_blocked_task_waits_in_the_backlog_until_the_mark_is_cleared(world, tomas):
    task = world.task()
    tomas("update_card", card=task["key"], blocked="No key")
    assert world.shows(task)[0] == "Backlog"
    assert tomas("get_inbox")["items"][0]["text"] == "No key"
    tomas("update_card", card=task["key"], blocked="")
    assert next_key(tomas) == task["key"]
    assert (
        "plane_update_issue" in tomas.refused("NOT_ON_PLANE", "update_card", card="1", title="x")["message"]
    )


def test_no_secret_reaches_plane(world, tomas):
    task, text = world.task(description_html="<p>Old</p>"), f"Use {TOKEN}"
    card = task["key"]
    tomas("claim_card", card=card, takeOver=True, reason=text)
    tomas("plane_update_issue", card=card, title=text, description=f"Old\n\n{text}", appendDescription=text)
    for tool in ("add_comment", "plane_add_comment"):
        tomas(tool, card=card, text=f"{tool}: {text}")
    tomas("ask_user", card=card, question=text)
    tomas("release_card", card=card, note=text)
    assert len(world.comments(task)) == 5
    assert TOKEN not in json.dumps([world.read(task), world.comments(task)])


def test_tasks_land_from_worktrees_and_a_conflict_goes_back(world, linked, tmp_path):
    project = Project(linked, tmp_path)
    first, second, dependent = world.task(), world.task(), world.task()
    world.block(dependent, first)
    worktrees = dict(started(linked, agent=label) for label in ("a", "b"))
    for key, worktree in worktrees.items():
        worktree.write("notes.txt", project.notes(line_3=key))
        project.finish(key)
    assert "card" not in linked("get_next_task", worktree=True)
    assert project.land(first["key"])["landing"]["state"] == "landed"
    assert "Landed on" in world.comments(first)[-1]

    project.refused("LANDING_CONFLICT", second["key"])
    assert world.shows(second) == ("In Progress", ["tomas"])
    assert "Sent back" in world.comments(second)[-1]
    worktrees[second["key"]].write("notes.txt", project.notes(line_3="both"))
    project.finish(second["key"])
    project.land(second["key"])
    assert len(project.subjects()) == 2
    assert started(linked)[0] == dependent["key"]


def test_a_task_that_a_person_has_reopened_does_not_land(world, linked, tmp_path):
    project, task = Project(linked, tmp_path), world.task()
    started(linked)[1].write("new.txt", "new\n")
    project.finish(task["key"])
    world.change(task, state="Todo")
    assert granted(linked, "land_card", card=task["key"])[1]
    assert project.subjects() == []


def test_a_merged_pull_request_completes_the_task(world, linked, github, repo):  # noqa: F811
    task = world.task()
    granted(linked, "start_work", card=task["key"])
    repo.edit().commit()
    linked.pass_checks(task["key"])
    submitted, _ = granted(linked, "submit_work", card=task["key"], **REPORT)
    assert submitted["pullRequest"]["url"] in world.comments(task)[-1]
    assert "1 passed" in world.comments(task)[-1]
    assert world.shows(task)[0] == "In Progress"
    github.merge(1)
    linked("github_sync_repo")
    assert world.shows(task)[0] == "Done"
    assert "Verified: tested" in "".join(world.comments(task))


def test_run_works_through_a_project(world, linked, runs, repo):  # noqa: F811
    runs.agree()
    first, second = world.task(name="plain"), world.task(name="plain", priority="urgent")
    world.block(second, first)
    summary = runs.finish()
    assert [row["card"] for row in summary["landed"]] == [first["key"], second["key"]], summary
    assert summary["status"] == 0
    assert json.loads((repo.root / f"{second['key']}.txt").read_text()) == {"missing": []}
    assert world.shows(second)[0] == "Done"


def test_the_command_line_shows_a_task(world, linked, cli):
    task = world.task(name="Mend it")
    world.block(world.task(), task)
    world.adopt(task, world.task(state="Done", project=world.new_project()))
    work_on(linked, task["key"])
    linked("ask_user", card=task["key"], question="Which?", options=["a", "b"])
    cli("answer", task["key"], "1")
    shown = cli("show", task["key"])
    assert "Mend it" in shown
    assert f"{world.prefix}-2  A task (Todo)" in shown
    assert "-1  A task (Done)" in shown
