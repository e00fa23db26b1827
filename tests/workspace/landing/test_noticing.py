import sqlite3
from contextlib import closing

import pytest

from tests.support.landing import granted


@pytest.fixture
def card(project, agent, repo):
    """A done card with a dependent, whose file a person has also changed on main."""
    key, worktree = project.done({"notes.txt": project.notes(line_3="card"), "new.txt": "new\n"})
    agent.add("Later", dependsOn=[key])
    repo.write("notes.txt", project.notes(line_5="person")).commit("A person's")
    return key, worktree, worktree.git("branch", "--show-current")


def merge(repo, worktree, branch):
    repo.git("merge", "--quiet", "--no-edit", branch)


def squash(repo, worktree, branch):
    repo.git("merge", "--quiet", "--squash", branch)
    repo.commit("Squashed")


def rebase(repo, worktree, branch):
    worktree.git("rebase", "--quiet", "main")
    repo.git("merge", "--quiet", "--ff-only", branch)


@pytest.mark.parametrize("by_hand", [merge, squash, rebase])
def test_what_a_person_lands_by_hand_is_recognised_with_its_branch_gone(project, agent, repo, card, by_hand):
    key, worktree, branch = card
    by_hand(repo, worktree.commit(), branch)
    commit = repo.git("rev-parse", "main")
    repo.git("worktree", "remove", worktree)
    repo.git("branch", "-D", branch)
    repo.write("notes.txt", "rewritten since\n").commit()
    assert agent.keys(ready=True) == ["API-2"]
    assert project.landing(key) == {"state": "landed", "target": "main", "commit": commit}
    assert agent("get_next_task")["prerequisites"][0]["inThisWorktree"] is True


def test_a_squash_on_the_remote_is_recognised_once_it_is_fetched(project, agent, repo, card, tmp_path):
    key, worktree, branch = card
    worktree.commit()
    assert agent.keys(landing="unlanded") == [key]
    remote = repo.clone_to(tmp_path / "remote")
    squash(remote, worktree, f"origin/{branch}")
    repo.git("remote", "add", "origin", remote)
    repo.git("fetch", "--quiet")
    assert agent.keys(landing="landed") == [key]
    assert agent.keys(landing="pending") == []
    assert agent("get_next_task", cwd=str(repo))["prerequisites"][0]["inThisWorktree"] is False


def test_a_part_of_a_card_is_not_the_card(project, repo, card):
    key, _, _ = card
    repo.write("new.txt", "new\n").commit()
    assert project.landing(key)["state"] == "uncommitted"


def test_work_in_the_main_checkout_has_landed_once_a_person_commits_it(project, agent, repo):
    first = project.done_in_place({"notes.txt": project.notes(line_3="first")})
    second = project.done_in_place({"notes.txt": project.notes(line_3="second")})
    repo.write("other.txt", "x\n").git("add", "other.txt")
    repo.git("commit", "--quiet", "--message", "Something else")
    assert sorted(agent.keys(landing="uncommitted")) == [first, second]
    repo.write("notes.txt", project.notes(line_3="edited by the person")).commit()
    assert sorted(agent.keys(landing="landed")) == [first, second]


def test_work_that_was_committed_on_the_target_has_landed_at_its_completion(project, agent, repo):
    key = agent.claimed()
    repo.edit().commit()
    assert project.finish(key)["landing"]["state"] == "landed"


def test_a_named_claim_need_not_wait_where_the_code_is(project, agent, repo, card):
    key, worktree, _ = card
    assert agent.refused("DEPENDENCIES_OPEN", "claim_card", card=2, cwd=str(repo))["waitsFor"] == [
        f"{key} to land"
    ]
    assert "card" not in agent("get_next_task", cwd=str(worktree))
    assert agent("claim_card", card=2, cwd=str(worktree))["prerequisites"][0]["inThisWorktree"] is True
    worktree.write("later.txt", "x\n")
    project.finish("API-2")
    project.land("API-2")
    assert project.landing(key)["state"] == "landed"


def test_a_card_may_be_stacked_on_the_branch_of_one_that_has_not_landed(project, agent, repo, card):
    key, worktree, branch = card
    agent.refused("DEPENDENCIES_OPEN", "start_work", card=2, worktree=True, base=branch)
    worktree.commit()
    stacked = type(repo)(granted(agent, "start_work", card=2, worktree=True, base=branch)[0]["worktree"])
    stacked.write("new.txt", "newer\n")
    project.finish("API-2")
    assert [one["landing"]["state"] for one in project.land_together(key, "API-2").values()] == ["landed"] * 2
    assert (repo.root / "new.txt").read_text() == "newer\n"


def test_reopening_a_card_forgets_where_its_code_was(project, agent, card):
    key, _, _ = card
    agent("move_card", card=key, column="todo")
    assert "landing" not in agent("get_card", card=key)
    assert agent("get_card", card=2)["waitsFor"] == [key]


@pytest.mark.embedded_only
def test_a_card_from_before_landings_were_kept_shows_its_state_and_holds_nothing_back(
    project, agent, repo, state
):
    key, _ = project.done({"new.txt": "new\n"})
    with closing(sqlite3.connect(state / "boards.db")) as db, db:
        db.execute("DELETE FROM landings")
    later = agent.add(dependsOn=[key])
    assert project.landing(key) == {"state": "uncommitted"}
    repo.write("new.txt", "in the way\n")
    assert project.land(key)["landing"]["state"] == "queued"
    assert agent.keys(ready=True) == [later]


def landing_items(agent):
    return [
        (item.get("card"), item.get("cause"))
        for item in agent("get_inbox")["items"]
        if item["kind"] == "landing"
    ]


def test_the_inbox_has_unlanded_work_and_a_red_target_once(project, agent, repo):
    keys = [project.done({name: "x\n"})[0] for name in ("one", "two")]
    assert landing_items(agent) == [(key, None) for key in keys]
    repo.write("bad.txt", "BAD\n").commit()
    project.land_together(*keys)
    assert landing_items(agent) == [(None, "TARGET_RED")]
    repo.git("revert", "--no-edit", "HEAD")
    project.land_together(keys[0])
    assert agent("get_inbox")["total"] == 0


def test_a_card_is_still_in_its_checkout_once_its_scratch_file_is_gone(project, agent, repo):
    first = project.done_in_place({"notes.txt": project.notes(line_3="three"), "scratch.txt": "x\n"})
    (repo.root / "scratch.txt").unlink()
    briefing = agent("claim_card", card=agent.add(dependsOn=[first]))
    assert briefing["prerequisites"][0]["inThisWorktree"] is True


def test_the_same_line_in_another_place_is_not_the_cards_change(project, repo):
    first, _ = project.done({"notes.txt": project.notes(line_3="@login_required\nline 3")})
    second, _ = project.done({"notes.txt": project.notes(line_15="@login_required\nline 15")})
    project.land(first)
    assert project.landing(second)["state"] == "uncommitted"
    project.land(second)
    assert repo.git("show", "main:notes.txt").count("@login_required") == 2
