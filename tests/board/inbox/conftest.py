import pytest

from board_mcp.board.gate.steps import record_completion
from board_mcp.toolkit.calls import Call
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.handing_in import read_code
from board_mcp.workspace.inbox.reviews import send_diff
from tests.support.agents import REPORT, Agent
from tests.support.repos import Repo

SKIP = {"rule": "skip-added", "level": "hold", "text": "A test is skipped.", "file": "app.py", "line": 2}
EXPECTED = {
    "rule": "expected-changed",
    "level": "note",
    "text": "An expected value was edited.",
    "file": "test_app.py",
    "before": "assert x == 1",
    "after": "assert x == 2",
}


class Person(Agent):
    """At a terminal."""

    client = "cli"

    def step(self, function, **arguments):
        with Call(client=self.client):
            return super().step(function, **arguments)


@pytest.fixture
def repo(tmp_path, tracker):
    """With no checks, so that a completion starts no process but git."""
    made = Repo.empty(tmp_path / "api").write("app.py", "VALUE = 1\n").commit()
    with Agent(made) as agent:
        agent("setup_validation", commands=[])
    return made


@pytest.fixture
def person(tracker, repo):
    with Person(repo, resident=False) as someone:
        yield someone


def complete_with(agent, card, *findings, review="flagged", **report):
    """As complete_card, where the workspace has found these."""
    report = {**REPORT, **report}
    with Call(client="test"):
        gate = open_gate(agent.app.workspace(writing=True), card, "", report)
        facts = {**read_code(gate, report).facts, "findings": list(findings), "review": review}
        return gate.tracker.run(
            record_completion, card=card, claim=gate.card["claim"], report=report, facts=facts
        )


def held_card(agent, repo, **fields):
    card = agent.claimed(**fields)
    repo.edit()
    complete_with(agent, card, SKIP)
    with Call(client="test"):
        send_diff(agent.app.workspace(writing=True), card)
    return card
