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
        worktrees = dict(project.done({name: text}) for text in ("first\n", "second\n"))
        interrupt("land", *worktrees)
        wait_for_children()
        has_moved = repo.git("rev-parse", "main") != before
        assert len(set(project.agent.keys(landing="landed")) & worktrees.keys()) == has_moved

        answers = sorted(project.land_together(*worktrees).values(), key=lambda answer: "refusal" in answer)
        landed, returned = answers
        assert landed["landing"]["commit"] == repo.git("rev-parse", "main")
        assert repo.git("rev-parse", "main~") == before
        assert repo.git("status", "--short") == "M app.py"
        assert not worktrees[landed["key"]].root.exists()
        assert project.agent("get_card", card=returned["key"])["sentBack"][0]["files"] == [name]
        assert {"first", "second", "======="} <= set(
            (worktrees[returned["key"]].root / name).read_text().split()
        )
