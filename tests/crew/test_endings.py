import pytest

from board_mcp.crew import endings
from board_mcp.toolkit.errors import Refusal
from tests.crew.test_reading import CLAUDE_429, read


@pytest.mark.parametrize(
    ("status", "fault", "outcome"),
    [(500, "provider", "stopped"), (402, "provider", "stopped"), (400, "card", "failed")],
)
def test_only_a_cards_own_failure_counts_as_an_attempt(tmp_path, status, fault, outcome):
    output = read("claude-code", 1, {**CLAUDE_429, "api_error_status": status})
    ending = endings.of_an_unfinished_turn(output, endings.Exit(1, 5), str(tmp_path))
    assert ending.fault == fault
    assert ending.outcome == outcome


def test_a_full_disk_is_the_machines_fault():
    assert endings.of_a_refusal(Refusal("DISK_FULL", "No space.")).fault == "machine"


def test_a_set_up_that_fails_on_untouched_code_stops_the_run_and_blocks_no_card(runs, agent, repo):
    repo.write("board-mcp.config.json", '{"setup": "case $PWD in *worktrees*) exit 1;; esac"}').commit()
    runs.agree("--max-attempts", "1")
    card = agent.add("plain")
    summary = runs.finish()
    assert "The set-up" in summary["stopped"]
    assert "blocked" not in agent("get_card", card=card)
