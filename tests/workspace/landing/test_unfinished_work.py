import pytest

from tests.support.repos import Repo


@pytest.fixture
def by_hand(project, repo, tmp_path):
    """A worktree that was made for no card."""
    repo.git("worktree", "add", "-b", "mine", str(tmp_path / "mine"))
    return Repo(tmp_path / "mine")


def claimed_in(agent, worktree):
    key = agent.add()
    agent("claim_card", card=key, cwd=str(worktree))
    return key


@pytest.mark.parametrize("fate", ["asking", "cancelled"])
def test_the_work_of_a_card_that_is_not_done_does_not_land_with_another(project, agent, repo, by_hand, fate):
    first = claimed_in(agent, by_hand)
    by_hand.write("notes.txt", project.notes(line_2="half")).commit()
    if fate == "asking":
        agent("ask_user", card=first, question="Like this?", wait=0)
    else:
        agent("release_card", card=first)
        agent("move_card", card=first, column="cancelled", reason="A wrong idea")
    second = claimed_in(agent, by_hand)
    by_hand.write("notes.txt", project.notes(line_2="half", line_15="whole"))
    project.finish(second)
    assert project.refused("DEPENDENCIES_OPEN", second)["waitsFor"] == [first]

    agent("move_card", card=second, column="todo")
    agent("claim_card", card=second, cwd=str(by_hand))
    by_hand.write("notes.txt", project.notes(line_15="whole"))
    project.finish(second)
    project.land(second)
    assert (repo.root / "notes.txt").read_text() == project.notes(line_15="whole")


def test_the_same_change_made_anew_by_another_card_lands(project, agent, by_hand):
    first, worktree = project.start()
    worktree.write("new.txt", "new\n")
    agent("release_card", card=first)
    second = claimed_in(agent, by_hand)
    by_hand.write("new.txt", "new\n")
    project.finish(second)
    assert project.land(second)["landing"]["state"] == "landed"


def test_a_card_lands_as_it_was_completed_and_not_as_it_was_left_elsewhere(project, agent, repo, by_hand):
    key = claimed_in(agent, by_hand)
    by_hand.write("first_try.txt", "half\n")
    agent("release_card", card=key)
    agent("claim_card", card=key, cwd=str(repo))
    repo.write("second_try.txt", "whole\n")
    project.finish(key)
    project.land(key)
    assert repo.git("show", "--format=", "--name-only", "main") == "second_try.txt"
