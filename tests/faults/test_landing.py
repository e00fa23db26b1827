"""A kill or a full disk at any point of a landing loses nothing, and the next landing finishes the job."""

import pytest

from tests.faults.test_interruptions import interruptions, wait_for_children  # noqa: F401
from tests.support.approving import allow_always
from tests.support.landing import Project


@pytest.fixture
def project(agent, tmp_path):
    made = Project(agent, tmp_path)
    key, _ = made.done({"first.txt": "x\n"})
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "land_card", card=key))
    made.land(key)
    return made


def test_landing_one_card_and_sending_back_another(interruptions, project, repo):  # noqa: F811
    repo.write("app.py", "VALUE = 2  # a person's edit\n")
    for number, interrupt in enumerate(interruptions()):
        name, before = f"file{number}.txt", repo.git("rev-parse", "main")
        key, _ = project.done({name: "first\n"})
        rival, worktree = project.done({name: "second\n"})
        interrupt("land", key, rival)
        wait_for_children()
        has_moved = repo.git("rev-parse", "main") != before
        assert (project.landing(key)["state"] == "landed") == has_moved

        answers = project.land_together(key, rival)
        assert answers[key]["landing"]["commit"] == repo.git("rev-parse", "main")
        assert repo.git("rev-parse", "main~") == before
        assert "refusal" in answers[rival]
        assert "=======\nfirst" in (worktree.root / name).read_text()
        project.agent("claim_card", card=rival, cwd=str(worktree))
        worktree.write(name, "both\n")
        project.finish(rival)
        project.land(rival)
        assert repo.git("show", f"main:{name}") == "both"
        assert repo.git("status", "--short") == "M app.py"
        assert project.worktrees() == 0
