"""A night's work with every kind of trouble. TEST_KILL_SEEDS=1,2,3 kills `run` at other points."""

import json
import os
import random
import subprocess
import sys
import time

import pytest

from tests.crew.conftest import processes_in
from tests.support.repos import Repo
from tests.support.waiting import wait_until

TROUBLE = ["text ours theirs", "text theirs ours", "rename", "use", "crash", "hang", "limit", "delete", "ask"]
HELD, ASKING, HOPELESS, BEHIND_THE_QUESTION = "API-8", "API-9", "API-10", "API-20"
LANDING = [f"API-{number}" for number in (*range(1, 8), *range(11, 20))]


@pytest.fixture
def night(runs, agent, repo):
    repo.write("lib.py", "def old():\n    return 1\n").write("shared.txt", "first\n")
    repo.write("test_other.py", (repo.root / "test_app.py").read_text().replace("test_value", "test_other"))
    repo.write(".gitignore", "__pycache__\n").commit("Before the night")
    runs.agree("--agents", "4", "--silence", "5s", "--max-attempts", "3")
    needs = {
        11: [1, 2],
        12: [3, 4],
        13: [5],
        14: [6],
        15: [7],
        16: [11, 12],
        17: [13, 15],
        18: [16],
        19: [17],
        20: [9],
    }
    titles = enumerate([*TROUBLE, "hopeless", *["plain"] * 10], 1)
    cards = [
        {"ref": f"c{n}", "title": title, "dependsOn": [f"c{m}" for m in needs.get(n, ())]}
        for n, title in titles
    ]
    agent("create_cards_bulk", cards=cards)
    repo.write("mine.txt", "the person's, uncommitted")
    return runs


def assert_nothing_went_wrong(summary, agent, repo, tmp_path):
    assert summary["status"] == 3
    inbox = {item["card"]: item for item in agent("get_inbox")["items"]}
    assert {key: item["kind"] for key, item in inbox.items()} == {
        HELD: "review",
        ASKING: "question",
        HOPELESS: "blocked",
    }
    assert "3 attempts" in inbox[HOPELESS]["text"]
    assert {agent("get_card", card=key)["landing"]["state"] for key in LANDING} == {"landed"}
    assert agent("get_card", card=BEHIND_THE_QUESTION)["column"] == "Todo"

    assert [key for key in LANDING if json.loads((repo.root / f"{key}.txt").read_text())["missing"]] == []
    assert sorted((repo.root / "shared.txt").read_text().split()) == ["ours", "theirs"]
    assert sorted(path.stem for path in repo.root.glob("*.half")) == ["API-5", "API-6", "API-7"]
    assert repo.git("status", "--short") == "?? mine.txt"
    kept = tmp_path / "api.worktrees"
    assert sorted(path.name for path in kept.iterdir()) == ["api-10-hopeless", "api-8-delete", "api-9-ask"]
    assert (kept / "api-10-hopeless/API-10.half").exists()
    wait_until(lambda: processes_in(tmp_path) == [])

    past = repo.clone_to(tmp_path / "past")
    for commit in set(repo.git("reflog", "--format=%H", "main").split()):
        past.git("checkout", "--quiet", commit)
        checks = subprocess.run([sys.executable, "-BS", "-m", "unittest"], cwd=past, capture_output=True)
        assert checks.returncode == 0, checks.stderr


def test_every_card_ends_landed_or_in_the_inbox(night, agent, cli, repo, tmp_path):
    summary = night.finish()
    assert_nothing_went_wrong(summary, agent, repo, tmp_path)
    assert sorted(row["card"] for row in summary["landed"]) == sorted(LANDING)
    assert sorted(row["card"] for row in summary["waiting"]) == [HOPELESS, HELD, ASKING]
    assert [row["card"] for row in summary["failed"]] == [HOPELESS]
    assert night.starts("API-1") + night.starts("API-2") == 3
    assert night.starts("API-3") + night.starts("API-4") == 3
    assert "was silent for 5 s" in (night.notes / "prompt-API-6").read_text()
    assert "?? API-5.half" in (night.notes / "prompt-API-5").read_text()

    assert night.starts("API-7") == 2
    assert agent("get_card", card="API-7")["usage"]["attempts"] == 1
    after_a_crash = agent("get_card", card="API-5")["usage"]
    assert (after_a_crash["costUsd"], after_a_crash["costUnknown"], after_a_crash["inputTokens"]) == (
        0.25,
        1,
        1000,
    )
    assert "costUsd" not in agent("get_card", card=HOPELESS)["usage"]
    assert f"at least ${summary['usage']['costUsd']:.2f}" in cli("stats")
    transcript = cli("logs", "10")
    assert "API-10, attempt 3" in transcript
    assert "The key is" in transcript
    assert "a1B2" not in transcript

    cli("answer", ASKING, "Blue")
    cli("edit", HOPELESS, "--blocked", "")
    morning = night.finish()
    assert [row["card"] for row in morning["landed"]] == [ASKING, BEHIND_THE_QUESTION]
    assert night.starts(HOPELESS) == 3


@pytest.mark.parametrize("seed", os.environ.get("TEST_KILL_SEEDS", "0").split(","))
def test_killing_the_run_changes_none_of_that(night, agent, repo, tmp_path, seed):
    chance, starts = random.Random(seed), night.notes / "starts"
    starts.touch()
    for progress in sorted(chance.sample(range(1, 24), 4)):
        process = night.start()
        wait_until(
            lambda p=process, n=progress: len(starts.read_text().splitlines()) >= n or p.poll() is not None
        )
        time.sleep(chance.random() * 0.8)
        process.kill()
        process.wait()
        wait_until(lambda: processes_in(tmp_path / "api.worktrees") == [])
    assert_nothing_went_wrong(night.finish(), agent, Repo(repo), tmp_path)
