"""Twenty cards and four agents, with all that goes wrong on the way to main."""

import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.approving import allow_always
from tests.support.landing import granted
from tests.support.repos import Repo

CARDS = 20


def plan(agent):
    """Four chains. Their first cards start together: 1 and 2 conflict, and 3 and 4 fail only together."""
    cards = [
        {"ref": f"c{n}", "title": f"Card {n}", "dependsOn": [f"c{n - 4}"] * (n > 4)}
        for n in range(1, CARDS + 1)
    ]
    cards[-1]["dependsOn"] += ["c13", "c14"]
    agent("create_cards_bulk", cards=cards)


def work(project, briefing):
    worktree, number = Repo(briefing["worktree"]), int(briefing["card"]["key"].partition("-")[2])
    for earlier in briefing.get("prerequisites", ()):
        assert (worktree.root / f"{earlier['key']}.txt").exists()
    worktree.write(f"API-{number}.txt", "done\n")
    if "sentBack" not in briefing and number in (1, 2):
        worktree.write("notes.txt", project.notes(line_3=f"card {number}"))
    elif "sentBack" not in briefing and number in (3, 4):
        worktree.write("left" if number == 3 else "right", "x\n")
    elif number in (1, 2):
        worktree.write("notes.txt", project.notes(line_3="cards 1 and 2"))
    elif number in (3, 4):
        (worktree.root / ("left" if number == 3 else "right")).unlink()


def test_all_land_and_main_is_never_red(project, repo, start_agent, cli, tmp_path):
    plan(project.agent)
    start = repo.git("rev-parse", "main")
    agents, returned = [start_agent(repo) for _ in range(4)], []

    def take(agent):
        briefing, refused = granted(agent, "get_next_task", worktree=True, cwd=str(repo))
        assert not refused, briefing
        if "card" in briefing:
            work(project, briefing)
            project.finish(briefing["card"]["key"], agent)
        return briefing.get("card", {}).get("key")

    keys = [take(agent) for agent in agents]
    allow_always(project.agent, project.agent.refused("APPROVAL_REQUIRED", "land_card", card=keys[0]))
    assert cli.run("land", env={"DOOMED": "1"}).returncode == -signal.SIGKILL
    assert repo.git("rev-parse", "main") == start
    repo.write("person.txt", "committed\n").commit("A person's").write("app.py", "VALUE = 2  # uncommitted\n")

    def loop(agent, key):
        deadline = time.monotonic() + 240
        while len(agent.keys(landing="landed")) < CARDS and time.monotonic() < deadline:
            if key:
                answer, refused = agent.attempt("land_card", {"card": key, "wait": 200})
                if refused:
                    assert answer["code"] in ("LANDING_CONFLICT", "LANDING_FAILED", "NOT_DONE"), answer
                    returned.append(key)
            key = take(agent)
            time.sleep(0 if key else 0.3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(loop, agents, keys))

    assert len(project.agent.keys(landing="landed")) == CARDS
    assert sorted(returned) == ["API-2", "API-4"]
    assert len(re.findall(r"API-\d+: Card", "\n".join(project.subjects()))) == CARDS
    assert "A person's" in project.subjects()
    assert repo.git("status", "--short") == "M app.py"
    assert project.worktrees() == 0
    assert repo.git("branch") == "* main"
    replay = repo.clone_to(tmp_path / "replay")
    positions = repo.git("rev-list", "--walk-reflogs", "main").split()
    for commit in positions[: positions.index(start) + 1]:
        replay.git("checkout", "--quiet", commit)
        assert subprocess.run(["sh", "check.sh"], cwd=replay).returncode == 0, commit
