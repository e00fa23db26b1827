import sys
import threading

import pytest

from tests.support.repos import Repo


def good_cards(project, count):
    return [project.done({f"file{number}.txt": "good\n"})[0] for number in range(count)]


def bad_only_on_main(project):
    """It passes in its worktree, and fails once the file `left` is on the target."""
    return project.done({"right": "x\n"})


def states(answers):
    return [
        one["refusal"]["code"] if "refusal" in one else one["landing"]["state"] for one in answers.values()
    ]


def test_cards_that_wait_together_land_on_one_run_oldest_first(project):
    keys = good_cards(project, 3)
    assert states(project.land_together(*keys)) == ["landed"] * 3
    assert project.runs() == 1
    assert project.subjects() == [f"{key}: A card" for key in reversed(keys)]


@pytest.mark.parametrize(("place", "runs"), [(0, 6), (2, 5)])
def test_a_red_batch_is_split_until_the_culprit_is_found(project, repo, place, runs):
    keys = good_cards(project, 3)
    keys.insert(place, bad_only_on_main(project)[0])
    repo.write("left", "x\n").commit("A person's")
    expected = ["landed"] * 3
    expected.insert(place, "LANDING_FAILED")
    assert states(project.land_together(*keys)) == expected
    assert project.runs() == runs
    assert not (repo.root / "right").exists()


def test_a_conflict_goes_back_to_its_agent_who_only_edits_files(project, agent, repo):
    first, _ = project.done({"notes.txt": project.notes(line_3="one"), "one.txt": "1\n"})
    second, worktree = project.done({"notes.txt": project.notes(line_3="two")})
    answers = project.land_together(first, second)
    assert states(answers) == ["landed", "LANDING_CONFLICT"]
    repo.write("app.py", "VALUE = 2  # a person's edit, which is not the card's\n")
    briefing = agent("get_next_task", cwd=str(repo))
    assert briefing["worktree"] == str(worktree)
    (reason,) = briefing["sentBack"]
    assert reason["files"] == ["notes.txt"]
    assert reason["landedFirst"] == [first]
    assert "<<<<<<<" in (worktree.root / "notes.txt").read_text()

    worktree.write("notes.txt", project.notes(line_3="one and two"))
    assert project.finish(second)["changedFileCount"] == 1
    project.land(second)
    assert (repo.root / "notes.txt").read_text() == project.notes(line_3="one and two")
    assert (repo.root / "one.txt").exists()
    assert project.worktrees() == 0


@pytest.mark.parametrize("strategy", ["squash", "merge"])
def test_a_conflict_may_be_settled_for_the_cards_own_side(project, agent, repo, strategy):
    project.configure(land={"strategy": strategy})
    key, worktree = project.done({"notes.txt": project.notes(line_3="card")})
    repo.write("notes.txt", project.notes(line_3="person")).commit("A person's")
    assert project.refused("LANDING_CONFLICT", key)["landedFirst"][0].endswith("A person's")
    worktree.write("notes.txt", project.notes(line_3="card"))
    project.finish(key)
    project.land(key)
    assert (repo.root / "notes.txt").read_text() == project.notes(line_3="card")
    assert project.worktrees() == 0


def test_of_two_cards_that_fail_only_together_the_later_goes_back_with_the_other_merged_in(project, repo):
    first, _ = project.done({"left": "x\n"})
    second, worktree = project.done({"right": "x\n"})
    refusal = project.land_together(first, second)[second]["refusal"]
    assert refusal["landedFirst"] == [first]
    assert (worktree.root / "left").exists()
    (worktree.root / "right").rename(worktree.root / "centre")
    project.finish(second)
    project.land(second)
    assert repo.git("ls-files", "left", "right", "centre").split() == ["centre", "left"]


def test_a_conflict_with_a_card_that_does_not_land_is_none(project, repo):
    bad, _ = project.done({"right": "x\n", "notes.txt": project.notes(line_3="one")})
    good, _ = project.done({"notes.txt": project.notes(line_3="two")})
    repo.write("left", "x\n").commit()
    assert states(project.land_together(bad, good)) == ["LANDING_FAILED", "landed"]


def test_source_that_git_ignores_is_caught(project):
    key, _ = project.done({".gitignore": "local\n", "local": "x\n"}, validationCommands=["test -f local"])
    assert "clean checkout" in project.refused("LANDING_FAILED", key)["message"]


def test_a_red_target_blames_no_card_and_a_card_may_mend_it(project, agent, repo):
    keys = good_cards(project, 2)
    repo.write("bad.txt", "BAD\n").commit("A person's")
    answers = project.land_together(*keys)
    assert states(answers) == ["queued", "queued"]
    assert {one["landing"]["cause"] for one in answers.values()} == {"TARGET_RED"}
    assert agent.keys(role="done") == keys

    project.land(project.done({"bad.txt": "mended\n"})[0], wait=30)
    assert states(project.land_together(*keys)) == ["landed", "landed"]


def test_a_red_target_does_not_send_back_a_card_that_is_built_on_another(project, repo):
    keys = [project.done_in_place({"notes.txt": project.notes(line_3=text)}) for text in ("one", "two")]
    repo.write("bad.txt", "BAD\n").git("add", "bad.txt")
    repo.git("commit", "-m", "A person's")
    answers = project.land_together(*keys)
    assert states(answers) == ["queued", "queued"]
    assert ".worktreeinclude" in answers[keys[1]]["landing"]["problem"]


def test_a_mending_card_is_found_behind_cards_that_are_bad(project, repo):
    bad, _ = bad_only_on_main(project)
    repo.write("left", "x\n").write("bad.txt", "BAD\n").commit("A person's")
    mending, _ = project.done({"bad.txt": "mended\n"})
    assert states(project.land_together(bad, mending)) == ["LANDING_FAILED", "landed"]


def test_a_persons_edits_survive_and_only_the_card_that_would_overwrite_one_waits(project, repo):
    blocked, _ = project.done({"notes.txt": project.notes(line_3="card")})
    free, _ = project.done({"new.txt": "new\n"})
    repo.write("notes.txt", project.notes(line_18="person")).write("app.py", "staged\n").git("add", "app.py")
    answers = project.land_together(blocked, free)
    assert states(answers) == ["queued", "landed"]
    assert "notes.txt" in answers[blocked]["landing"]["problem"]
    assert repo.git("status", "--short").splitlines() == ["M  app.py", " M notes.txt"]
    repo.commit("A person's")
    project.land(blocked)
    assert (repo.root / "notes.txt").read_text() == project.notes(line_3="card", line_18="person")


def test_an_ignored_file_of_the_person_is_not_overwritten(project, repo):
    key, _ = project.done({".env": "the card's\n"})
    repo.write(".gitignore", ".env\n").commit().write(".env", "the person's\n")
    assert project.land(key)["landing"]["cause"] == "EDITS_IN_THE_WAY"
    assert (repo.root / ".env").read_text() == "the person's\n"


@pytest.mark.parametrize(("cards", "persons"), [("plans", "plans/mine.txt"), ("plans/new.txt", "plans")])
def test_a_persons_folder_or_file_in_the_place_of_the_other_is_in_the_way(project, repo, cards, persons):
    key, _ = project.done({cards: "the card's\n"})
    repo.write(persons, "the person's\n")
    assert project.land(key)["landing"]["cause"] == "EDITS_IN_THE_WAY"
    assert (repo.root / persons).read_text() == "the person's\n"


def test_an_edit_made_during_the_run_survives_whatever_the_user_has_set(project, repo):
    repo.git("config", "merge.autoStash", "true")
    key, _ = project.done({"notes.txt": project.notes(line_3="card")})
    project.during_the_next_run("echo person > notes.txt")
    assert project.land(key)["landing"]["cause"] == "EDITS_IN_THE_WAY"
    assert (repo.root / "notes.txt").read_text() == "person\n"


def test_a_fast_forward_that_cannot_write_every_file_is_taken_back(project, repo):
    key, _ = project.done({"app.py": "VALUE = 2\n", "new.txt": "new\n", "z.big": "large\n"})
    repo.write(".git/info/attributes", "*.big filter=full\n")
    for name, value in (("clean", "cat"), ("smudge", f'[ "$PWD" != {repo} ] && cat'), ("required", "true")):
        repo.git("config", f"filter.full.{name}", value)
    assert project.land(key)["landing"]["cause"] == "GIT_FAILED"
    assert repo.git("status", "--short") == ""
    repo.git("config", "filter.full.smudge", "cat")
    assert project.land(key)["landing"]["state"] == "landed"


def test_a_waiting_card_that_a_person_merges_leaves_the_queue(project, repo):
    key, worktree = project.done({"notes.txt": project.notes(line_3="card")})
    repo.edit("notes.txt")
    project.land(key)
    repo.git("checkout", "notes.txt")
    repo.git("merge", "--squash", worktree.git("branch", "--show-current"))
    repo.commit().write("notes.txt", "rewritten\n").commit()
    assert project.land(key)["landing"]["state"] == "landed"


def test_a_target_that_moves_during_the_run_is_checked_again(project):
    key, _ = bad_only_on_main(project)
    project.during_the_next_run("touch left; git add left; git commit -qm person")
    project.refused("LANDING_FAILED", key)
    assert project.subjects() == ["person"]


def test_a_target_that_is_being_rebased_is_left_alone(project, repo):
    key, _ = project.done({"new.txt": "new\n"})
    repo.git("-c", "sequence.editor=echo break >>", "rebase", "-i", "HEAD~")
    assert project.land(key)["landing"]["cause"] == "TARGET_BUSY"
    repo.git("rebase", "--continue")
    assert project.land(key)["landing"]["state"] == "landed"


def test_a_card_that_is_reopened_during_the_run_does_not_land(project, agent, tmp_path):
    key, _ = project.done({"new.txt": "new\n"})
    project.during_the_next_run(f"mkfifo {tmp_path}/go; touch {tmp_path}/running; cat {tmp_path}/go")
    while not (tmp_path / "running").exists():
        assert project.land(key, wait=0.05)["landing"]["state"] == "queued"
    agent("move_card", card=key, column="todo")
    (tmp_path / "go").write_text("")
    project.land(project.done({"other.txt": "x\n"}, "Other")[0])
    assert project.subjects() == ["API-2: Other"]


def test_callers_in_several_threads_share_the_queue(project):
    keys, answers = good_cards(project, 4), {}
    callers = [
        threading.Thread(target=lambda k=key: answers.update(project.land_together(k))) for key in keys
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert states(answers) == ["landed"] * 4
    assert len(project.subjects()) == 4


class TestWithPush:
    @pytest.fixture
    def origin(self, project, repo, tmp_path):
        project.configure(land={"push": True})
        origin = repo.clone_to(tmp_path / "origin.git", "--bare")
        repo.git("remote", "add", "origin", origin)
        return origin

    @pytest.fixture
    def colleague(self, origin, tmp_path):
        return origin.clone_to(tmp_path / "colleague")

    def test_a_remote_that_moves_during_the_run_is_fetched_and_checked_again(
        self, project, repo, origin, colleague
    ):
        key, _ = project.done({"new.txt": "new\n"})
        colleague.write("theirs.txt", "x\n").commit("Theirs")
        project.during_the_next_run(f"git -C {colleague} push -q")
        project.land(key)
        assert project.runs() == 2
        assert project.subjects() == [f"{key}: A card", "Theirs"]
        assert origin.git("rev-parse", "main") == repo.git("rev-parse", "main")

    def test_commits_on_both_sides_are_combined(self, project, repo, origin, colleague):
        key, _ = project.done({"new.txt": "new\n"})
        colleague.write("theirs.txt", "x\n").commit("Theirs").git("push", "-q")
        repo.write("mine.txt", "x\n").commit("Mine")
        project.land(key)
        assert {"new.txt", "theirs.txt", "mine.txt"} <= set(
            Repo(origin).git("ls-tree", "--name-only", "main").split()
        )

    def test_a_remote_that_refuses_leaves_the_target_where_it_is(self, project, origin):
        origin.write("hooks/pre-receive", "#!/bin/sh\necho protected; exit 1\n")
        (origin.root / "hooks/pre-receive").chmod(0o755)
        key, _ = project.done({"new.txt": "new\n"})
        assert "protected" in project.land(key)["landing"]["problem"]
        assert project.subjects() == []


@pytest.mark.parametrize("kept", [["mine"], ["mine", "theirs"]])
def test_a_test_that_is_dropped_in_settling_a_conflict_is_held(project, repo, kept):
    def tests(*names):
        return "".join(f"def test_{name}():\n    assert {name}()\n" for name in ("old", *names))

    repo.write("test_a.py", tests()).commit()
    key, worktree = project.done({"test_a.py": tests("mine")})
    repo.write("test_a.py", tests("theirs")).commit()
    project.refused("LANDING_CONFLICT", key)
    worktree.write("test_a.py", tests(*kept))
    held = [found["rule"] for found in project.finish(key).get("held", [])]
    assert held == ([] if "theirs" in kept else ["fewer_tests"])


def test_a_conflict_that_no_markers_show_is_said_to_have_none(project, repo):
    key, _ = project.done({"notes.txt": project.notes(line_3="card")})
    repo.git("rm", "notes.txt")
    repo.commit()
    assert "No markers show the conflict in notes.txt" in project.refused("LANDING_CONFLICT", key)["message"]


def test_a_waiting_card_follows_a_configuration_that_was_mended(project, repo):
    project.configure(land={"push": True})
    key, _ = project.done({"one.txt": "1\n"})
    assert states(project.land_together(key)) == ["queued"]
    project.configure(land={"push": False})
    assert states(project.land_together(key)) == ["landed"]


@pytest.mark.skipif(sys.platform == "darwin", reason="its disks take only UTF-8 names")
def test_a_file_whose_name_is_not_utf8_lands_from_the_main_checkout(project, repo):
    project.land(project.done_in_place({"caf\udce9.txt": "1\n"}))
    assert "caf" in repo.git("ls-files")
