import json
from contextlib import redirect_stdout
from io import StringIO

import pytest

from board_mcp.cli.main import run_command
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.settings import Settings
from board_mcp.workspace.landing.reverting import plan_revert, revert
from tests.support.agents import Agent
from tests.support.landing import granted
from tests.support.repos import Repo

PLAN = "- [ ] T1 [P] Tax\r\n- [ ] T2 [P] Ship\r\n- [ ] T3 [P] Wrap"
FILE = "specs/shop/tasks.md"


def command(folder, *words, **options):
    with redirect_stdout(StringIO()) as shown:
        status = run_command(Settings({"workspace": str(folder), **options}), ["--json", *map(str, words)])
    assert status == 0, shown.getvalue()
    return json.loads(shown.getvalue())


@pytest.fixture
def planned(project):
    project.repo.write(FILE, PLAN).commit("plan")
    command(project.repo, "import", project.repo.root / FILE)
    return project


def done(project, task, plan=None):
    briefing, _ = granted(project.agent, "start_work", card=task, worktree=True)
    worktree = Repo(briefing["worktree"]).write(f"{task}.txt", "1\n")
    if plan:
        worktree.write(FILE, plan)
    project.finish(briefing["card"]["key"])
    return briefing["card"]["key"]


def plan_in(repo):
    return (repo.root / FILE).read_bytes().decode()


def test_each_commit_ticks_its_own_box_whatever_its_agent_ticked_and_revert_unticks(planned):
    first = done(planned, "T1", PLAN.replace("[ ]", "[X]"))
    second = done(planned, "T2", PLAN.replace("[ ] T2 [P] Ship", "[x] T2 [P] Ship by sea"))
    planned.land_together(first, second)
    assert plan_in(planned.repo) == "- [x] T1 [P] Tax\r\n- [x] T2 [P] Ship by sea\r\n- [ ] T3 [P] Wrap"
    assert planned.repo.git("log", "-1", "--format=%B").endswith(
        f"Card: {second}\nPlan: {FILE}\nPlan-Task: T2 Ship"
    )
    with Call("cli"):
        revert(plan_revert(planned.agent.app.workspace(writing=True), first), "It rounds wrongly.")
    assert plan_in(planned.repo).startswith("- [ ] T1 [P] Tax\r\n- [x] T2")


def test_a_setting_turns_ticks_off(planned):
    planned.configure(land={"tick": False})
    planned.land(done(planned, "T1"))
    assert plan_in(planned.repo) == PLAN


def test_a_person_who_is_editing_the_plan_does_not_stop_a_landing(planned):
    key = done(planned, "T1")
    planned.repo.write(FILE, PLAN + "\r\nA thought")
    assert planned.land(key)["landing"]["state"] == "landed"
    assert plan_in(planned.repo) == PLAN + "\r\nA thought"


def test_a_card_that_was_reopened_is_not_closed_by_its_old_commit(planned):
    key = done(planned, "T1")
    planned.land(key)
    planned.agent("move_card", card=key, column="todo")
    assert command(planned.repo, "import", planned.repo.root / FILE)["changes"]["landed"] == []


def test_another_board_follows_the_commits_that_reach_its_target(planned, tmp_path):
    planned.repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone, home = Repo(tmp_path / "clone"), str(tmp_path / "other")
    command(clone, "import", clone.root / FILE, home=home)
    planned.land(done(planned, "T1"))
    with Agent(clone.root, resident=False, home=home) as teammate:
        clone.git("pull", "-q", "--ff-only")
        assert teammate("get_card", card="T1")["column"] == "Done"
        assert teammate("get_card", card="T2")["column"] != "Done"
        clone.git("revert", "--no-edit", "HEAD")
        assert teammate("get_card", card="T1")["column"] != "Done"


def test_the_briefing_leads_to_the_plan_and_to_what_is_not_committed(planned):
    planned.repo.write("specs/shop/spec.md", "Why").commit("spec").write("specs/shop/design.md", "How")
    plan = granted(planned.agent, "start_work", card="T2", worktree=True)[0]["plan"]
    assert (plan["file"], plan["line"], plan["tasks"]) == (FILE, 2, ["T2 Ship"])
    assert plan["beside"] == ["specs/shop/spec.md", str(planned.repo.root / "specs/shop/design.md")]


def test_a_task_that_was_renumbered_after_it_landed_is_still_known(planned, tmp_path):
    planned.repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone, home = Repo(tmp_path / "clone"), str(tmp_path / "other")
    command(clone, "import", clone.root / FILE, home=home)
    planned.land(done(planned, "T1"))
    planned.repo.write(FILE, plan_in(planned.repo).replace("T1", "T9")).commit("renumber")
    clone.git("pull", "-q", "--ff-only")
    assert len(command(clone, "import", clone.root / FILE, home=home)["changes"]["landed"]) == 1


def test_a_card_that_has_begun_ticks_no_task_that_joined_its_section_later(project):
    project.repo.write(FILE, "## 1. Tax\n- [ ] 1.1 Rate\n").commit("plan")
    command(project.repo, "import", project.repo.root / FILE, "--by", "section")
    project.agent("update_card", card="1", tick=[1])
    key = done(project, "1")
    project.repo.write(FILE, "## 1. Tax\n- [ ] 1.1 Rate\n- [ ] 1.2 Round\n").commit("more")
    command(project.repo, "import", project.repo.root / FILE)
    project.land(key)
    assert plan_in(project.repo) == "## 1. Tax\n- [x] 1.1 Rate\n- [ ] 1.2 Round\n"
