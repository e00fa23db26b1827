"""What a run says when it ends, and what it does about a target that is red."""

import sys

import pytest

from tests.support.waiting import wait_until

COMPLETE = '"$@" done $BOARD_MCP_CARD --report Done --method {} --evidence test_app.py:8'
ASK = '"$@" call ask_user --card $BOARD_MCP_CARD --question "A test fails that is not mine."'
SERVICE_TEST = """import os, unittest

class Service(unittest.TestCase):
    def test_service(self):
        with open({counter!r}, "a") as counter:
            counter.write("run ")
        self.assertFalse(os.path.exists({broken!r}))
"""


@pytest.fixture
def broken(repo, tmp_path):
    """While this file exists, a test of the project fails."""
    path = tmp_path / "broken"
    repo.write(
        "test_service.py", SERVICE_TEST.format(broken=str(path), counter=str(tmp_path / "checks"))
    ).commit()
    return path


def agree_to(runs, work, *options, method="tested", otherwise="exit 1"):
    script = f"""echo $BOARD_MCP_CARD >> {runs.notes}/starts; echo done > $BOARD_MCP_CARD.txt
        {work}
        {COMPLETE.format(method)} || {otherwise}
    """
    runs.agree(*options, command=["sh", "-c", script, sys.executable, *runs.cli.program])


def cards_in(summary, section):
    return [row.get("card") for row in summary.get(section, ())]


def test_blocked_cards_count_as_waiting(runs, agent, cli):
    runs.agree("--max-attempts", "1")
    card = agent.add("hopeless")
    summary = runs.finish()
    assert cards_in(summary, "failed") == [card]
    assert cards_in(summary, "waiting") == [card]
    assert summary["inbox"] == cli.json("inbox")["total"] == 1


def test_retry_gives_a_blocked_card_its_attempts_again(runs, agent, cli):
    runs.agree("--max-attempts", "1")
    card = agent.add("crash")
    assert runs.finish()["status"] == 3
    cli.refused("FORBIDDEN", "retry", card)
    assert cli.in_person("retry", card, typing="")[0] == 0
    assert cards_in(runs.finish(), "landed") == [card]


def test_the_last_summary_outlasts_a_run_that_finds_nothing_to_do(runs, agent, cli):
    cli.refused("NOT_FOUND", "run", "--last")
    agree_to(runs, "", method="unverified")
    card = agent.add()
    summary = runs.finish()
    assert summary["landed"][0]["verified"] == "unverified"
    assert cards_in(runs.finish(), "landed") == []
    assert cli.json("run", "--last")["landed"] == summary["landed"]
    assert f"{card}  " in cli("run", "--last")
    assert "unverified" in cli("run", "--last")


def test_what_appears_in_the_main_checkout_is_told_and_a_landing_is_not(runs, agent, repo):
    repo.write("mine.txt", "from before the run\n")
    stray = f"echo x > {repo.root}/stray-$BOARD_MCP_CARD; git -C {repo.root} commit -q --allow-empty -m Stray"
    agree_to(runs, f"[ $BOARD_MCP_CARD = API-1 ] || {{ sleep 1; {stray}; }}", "--agents", "2")
    agent.add(), agent.add()
    summary = runs.finish()
    assert len(summary["landed"]) == 2
    commit, edit = (row["text"] for row in summary["mainCheckout"])
    assert "Stray, while an agent worked on" in commit
    assert edit.startswith("stray-API-2, while")


def test_a_flaky_test_is_named_and_costs_no_start(runs, agent, broken, repo):
    mends_itself = (
        f"        self.addCleanup(lambda: os.path.exists({str(broken)!r}) and os.unlink({str(broken)!r}))\n"
    )
    text = (repo.root / "test_service.py").read_text()
    repo.write(
        "test_service.py", text.replace("        with open", mends_itself + "        with open")
    ).commit()
    agree_to(runs, f"touch {broken}")
    card = agent.add()
    summary = runs.finish()
    assert runs.starts(card) == 1
    assert [("test_service" in name, times) for name, times in summary["flaky"].items()] == [(True, 1)]


@pytest.mark.parametrize("otherwise", ["exit 1", ASK], ids=["gives up", "asks"])
def test_a_target_that_turns_red_pauses_the_run_until_it_is_green(runs, agent, repo, broken, otherwise):
    once = f"[ -e {runs.notes}/once ] || touch {runs.notes}/once {broken}"
    agree_to(runs, once, "--max-attempts", "1", otherwise=otherwise)
    cards = [agent.add() for _ in range(3)]
    process = runs.start()
    wait_until(lambda: [item.get("cause") for item in agent("get_inbox")["items"]] == ["TARGET_RED"])
    assert (runs.notes / "starts").read_text().split() == cards[:1]
    broken.unlink()
    repo.write("mended.txt", "so that the run looks again at once\n").commit()
    summary = runs.finish(process)
    assert sorted(cards_in(summary, "landed")) == cards
    assert summary["inbox"] == 0
    assert summary["status"] == 0


def test_a_target_that_stays_red_ends_the_run_with_one_item(runs, agent, broken):
    agree_to(runs, f"touch {broken}", "--max-pause", "1s", otherwise=ASK)
    first, second = agent.add(), agent.add()
    summary = runs.finish()
    assert "main was still red" in summary["stopped"]
    assert [item["cause"] for item in summary["waiting"]] == ["TARGET_RED"]
    assert cards_in(summary, "unfinished") == [first]
    assert runs.starts(second) == 0


def test_allow_red_accepts_what_fails_for_that_run_alone(runs, agent, cli, broken):
    agree_to(runs, "")
    broken.touch()
    card = agent.add()
    summary = runs.finish(runs.start("--allow-red"))
    assert cards_in(summary, "landed") == [card]
    assert "1 known failure" in summary["landed"][0]["tests"]
    agent.add()
    assert runs.finish()["code"] == "TARGET_RED"


@pytest.mark.parametrize(
    ("work", "runs_for_each"), [("", 1), ("echo 1 > local.secret", 2)], ids=["clean", "ignored file"]
)
def test_one_run_of_the_checks_serves_a_clean_card_and_its_landing(
    runs, agent, repo, broken, tmp_path, work, runs_for_each
):
    repo.write(".gitignore", "__pycache__\n*.secret\n").commit()
    agree_to(runs, work)
    first = agent.add()
    agent.add(dependsOn=[first])
    assert len(runs.finish()["landed"]) == 2
    assert (tmp_path / "checks").read_text().count("run") == 1 + 2 * runs_for_each


def test_cards_with_the_same_files_are_kept_apart(runs, agent):
    runs.agree("--agents", "2")
    first = agent.add("meet first third", files=["lib.py"])
    agent.add(files=["lib.py"])
    third = agent.add("meet third first", files=["app.py"])
    assert runs.finish()["status"] == 0
    assert sorted((runs.notes / "starts").read_text().split()[:4:2]) == [first, third]


def test_a_conflict_costs_no_attempt(runs, agent, repo):
    repo.write("shared.txt", "start\n").commit()
    runs.agree("--agents", "2", "--max-attempts", "1")
    agent.add("text one two"), agent.add("text two one")
    assert len(runs.finish()["landed"]) == 2
    assert sorted((repo.root / "shared.txt").read_text().split()) == ["one", "two"]


def test_an_agents_own_commands_import_its_worktrees_code(runs, agent, repo, monkeypatch):
    repo.write("src/shop.py", "WHERE = 'main'\n").commit()
    monkeypatch.setenv("PYTHONPATH", f"{repo.root}/src")
    agree_to(
        runs,
        f"""echo "WHERE = 'worktree'" > src/shop.py; $0 -Bc 'import shop; print(shop.WHERE)' > {runs.notes}/where""",
    )
    agent.add()
    runs.finish()
    assert (runs.notes / "where").read_text() == "worktree\n"


def test_a_plans_tick_costs_no_second_run_of_the_checks(runs, cli, repo, broken, tmp_path):
    agree_to(runs, "")
    repo.write("plan.md", "- [ ] T1 First\n- [ ] T2 Second\n").commit()
    cli("import", "plan.md")
    assert len(runs.finish()["landed"]) == 2
    assert (repo.root / "plan.md").read_text() == "- [x] T1 First\n- [x] T2 Second\n"
    assert (tmp_path / "checks").read_text().count("run") == 3
