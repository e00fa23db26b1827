"""The morning after a night of ten cards: one list has all that waits, and one command settles each."""

import shlex

import pytest

from tests.support.landing import Project
from tests.support.repos import Repo

TESTS = "def test_one():\n    assert 1\n\n\ndef test_two():\n    assert 2\n"


@pytest.fixture
def repo(tmp_path):
    return Repo.with_tests(tmp_path / "api")


def waiting(cli):
    return {(item["kind"], item["card"]): item for item in cli.json("inbox")["items"]}


def test_a_night_of_ten_cards(agent, start_agent, cli, repo, tmp_path):
    project = Project(agent, tmp_path)
    repo.write("test_things.py", TESTS).commit()
    asking, _ = project.start("Has a question")
    agent("ask_user", card=asking, question="Which port?", options=["Keep 80", "Use 8080"])
    skipping, _ = project.done(
        {"test_things.py": "import pytest\n\n@pytest.mark.skip\n" + TESTS}, "Skips a test"
    )
    lowering, worktree = project.start("Drops a criterion", criteria=["Fast"])
    agent("update_card", card=lowering, criteria=[])
    worktree.write("fast.txt", "no\n")
    project.finish(lowering)
    approving, _ = project.start("Wants to run more", validationCommands=["echo more"])
    agent.refused("APPROVAL_REQUIRED", "validate", card=approving, run=True)
    with start_agent(repo) as dying:
        abandoned, _ = project.start("Its agent dies", dying)
        first, _ = project.done({"notes.txt": project.notes(line_3="ours")}, "Lands")
        conflicting, worktree = project.start("Conflicts", dying)
        worktree.write("notes.txt", project.notes(line_3="theirs"))
        project.finish(conflicting, dying)
    project.land(first)
    project.refused("LANDING_CONFLICT", conflicting)
    unlanded, _ = project.done({"new.txt": "new\n"}, "Is done, and not landed")
    dependent = agent.add("Waits for a held card", dependsOn=[skipping])
    project.start("Is being worked on")

    items = waiting(cli)
    assert list(items) == [
        ("question", asking),
        ("review", skipping),
        ("review", lowering),
        ("approval", approving),
        ("stalled", abandoned),
        ("stalled", conflicting),
        ("landing", unlanded),
    ]
    assert "conflict" in items["stalled", conflicting]["text"]
    assert "Waiting for you  7" in cli("standup")

    typed = {"question": "2\n", "review": "a\nyes\n", "approval": "yes\n", "landing": "yes\n", "stalled": ""}
    typed_for = {lowering: "c\nKeep the criterion\n"}
    for (kind, card), item in items.items():
        words = shlex.split(item["next"])[2:]
        status, screen = cli.in_person(*words, typing=typed_for.get(card, typed[kind]), env={"PAGER": "cat"})
        assert status == 0, screen
        if card == skipping:
            assert "HELD ^ The test `test_one`" in screen
    assert list(waiting(cli)) == [("landing", skipping)]
    assert agent("get_card", card=dependent)["waitsFor"] == [f"{skipping} to land"]
    assert agent("get_card", card=asking)["questions"][0]["answer"] == "Use 8080"
    assert agent("get_card", card=lowering)["sentBack"][0]["text"] == "Keep the criterion"
    assert agent("validate", card=approving, run=True)["status"] == "passed"
