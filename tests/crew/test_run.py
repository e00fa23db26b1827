import json
import signal
import sys
from datetime import datetime

import pytest

from board_mcp.board.crew.attempts import begin_attempt
from board_mcp.board.crew.outlook import crew_outlook, left_to_runs
from board_mcp.cli.commands.crew.limits import limits_from, moment
from board_mcp.toolkit.errors import Refusal
from tests.board.monitor.conftest import app  # noqa: F401
from tests.board.monitor.events import error
from tests.connectors.github.conftest import github  # noqa: F401
from tests.crew.conftest import processes_in
from tests.support.team import Team
from tests.support.waiting import wait_until


def cards_in(summary, section):
    return [row["card"] for row in summary.get(section, ())]


def test_nothing_starts_without_a_typed_yes(cli, agent, repo):
    card = agent.add()
    cli.refused("TERMINAL_REQUIRED", "run", "--yes", "--", "true")
    status, screen = cli.in_person("run", "--agents", "2", "--", "true", typing="no\n")
    assert status == 1
    assert "unittest discover" in screen
    assert "2 agents at once" in screen
    assert agent("get_card", card=card)["column"] == "Todo"
    assert repo.git("branch") == "* main"


def test_a_command_that_is_typed_wrongly_is_told_how_to_give_it(cli):
    assert "after `--`" in cli.refused("USAGE", "run", "sh", "agent.sh")["message"]
    assert "words of their own" in cli.refused("PROGRAM_MISSING", "run", "--", "sh agent.sh")["message"]


def test_a_remembered_consent_is_for_that_same_run(runs, cli, agent, repo):
    runs.agree(command=["true"])
    agent.add()
    cli.refused("TERMINAL_REQUIRED", "run", "--", "false")
    cli.refused("TERMINAL_REQUIRED", "run", "--max-attempts", "9", "--", "true")
    repo.write("app.py", "VALUE = 0\n").commit()
    assert cli.refused("TARGET_RED", "run", "--", "true")["failing"]
    cli("permissions", "revoke", "run")
    cli.refused("TERMINAL_REQUIRED", "run", "--", "true")


def test_a_dry_run_shows_the_order_and_the_command(cli, agent, repo):
    first = agent.add(priority="low")
    later, urgent = agent.add(priority="urgent", dependsOn=[first]), agent.add(priority="urgent")
    plan = cli.json("run", "--dry-run", "--client", "Codex", "--client-arg=--model=a,b")
    assert [card["key"] for card in plan["order"]] == [urgent, first, later]
    assert plan["agent"].startswith("codex exec --json")
    assert plan["agent"].endswith("--model=a,b -")
    assert repo.git("branch") == "* main"
    cli.refused("INVALID_ARGUMENT", "run", "--dry-run", "--client", "codex", "--max-cost", "5")
    cli.refused("INVALID_ARGUMENT", "run", "--dry-run", "--client", "claud")


def test_the_command_line_in_the_worktree_acts_as_the_holder_of_that_card_alone(runs, cli, agent, repo):
    script = """
        set -e; echo '# more' >> app.py
        "$@" --json call claim_card --card API-2 | grep CARD_TAKEN
        "$@" --json next | grep '"key":"API-1"'
        "$@" --json call validate --card $BOARD_MCP_CARD > ../ticket
        $0 -c 'import json; print(*json.load(open("../ticket"))["commands"])' | sh
        "$@" done $BOARD_MCP_CARD --report Done --method tested --evidence test_app.py:8
        "$@" next | grep 'End your turn'; echo all as expected
    """
    runs.agree("--max-cards", "1", command=["sh", "-c", script, sys.executable, *cli.program])
    first, second = agent.add(), agent.add()
    summary = runs.finish()
    assert (summary["status"], cards_in(summary, "landed")) == (0, [first])
    assert "all as expected" in cli("logs", first)
    assert "cost unknown" in cli("show", first)
    assert agent("get_card", card=second)["column"] == "Todo"


def test_a_card_that_its_agent_edits_after_completing_goes_back_to_an_agent(runs, agent, repo):
    runs.agree()
    card = agent.add("afterthought")
    summary = runs.finish()
    assert (summary["status"], cards_in(summary, "landed")) == (0, [card])
    assert "Changed: summary.txt" in (runs.notes / f"prompt-{card}").read_text()
    assert (repo.root / "summary.txt").exists()


def test_three_cards_that_fail_at_once_stop_the_run(runs, agent):
    runs.agree(command=["false"])
    cards = [agent.add() for _ in range(4)]
    summary = runs.finish()
    assert summary["status"] == 1
    assert "3 cards in a row failed at once" in summary["stopped"]
    assert [agent("get_card", card=card).get("usage", {}).get("attempts") for card in cards] == [
        1,
        1,
        1,
        None,
    ]


def test_a_sign_in_failure_stops_at_once(runs, agent):
    runs.agree(command=["sh", "-c", "echo 'Not logged in. Please run /login'; exit 1"])
    agent.add(), agent.add()
    summary = runs.finish()
    assert (summary["status"], summary["usage"]["attempts"]) == (1, 1)
    assert "not signed in" in summary["stopped"]


def test_no_card_is_taken_once_the_cost_is_spent_and_nothing_of_the_set_up_lands(runs, agent, repo):
    repo.write("board-mcp.config.json", '{"setup": "echo KEY=1 > .env"}').commit()
    runs.agree("--max-cost", "$0.25")
    first, _ = agent.add("plain"), agent.add("plain")
    summary = runs.finish()
    assert (summary["status"], cards_in(summary, "landed")) == (4, [first])
    assert repo.git("show", "--name-only", "--format=", "main") == f"{first}.txt"


def test_ctrl_c_lets_agents_finish(runs, agent):
    runs.agree()
    first, second = agent.add("wait"), agent.add("plain")
    process = runs.start()
    runs.wait_for(f"at-work-{first}")
    process.send_signal(signal.SIGINT)
    (runs.notes / "go-on").touch()
    summary = runs.finish(process)
    assert (summary["status"], cards_in(summary, "landed")) == (130, [first])
    assert agent("get_card", card=second)["column"] == "Todo"


def test_cancelling_or_taking_a_card_stops_its_agent_and_a_signal_stops_the_others(
    runs, cli, agent, tmp_path
):
    runs.agree("--agents", "3")
    cancelled, taken, other = cards = [agent.add("wait") for _ in range(3)]
    process = runs.start("--watch")
    for card in cards:
        runs.wait_for(f"at-work-{card}")
    cli("move", cancelled, "cancelled", "--reason", "Not needed")
    agent("claim_card", card=taken, takeOver=True, reason="It is mine")
    wait_until(lambda: len(processes_in(tmp_path / "api.worktrees")) < 2)
    process.send_signal(signal.SIGTERM)
    summary = runs.finish(process)
    assert other in cards_in(summary, "unfinished")
    assert processes_in(tmp_path / "api.worktrees") == []


def test_two_machines_share_the_work_through_a_team_server(runs, repo, start_agent, tmp_path, monkeypatch):
    origin = (
        repo.write("board-mcp.config.json", '{"land": {"push": true}}')
        .commit()
        .clone_to(tmp_path / "o", "--bare")
    )
    with Team(tmp_path / "team") as team:
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("ada"))
        here, there = (runs.on_another_machine(origin.clone_to(tmp_path / name / "api")) for name in "ab")
        agent = start_agent(here.cli.folder)
        agent("create_board", name="Shop")
        agent("select_board", board="Shop")
        for machine in (here, there):
            machine.cli("workspace", "link", "--board", "Shop", "--yes")
            machine.agree()
        pair = [agent.add("meet one two"), agent.add("meet two one")]
        last = agent.add("plain", dependsOn=pair)
        summaries = [runs.finish(process) for process in (here.start(), there.start())]
    assert [summary["status"] for summary in summaries] == [0, 0]
    assert [runs.starts(card) for card in (*pair, last)] == [1, 1, 1]
    assert origin.git("show", f"main:{last}.txt") == '{"missing": []}'


def test_a_card_that_another_run_is_about_to_land_does_not_wait_for_a_person(agent, repo):
    def complete(name, *, in_a_run):
        card = agent.claimed()
        if in_a_run:
            agent.step(begin_attempt, card=card, client="other", most=3)
        repo.write(name, "new\n")
        agent.pass_checks(card)
        agent.complete(card)
        return card

    of_a_run, by_hand = complete("a.txt", in_a_run=True), complete("b.txt", in_a_run=False)
    inbox = agent("get_inbox")["items"]
    assert [item["card"] for item in inbox] == [of_a_run, by_hand]
    assert agent.step(left_to_runs, cards=[of_a_run, by_hand]) == [of_a_run]


def test_submit_opens_a_pull_request_and_lands_nothing(runs, agent, repo, github):  # noqa: F811
    runs.agree("--submit")
    card, before = agent.add("plain"), repo.git("rev-parse", "main")
    summary = runs.finish()
    assert (summary["status"], cards_in(summary, "waiting")) == (3, [card])
    assert agent("get_card", card=card)["pullRequests"][0]["state"] == "open"
    assert repo.git("rev-parse", "main") == before


def test_submit_goes_on_with_a_dependent_once_the_pull_request_is_merged(runs, agent, github):  # noqa: F811
    runs.agree("--submit")
    first = agent.add("plain")
    second = agent.add("plain", dependsOn=[first])
    assert cards_in(runs.finish(), "waiting") == [first]
    github.merge(1)
    assert cards_in(runs.finish(), "waiting") == [second]
    assert agent("get_card", card=first)["column"] == "Done"


def test_a_commands_script_is_found_from_the_worktree_and_a_tracked_file_is_the_worktrees(cli, tmp_path):
    (tmp_path / "agent.py").touch()
    plan = cli.json("run", "--dry-run", "--", "python3", "../agent.py", "app.py")
    assert plan["agent"] == f"python3 {tmp_path}/agent.py app.py"


def test_a_card_from_a_production_error_waits_until_a_person_has_moved_it(cli, agent, app):  # noqa: F811
    app.send(error())
    card = agent("monitor_create_card_from_error", error="E-1")["key"]
    agent("move_card", card=card, column="todo")
    passed_over = cli.run("--json", "run", "--", "true")
    assert (passed_over.returncode, cards_in(json.loads(passed_over.stdout), "waiting")) == (3, [card])
    agent("move_card", card=card, column="backlog")
    cli.in_person("move", card, "todo")
    assert cli.json("run", "--dry-run", "--", "true")["order"][0]["key"] == card


@pytest.mark.parametrize(
    ("typed", "seconds"), [("60", 3600), ("0.5", 30), ("90s", 90), ("1h 30 min", 5400), ("1,5 Hours", 5400)]
)
def test_a_time_limit_is_read_as_people_type_it(typed, seconds):
    assert limits_from({"cardTimeout": typed}).card_seconds == seconds


@pytest.mark.parametrize(
    ("typed", "named"),
    [("07:00", "2027-03-02T07:00"), ("11 PM", "2027-03-01T23:00"), ("8h", "2027-03-02T06:00")],
)
def test_until_is_the_next_such_time(typed, named):
    assert moment(typed, datetime(2027, 3, 1, 22).timestamp()) == datetime.fromisoformat(named).timestamp()


@pytest.mark.parametrize(
    "given",
    [{"until": "7"}, {"until": "25:00"}, {"until": "2020-01-01"}, {"maxCost": "1,000"}, {"silence": "0"}],
)
def test_a_limit_that_is_unclear_is_refused(given):
    with pytest.raises(Refusal) as refused:
        limits_from(given)
    assert [refused.value.details["field"]] == list(given)


def test_an_epic_is_not_counted_among_the_cards_to_do(agent):
    agent.add(parent=agent.add(type="epic"))
    workspace = agent.app.workspace(writing=True)
    assert workspace.tracker.run(crew_outlook, site=workspace.site(), scope={}, limit=10)["todo"] == 1
