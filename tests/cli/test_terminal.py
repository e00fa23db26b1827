import json
import re

import pytest

from board_mcp.cli.style import width
from tests.support.agents import run_line

HOSTILE = "evil \x1b]0;title\x07\x1b[2J\x9b31m\r\x7f\u202e end"


def test_the_loop_from_the_terminal(cli, repo):
    assert (
        cli("add", "Fix", "the", "login", "--priority", "high", "--labels", "ui,auth", "--criteria", "a, b")
        == "Created API-1\n"
    )
    cli("add", "Later", "--depends-on", "1")
    assert re.search(r"API-2 +Todo +medium +Later +waits for API-1", cli("list"))
    assert cli.json("search", "--ready", "login")["cards"][0]["labels"] == ["ui", "auth"]
    assert "1. [ ] a, b" in cli("next")
    cli("comment", "1", "--", "--json is a word here")
    repo.edit()
    done = [
        "done",
        "1",
        "--report",
        "Fixed",
        "--method",
        "tested",
        "--evidence",
        "test_app.py:8",
        "--tick",
        "1",
    ]
    assert run_line(cli.refused("VALIDATION_REQUIRED", *done)["commands"][0], repo).returncode == 0
    closed, unblocked, advice = cli(*done).splitlines()
    assert closed == "API-1 is done (tested, no test)"
    assert unblocked == "Unblocked API-2  Later"
    assert advice.endswith(" land API-1")
    assert all(text in cli("show", "api-1") for text in ("Fixed", "changed: app.py", "--json is a word here"))
    assert cli("move", "2", "in", "review") == "API-2 is in Review\n"


def test_call_reaches_every_tool_and_other_boards(cli):
    assert json.loads(cli("call", "create_board", "--name", "Web"))["prefix"] == "WEB"
    cards = json.dumps([{"title": "a"}, {"title": "b"}])
    assert cli.json("call", "create_cards_bulk", "--cards", cards, "--board", "web")["count"] == 2
    assert cli.json("--board", "web", "call", "list_columns", "--summaryOnly")["columns"][1]["count"] == 2
    assert cli.json("list")["total"] == 0
    assert "--depends-on" in cli("call", "create_card", "--help") and "restore_card" in cli("call")


def test_a_refusals_next_step_runs_as_pasted(cli, tmp_path):
    home = ["--home", tmp_path / "other state"]
    cli(*home, "add", "Back again")
    cli(*home, "call", "delete_card", "--card", "1")
    done = cli.run(*home, "show", "1")
    assert (done.returncode, done.stdout) == (1, "")
    assert run_line(done.stderr.partition("next: ")[2], cli.folder).returncode == 0
    assert "Back again" in cli(*home, "show", "1")


@pytest.mark.parametrize(
    "words", [["lisst"], ["workspace", "nope"], ["--nope"], ["list", "--redy"], ["show"], ["--json"]]
)
def test_a_mistake_fails_with_usage_and_starts_no_server(cli, words):
    done = cli.run(*words)
    assert done.returncode == 2 and "usage" in done.stdout + done.stderr


@pytest.mark.parametrize("cells", [40, 80, 200])
def test_the_board_fits_the_width_with_wide_text(cli, agent, cells):
    for column in ("backlog", "todo", "review"):
        agent.add("数据库连接超时 👩‍💻 ❤️ " * 8, column=column)
    lines = cli("board", env={"COLUMNS": str(cells)}).splitlines()
    assert max(map(width, lines)) <= cells
    assert "Backlog 1" in lines[0] and "Todo 1" in lines[0]
    assert max(map(width, cli("list", env={"COLUMNS": "80"}).splitlines())) in (79, 80)


def test_colour_only_at_a_terminal_without_no_color(cli):
    cli("add", "x")
    assert "\x1b[" in cli.in_person("board")[1]
    assert "\x1b" not in cli.in_person("board", env={"NO_COLOR": "1"})[1] + cli("board")


def test_control_characters_never_reach_the_terminal(cli, agent):
    agent("create_column", name=HOSTILE, role="todo", position=1)
    key = agent.add(HOSTILE, description=HOSTILE, labels=[HOSTILE], criteria=[HOSTILE])
    agent("add_comment", card=key, text=HOSTILE, agent=HOSTILE)
    agent("update_card", card=agent.add(), blocked=HOSTILE)
    for words in (
        ["board"],
        ["list"],
        ["show", key],
        ["show", key, "--json"],
        ["next"],
        ["call", "claim_card", "--card", "2"],
        ["move", "2", "doing"],
    ):
        shown = cli.in_person(*words, env={"NO_COLOR": "1"})[1]
        assert "evil" in shown and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown), words
    assert cli.json("show", key)["title"] == HOSTILE


def test_closing_without_the_gate_needs_a_terminal_a_reason_and_a_typed_yes(cli):
    cli("add", "x")
    cli.refused("TERMINAL_REQUIRED", "done", "1", "--reason", "By hand", "--yes")
    cli.refused("GATE_REQUIRED", "move", "1", "done")
    assert cli.in_person("done", "1", typing="yes\n")[0] == 2
    assert cli.in_person("done", "1", "--reason", "By hand", "--yes", typing="y\n")[0] == 1
    assert cli.in_person("done", "1", "--reason", "By hand", typing="yes\n")[0] == 0
    record = cli.json("show", "1")["completion"]
    assert (record["ground"], record["reason"]) == ("override", "By hand")


def test_validation_setup_confirms_and_reads_yes_only_before_the_dashes(cli):
    cli.refused("TERMINAL_REQUIRED", "validation", "setup", "--", "apt", "--yes")
    assert cli.in_person("validation", "setup", "--", "apt", "--yes", typing="yes\n")[0] == 0
    cli("validation", "setup", "--non-interactive", "--add", "--", "make check")
    status = cli("validation", "status")
    assert status.startswith("Checks (author: user)\n  apt --yes\n  make check\nThe project also declares")
    cli.refused("TERMINAL_REQUIRED", "validation", "reset")
    assert cli.json("validation", "reset", "--yes")["state"] == "detected"


def test_workspace_link_offers_a_chooser(cli):
    for name in ("one", "two"):
        cli("call", "create_board", "--name", name)
    assert cli.refused("BOARD_REQUIRED", "workspace", "link", "--yes")["candidates"] == ["one", "two"]
    cli.refused("TERMINAL_REQUIRED", "workspace", "link", "--board", "one")
    status, shown = cli.in_person("workspace", "link", typing="2\nyes\n")
    assert status == 0 and "2. two" in shown
    assert "Personal/two" in cli("workspace", "status") and "Personal/two" in cli("workspace", "list")
    assert (
        cli.json("workspace", "link", "--org", "personal", "--board", "one", "--yes")["board"]["name"]
        == "one"
    )
    assert cli.json("workspace", "unlink", "--yes")["source"] == "repository"


def test_the_demo_plays_the_loop_and_cleans_up(cli, tmp_path, state):
    shown = cli("demo")
    assert all(text in shown for text in ("VALIDATION_REQUIRED", "All checks passed", '"column":"Done"'))
    assert "A discount is taken as an amount | " in shown
    assert list((tmp_path / "tmp").iterdir()) == [] and not (state / "boards.db").exists()


def test_the_server_gives_one_hint_at_a_terminal(cli):
    status, shown = cli.in_person(typing="\x04")
    assert status == 0 and shown.count("--help") == 1


def test_a_card_is_edited_and_a_refusal_names_options_as_they_are_typed(cli):
    cli("add", "Old")
    assert cli("edit", 1, "--title", "New") == "API-1 changed: title\n"
    cli("validation", "setup", "--none", "--yes")
    cli("next")
    assert "--no-code-change" in cli.run("done", 1, "--report", "x", "--method", "unverified").stderr
