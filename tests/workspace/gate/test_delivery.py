"""A run reaches the board with no further call of the agent's."""

import os

import pytest

from board_mcp.board.cards.details import get_card
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.gate.runner import run_step
from tests.support.agents import choose_checks, run_line
from tests.support.checks import configure, run_gate
from tests.support.engines import chosen_tracker
from tests.support.waiting import wait_until


@pytest.fixture(params=["", "sqlite"], ids=["embedded", "team server"])
def tracker(request, monkeypatch):
    monkeypatch.setenv("TEST_TRACKER", request.param)
    with chosen_tracker(request):
        yield


def wait_for(agent, card, outcome):
    """As the page reads it: from the board alone."""
    wait_until(lambda: (agent.step(get_card, card=card).get("validation") or {}).get("outcome") == outcome)


def test_the_server_delivers_for_a_runner_that_touches_only_its_ticket(agent, repo, tmp_path):
    configure(repo, "test -e ../mended")
    card = agent.claimed()
    run_gate(agent, card)
    wait_for(agent, card, "failed")
    (tmp_path / "mended").touch()
    run_gate(agent, card)
    wait_for(agent, card, "passed")


def test_with_no_server_the_runner_delivers(start_agent, repo):
    configure(repo, "false")
    command = start_agent(repo, resident=False)
    card = command.claimed()
    run_line(command("validate", card=card)["commands"][0], repo)
    assert command.step(get_card, card=card)["validation"]["outcome"] == "failed"


def test_a_release_keeps_the_last_run_and_leaves_no_ticket(agent, repo):
    configure(repo, "false")
    card, other = agent.claimed(), agent.claimed()
    run_gate(agent, card)
    ticket, others = (agent("validate", card=key)["ticket"] for key in (card, other))
    agent("release_card", card=card)
    assert agent.step(get_card, card=card)["validation"]["outcome"] == "failed"
    assert not os.path.exists(ticket)
    assert os.path.exists(others)
    agent("move_card", card=other, column="todo")
    assert not os.path.exists(others)


def test_a_ticket_without_steps_says_so(agent, repo):
    choose_checks(repo)
    ticket = agent("validate", card=agent.claimed())["ticket"]
    with pytest.raises(Refusal, match="no steps"):
        run_step(ticket, ["true"], str(repo), ServerExecutor())
