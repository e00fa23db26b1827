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


def test_a_card_that_the_target_was_moved_back_over_waits_and_lands_again(project, agent, repo, card):
    key, _, _ = card
    project.land(key)
    repo.git("reset", "--quiet", "--hard", "HEAD~")
    assert project.landing(key)["state"] == "unlanded"
    assert landing_items(agent) == [(key, "TAKEN_OFF_TARGET")]
    assert agent.keys(ready=True) == []
    project.land(key)
    assert repo.git("show", "main:new.txt") == "new"
    assert agent.keys(ready=True) == ["API-2"]


def test_a_card_from_the_main_checkout_lands_again_after_a_reset(project, repo):
    key = project.done_in_place({"new.txt": "new\n"})
    project.land(key)
    repo.git("reset", "--quiet", "--hard", "HEAD~")
    project.land(key)
    assert repo.git("show", "main:new.txt") == "new"


def test_a_reverted_card_is_in_the_inbox_until_that_is_reverted_too(project, agent, repo, card):
    key, _, _ = card
    project.land(key)
    repo.git("revert", "--no-edit", "HEAD")
    assert project.landing(key)["state"] == "reverted"
    assert "was reverted" in agent("get_inbox")["items"][0]["text"]
    assert agent.keys(ready=True) == []
    repo.git("revert", "--no-edit", "HEAD")
    assert project.landing(key)["state"] == "landed"
    assert agent.keys(ready=True) == ["API-2"]


def test_a_reverted_card_that_is_done_again_has_not_landed(project, agent, repo):
    key, _ = project.done({"new.txt": "new\n"})
    project.land(key)
    repo.git("revert", "--no-edit", "HEAD")
    agent("move_card", card=key, column="todo")
    type(repo)(granted(agent, "start_work", card=key, worktree=True)[0]["worktree"]).write("new.txt", "new\n")
    assert project.finish(key)["landing"]["state"] == "uncommitted"
    project.land(key)
    assert repo.git("show", "main:new.txt") == "new"


def test_a_card_follows_its_commit_through_an_amend(project, repo, card):
    key, _, _ = card
    project.land(key)
    repo.git("commit", "--quiet", "--amend", "--message", "Better words")
    assert project.landing(key)["commit"] == repo.git("rev-parse", "main")


def test_a_squash_that_kept_both_sides_of_a_conflict_is_recognised(project, repo):
    key, _ = project.done({"notes.txt": project.notes() + "card\n"})
    repo.write("notes.txt", project.notes() + "person\n").commit()
    assert project.landing(key)["state"] == "uncommitted"
    repo.write("notes.txt", project.notes() + "person\ncard\n").commit()
    assert project.landing(key)["state"] == "landed"


def test_work_that_a_person_threw_away_has_not_landed_with_their_edit_of_its_file(project, repo):
    key = project.done_in_place({"notes.txt": project.notes(line_3="card")})
    repo.write("notes.txt", project.notes(line_15="person")).commit()
    assert project.landing(key)["state"] == "uncommitted"
