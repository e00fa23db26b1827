import shutil

import pytest

from board_mcp.workspace.approvals import find_request
from board_mcp.workspace.landing import target
from board_mcp.workspace.landing.tools import carry_out, look_over
from tests.support.approving import allow_always, allow_once, commit
from tests.support.landing import granted


def test_a_card_lands_as_one_commit_and_leaves_nothing_behind(project, repo):
    key, worktree = project.done({"new.txt": "new\n"}, "Add a file")
    assert project.landing(key)["state"] == "uncommitted"
    answer = project.land(key)
    assert answer["landing"]["state"] == "landed"
    assert answer["landing"]["commit"] == repo.git("rev-parse", "main")
    assert project.landing(key)["checks"][0]["command"] == "sh check.sh"
    assert project.subjects() == ["API-1: Add a file"]
    assert (repo.root / "new.txt").read_text() == "new\n"
    assert repo.git("status", "--short") == ""
    assert not worktree.root.parent.exists()
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert project.worktrees() == 0
    (kept,) = repo.git("for-each-ref", "--format=%(refname)", "refs/board-mcp").splitlines()
    assert repo.git("show", f"{kept}:new.txt") == "new"


def test_landing_again_changes_nothing(project):
    key, _ = project.done({"new.txt": "new\n"})
    first = project.land(key)
    assert project.land(key)["landing"] == first["landing"]
    assert project.runs() == 1


def test_dependents_wait_until_it_has_landed(project, agent):
    key, worktree = project.start()
    later = agent.add("Later", dependsOn=[key])
    worktree.write("new.txt", "new\n")
    completed = project.finish(key)
    assert "unblocked" not in completed
    assert "land_card" in completed["git"]
    assert agent("get_card", card=later)["waitsFor"] == [f"{key} to land"]
    assert agent.keys(ready=True) == []
    assert project.land(key)["unblocked"] == [{"key": later, "title": "Later"}]
    assert agent.keys(ready=True) == [later]


def test_those_who_depend_on_an_epic_wait_for_its_cards_to_land(project, agent):
    epic = agent.add("Epic", type="epic")
    later = agent.add("Later", dependsOn=[epic])
    key, _ = project.done({"new.txt": "new\n"}, parent=epic)
    assert agent("get_card", card=later)["waitsFor"] == [f"{key} to land"]
    assert project.land(key)["unblocked"] == [{"key": later, "title": "Later"}]


def test_the_request_shows_the_target_the_setup_and_the_checks(project, agent):
    project.configure(setup="touch .installed")
    key, worktree = project.done({"new.txt": "new\n"}, validationCommands=["test -f new.txt"])
    request = agent.refused("APPROVAL_REQUIRED", "land_card", card=key)
    facts = find_request(agent.app.machine, request["id"])["need"]["facts"]
    assert request["capability"] == "git_land"
    assert facts["target"] == "main"
    assert facts["setup"] == ["sh -c 'touch .installed'"]
    assert facts["checks"] == ["sh check.sh", "test -f new.txt"]
    assert "?? new.txt" in worktree.git("status", "--short")
    allow_once(agent, request)
    assert agent("land_card", card=key)["landing"]["state"] == "landed"


def test_a_request_to_land_leaves_the_inbox_once_the_card_is_reopened_or_has_landed(project, agent):
    reopened, landed = (project.done_in_place({name: "x\n"}) for name in ("one.txt", "two.txt"))
    for key in (reopened, landed):
        agent.refused("APPROVAL_REQUIRED", "land_card", card=key)
    agent("move_card", card=reopened, column="todo")
    project.land_together(landed)
    assert agent("get_inbox")["total"] == 0


def test_a_standing_grant_covers_only_the_same_commands(project, agent):
    first, _ = project.done({"one.txt": "1\n"})
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "land_card", card=first))
    second, _ = project.done({"two.txt": "2\n"})
    third, _ = project.done({"three.txt": "3\n"}, validationCommands=["true"])
    assert agent("land_card", card=second)["landing"]["state"] == "landed"
    agent.refused("APPROVAL_REQUIRED", "land_card", card=third)
    project.deny()
    agent.refused("APPROVAL_DENIED", "land_card", card=first)


def test_checks_that_only_the_combined_code_has_are_asked_for_before_they_run(project, repo, tmp_path):
    key, _ = project.done({"new.txt": "new\n"})
    project.configure(validate=["sh check.sh", f"touch {tmp_path}/ran"])
    repo.git("switch", "--quiet", "--detach", "HEAD~")
    project.refused("CHECKS_CHANGED", key)
    assert not (tmp_path / "ran").exists()
    assert project.land(key)["landing"]["state"] == "landed"
    assert (tmp_path / "ran").exists()


def test_in_auto_mode_a_completion_queues_the_card(project, agent):
    project.land(project.done({"one.txt": "1\n"})[0])
    agent("set_git_mode", mode="auto")
    key, worktree = project.start()
    worktree.write("two.txt", "2\n")
    assert project.finish(key)["landing"]["state"] == "queued"
    assert agent("land_card", card=key)["landing"]["state"] == "landed"


def test_content_that_changed_since_the_completion_does_not_land(project):
    key, worktree = project.done({"new.txt": "new\n"})
    worktree.write("new.txt", "newer\n")
    assert project.refused("CHANGED_SINCE_COMPLETION", key)["paths"] == ["new.txt"]
    worktree.write("new.txt", "new\n").write("extra.txt", "x\n").commit()
    assert project.refused("CHANGED_SINCE_COMPLETION", key)["paths"] == ["extra.txt"]
    assert project.subjects() == []


def test_an_edit_after_the_completion_is_the_cards_own_when_it_is_started_again(project, agent, repo):
    key, worktree = project.done({"new.txt": "new\n"})
    worktree.write("extra.txt", "x\n")
    agent("review_card", card=key, verdict="changes", text="Complete it again.", agent="reviewer")
    granted(agent, "start_work", card=key, worktree=True)
    project.finish(key)
    project.land(key)
    assert repo.git("show", "main:extra.txt") == "x"


def test_reviewed_work_that_is_closed_without_the_checks_stays_in_the_inbox(project, agent, repo):
    key, worktree = project.start()
    later = agent.add(dependsOn=[key])
    worktree.write("new.txt", "new\n")
    agent("move_card", card=key, column="review")
    agent.force_done(key)
    assert agent.keys(ready=True) == []
    (item,) = agent("get_inbox")["items"]
    assert f"review {key} --changes" in item["next"]
    agent("review_card", card=key, verdict="changes", text="Complete it.", agent="reviewer")
    project.finish(key)
    project.land(key)
    assert repo.git("show", "main:new.txt") == "new"
    assert agent.keys(ready=True) == [later]


def test_only_a_done_card_lands(project, agent):
    key, _ = project.start()
    project.refused("NOT_DONE", key)
    agent.force_done(key)
    project.refused("NOTHING_TO_LAND", key)


def test_a_held_card_does_not_land(project, agent):
    project.configure(review="always")
    key, _ = project.done({"new.txt": "new\n"})
    project.refused("CARD_HELD", key)


def test_a_squash_takes_the_message_of_the_agents_only_commit(project, agent, repo):
    key, _ = project.done({"new.txt": "new\n"})
    commit(agent, key, message="feat: a file")
    assert project.landing(key)["state"] == "unlanded"
    project.land(key)
    assert repo.git("log", "-1", "--format=%B") == f"feat: a file\n\nCard: {key}"


def test_the_merge_strategy_keeps_the_agents_commits(project, repo):
    project.configure(land={"Strategy": "Merge"})
    key, worktree = project.start("Two steps")
    worktree.write("one.txt", "1\n").commit("First step").write("two.txt", "2\n")
    project.finish(key)
    project.land(key)
    assert project.subjects() == [f"{key}: Two steps"]
    assert repo.git("log", "--format=%s", "-2", "main^2").splitlines() == ["Two steps", "First step"]


def test_the_configured_target_need_not_be_checked_out(project, repo):
    project.configure(land={"target": "release/next"})
    repo.git("branch", "release/next")
    key, _ = project.done({"new.txt": "new\n"})
    project.land(key)
    assert project.subjects("release/next") == [f"{key}: A card"]
    assert project.subjects("main") == []


def test_a_mistake_in_the_configuration_is_named(project):
    key, _ = project.done({"new.txt": "new\n"})
    project.configure(land={"stratgey": "merge"})
    assert '"strategy"' in project.refused("FILE_DAMAGED", key)["message"]
    project.configure(land={"target": "mian"})
    assert "mian" in project.refused("BRANCH_NOT_FOUND", key)["message"]


def test_settings_that_depend_on_the_repositorys_place_apply(project, repo, home):
    (home / "work").write_text("[user]\nemail = work@example.com\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo}/.path", home / "work")
    project.land(project.done({"new.txt": "new\n"})[0])
    assert repo.git("log", "-1", "--format=%ae") == "work@example.com"


def test_work_whose_worktree_was_deleted_still_lands(project, repo):
    key, worktree = project.done({"new.txt": "new\n"})
    shutil.rmtree(worktree)
    project.land(key)
    assert (repo.root / "new.txt").read_text() == "new\n"
    assert project.worktrees() == 0


def test_cards_worked_one_after_another_on_the_target_land_from_where_they_are(project, agent, repo):
    repo.write("mine.txt", "a person's\n")
    first = project.done_in_place({"notes.txt": project.notes(line_3="three"), "one.txt": "1\n"})
    later = agent.add(dependsOn=[first])
    assert agent.keys(ready=True) == [later]
    second = project.done_in_place({"notes.txt": project.notes(line_3="three", line_4="four")})
    project.land(first)
    assert repo.git("show", "main:notes.txt") == project.notes(line_3="three").strip()
    assert project.landing(second)["state"] == "uncommitted"
    project.land(second)
    assert repo.git("status", "--short") == "?? mine.txt"


def test_a_card_lands_as_completed_while_a_later_one_edits_its_files(project, agent, repo):
    first = project.done_in_place({"notes.txt": project.notes(line_3="three"), "one.txt": "1\n"})
    second = agent.claimed()
    repo.write("notes.txt", project.notes(line_3="four")).write("one.txt", "2\n")
    project.land(first)
    assert repo.git("show", "main:one.txt") == "1"
    assert (repo.root / "one.txt").read_text() == "2\n"
    project.finish(second)
    project.land(second)
    assert repo.git("show", "main:notes.txt") == project.notes(line_3="four").strip()
    assert repo.git("status", "--short") == ""


def test_the_inbox_says_why_a_card_was_refused_and_offers_what_helps(project, agent, repo):
    key = project.done_in_place({"one.txt": "1\n"})
    repo.write("one.txt", "2\n")
    project.refused("CHANGED_SINCE_COMPLETION", key)
    (item,) = agent("get_inbox")["items"]
    assert "Changed: one.txt" in item["text"]
    assert f"review {key} --changes" in item["next"]
    repo.write("one.txt", "1\n")
    project.land(key)
    assert agent("get_inbox")["total"] == 0


@pytest.mark.parametrize("lands_first", [True, False])
def test_a_card_whose_branch_a_later_one_goes_on_with_lands_as_it_was_completed(
    project, agent, repo, lands_first
):
    project.configure(land={"target": "main"})
    repo.git("checkout", "-b", "side")
    first = project.done_in_place({"one.txt": "1\n"})
    second = agent.claimed()
    repo.write("one.txt", "2\n")
    if lands_first:
        project.land(first)
    project.finish(second)
    project.land(second)
    assert [repo.git("show", f"{commit}:one.txt") for commit in ("main~", "main")] == ["1", "2"]
    assert agent("get_inbox")["total"] == 0


def test_a_card_that_edits_the_unlanded_work_of_another_is_not_reopened_for_it(project, agent):
    first, second = (project.done_in_place({"notes.txt": project.notes(line_3=text)}) for text in "ab")
    assert first in project.refused("DEPENDENCIES_OPEN", second)["next"]
    assert agent.keys(role="done") == [first, second]


def test_a_branch_in_the_main_checkout_is_left_for_the_target(project, agent, repo):
    repo.write("mine.txt", "a person's\n")
    key = granted(agent, "start_work", card=agent.add())[0]["card"]["key"]
    repo.write("new.txt", "new\n")
    project.finish(key)
    project.land(key)
    assert repo.git("branch") == "* main"
    assert repo.git("status", "--short") == "?? mine.txt"
    assert repo.git("show", "main:new.txt") == "new"


def test_a_worktree_that_the_user_made_lands_and_stays(project, agent, repo, tmp_path):
    side = repo.add_worktree(tmp_path / "side")
    for word in ("first", "second"):
        key = agent("claim_card", card=agent.add(), cwd=str(side))["card"]["key"]
        side.write("notes.txt", project.notes(line_3=word))
        project.finish(key)
        project.land(key)
    assert (repo.root / "notes.txt").read_text() == project.notes(line_3="second")
    assert project.worktrees() == 1


def test_a_worktree_with_later_edits_is_kept(project):
    key, worktree = project.done({"new.txt": "new\n"})
    project.during_the_next_run(f"echo later > {worktree}/later.txt")
    assert "uncommitted" in project.land(key)["warnings"][0]
    assert (worktree.root / "later.txt").exists()


def test_a_server_whose_worktree_goes_carries_on_in_the_main_checkout(project, start_agent):
    key, worktree = project.done({"new.txt": "new\n"})
    project.land(project.done({"one.txt": "1\n"})[0])
    inside = start_agent(worktree)
    assert inside("land_card", card=key)["removed"] == str(worktree)
    assert inside("get_card", card=key)["landing"]["state"] == "landed"


def test_an_edit_made_while_the_user_is_being_asked_does_not_land(project, agent):
    key, worktree = project.done({"new.txt": "new\n"})
    request = look_over(agent.app.workspace(writing=True), [key])
    worktree.write("new.txt", "edited meanwhile\n")
    assert carry_out(request, "person", None)[0]["refusal"]["code"] == "CHANGED_SINCE_COMPLETION"


def test_a_card_with_a_submodule_lands_and_its_worktree_goes(project, repo, tmp_path):
    library = type(repo).empty(tmp_path / "library").write("lib.txt", "1\n").commit()
    repo.git("submodule", "--quiet", "add", library, "vendor")
    repo.commit()
    key, _ = project.done({"new.txt": "new\n"}, validationCommands=["test -f vendor/lib.txt"])
    assert "warnings" not in project.land(key)
    assert project.worktrees() == 0


def test_the_commit_on_the_target_is_signed(project, repo, tmp_path):
    key, _ = project.done({"new.txt": "new\n"})
    signer = tmp_path / "sign"
    signer.write_text(
        '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo a signature\n'
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgSign", "true")
    project.land(key)
    assert "gpgsig a signature" in repo.git("cat-file", "commit", "main")


def test_a_bare_repository_with_worktrees_needs_no_main_checkout(project, repo, start_agent, tmp_path):
    trunk = tmp_path / "trunk"
    bare = repo.clone_to(tmp_path / "shop.git", "--bare")
    bare.git("worktree", "add", "--quiet", trunk, "main")
    project.agent = start_agent(trunk)
    key, _ = project.done({"new.txt": "new\n"})
    assert "removed" in project.land(key)
    assert (trunk / "new.txt").exists()


def test_a_skip_that_was_committed_on_the_branch_before_the_claim_is_held(project, agent, repo, tmp_path):
    test = "def test_a():\n    assert a()\n"
    side = repo.write("test_a.py", test).commit().add_worktree(tmp_path / "side")
    side.write("test_a.py", f"@pytest.mark.skip\n{test}").commit()
    key = agent("claim_card", card=agent.add(), cwd=str(side))["card"]["key"]
    side.write("new.txt", "new\n")
    assert [found["rule"] for found in project.finish(key)["held"]] == ["skip"]


@pytest.mark.parametrize("strategy", ["squash", "merge"])
@pytest.mark.parametrize("conflicts", [False, True])
def test_a_file_that_was_amended_out_of_the_target_does_not_come_back(project, repo, strategy, conflicts):
    project.configure(land={"strategy": strategy})
    repo.write("passwords.txt", "invented\n").write("other.txt", "x\n").commit()
    key, worktree = project.done({"notes.txt": project.notes(line_3="card")})
    repo.git("rm", "--quiet", "passwords.txt")
    repo.git("commit", "--quiet", "--amend", "--no-edit")
    if conflicts:
        repo.write("notes.txt", project.notes(line_3="person")).commit()
        project.refused("LANDING_CONFLICT", key)
        worktree.write("notes.txt", project.notes(line_3="both"))
        project.finish(key)
    project.land(key)
    assert repo.git("log", "--oneline", "--full-history", "main", "--", "passwords.txt") == ""


def test_a_card_on_the_target_does_not_take_the_work_that_lands_meanwhile(project, agent, repo):
    other, _ = project.done({"other.txt": "x\n"})
    key = agent.claimed()
    repo.write("own.txt", "x\n")
    project.land(other)
    assert project.finish(key)["changedFileCount"] == 1


def test_a_worktree_whose_agent_switched_branch_is_cleared_away(project, repo):
    key, worktree = project.start()
    worktree.git("switch", "--quiet", "-c", "my-own-name")
    worktree.write("new.txt", "new\n")
    project.finish(key)
    assert project.land(key)["removed"] == str(worktree)
    assert repo.git("branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("moment", ["while it waits for the index", "as it merges"])
def test_a_switch_during_a_landing_leaves_the_persons_branch_alone(project, repo, monkeypatch, moment):
    key, _ = project.done({"new.txt": "new\n"})
    before, run_git = repo.git("rev-parse", "main"), target.run_git

    def switch(*_):
        repo.git("switch", "--quiet", "-c", "spike")

    def switch_before_merging(root, *words, **options):
        if "--ff-only" in words:
            switch()
        return run_git(root, *words, **options)

    if moment == "as it merges":
        monkeypatch.setattr(target, "run_git", switch_before_merging)
    else:
        monkeypatch.setattr(target, "wait_for_lock", switch)
    project.land(key)
    assert repo.git("show", "main:new.txt") == "new"
    assert repo.git("rev-parse", "spike") == before
    assert repo.git("status", "--short") == ""


def test_an_encrypted_repository_gets_its_keys_in_every_checkout(project, repo, tmp_path):
    crypt = 'test -e "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m'
    repo.write(".git/git-crypt/keys/default", "k").write(".gitattributes", "vault filter=crypt\n")
    for name, value in (("smudge", crypt), ("clean", crypt), ("required", "true")):
        repo.git("config", f"filter.crypt.{name}", value)
    repo.write("vault", "plain\n").commit()
    key, worktree = project.done({"new.txt": "new\n"}, validationCommands=["grep plain vault"])
    assert project.land(key)["removed"] == str(worktree)
