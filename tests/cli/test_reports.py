import json
import select
import signal
import subprocess

import pytest

from board_mcp.cli.style import width

WIDE = "修复登录页面 🚀 " * 12 + "\x1b[2J"
COMMANDS = ("standup", "sprint", "plan", "stats", "decisions")


@pytest.fixture
def busy(agent):
    agent("create_sprint", name="春" * 60, goal=WIDE)
    for _ in range(4):
        agent.add(WIDE, points=2, sprint="next", type="bug")
    agent("activate_sprint", sprint="next")
    agent.force_done("1")
    agent("claim_card", card="2", agent="w" * 60)
    agent("update_card", card="3", dependsOn=["2"], blocked=WIDE)
    agent("log_decision", decision=WIDE, rationale=WIDE, confidence="tested")


@pytest.mark.parametrize("columns", [80, 200])
def test_each_report_fits_the_terminal(cli, busy, columns):
    shown = {name: cli(name, env={"COLUMNS": str(columns)}) for name in COMMANDS}
    for text in shown.values():
        assert "\x1b" not in text and max(map(width, text.splitlines())) <= columns
    assert "Stuck  1" in shown["standup"] and "blocked: 修复" in shown["standup"]
    assert "2 of 8 points done" in shown["sprint"] and shown["sprint"].count("•") == 1 + 14
    assert "API-2 → API-3" in shown["plan"] and "Wave 2" in shown["plan"]
    assert "4 opened, 1 closed, 3 open now" in shown["stats"]
    assert shown["decisions"].startswith("D1") and "Why: 修复" in shown["decisions"]


def test_a_new_board_has_nothing_to_report_and_stores_nothing(cli, state):
    assert [cli(name) for name in ("plan", "decisions")] == ["No open cards.\n", "No decisions.\n"]
    assert "Finished  0" in cli("standup") and "0 cards" in cli("stats")
    assert "create_sprint" in cli.refused("SPRINT_NOT_FOUND", "sprint")["next"]
    assert not (state / "boards.db").exists()


def test_list_opens_with_the_default_view(cli, agent):
    agent.add(type="bug"), agent.add(type="bug", priority="low"), agent.add()
    agent("view_create", name="Bugs", filter={"type": "bug"})
    agent("view_set_default", view="Bugs")
    options = ([], ["--all"], ["--type", "task"], ["--view", "bugs", "--priority", "low"])
    assert [cli.json("list", *words)["total"] for words in options] == [2, 3, 1, 1]


def test_watching_shows_each_change_until_it_is_interrupted(program, repo, agent):
    with subprocess.Popen(
        [*program, "--json", "board", "--watch"], cwd=repo, stdout=subprocess.PIPE
    ) as watcher:
        try:
            for count in (0, 1):
                assert select.select([watcher.stdout], [], [], 60)[0]
                assert json.loads(watcher.stdout.readline())["columns"][1]["count"] == count
                agent.add()
        finally:
            watcher.send_signal(signal.SIGTERM)
    assert watcher.returncode == 0
