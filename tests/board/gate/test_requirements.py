"""What a card lacks keeps it out of done, on every ground."""

import pytest

from board_mcp.board.code.pull_requests import record_submission, settle_pull_request
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.handing_in import read_code
from tests.support.agents import REPORT


def done_card(agent, **fields):
    card = agent.add(**fields)
    agent.force_done(card)
    return card


@pytest.mark.parametrize("change", [{"type": "epic"}, {"title": "[epic] Now an epic"}])
@pytest.mark.parametrize("released", [False, True])
def test_a_card_that_was_worked_on_does_not_become_an_epic(agent, change, released):
    card = agent.claimed()
    if released:
        agent("release_card", card=card)
    agent("update_card", card=done_card(agent), parent=card)
    agent.attempt("update_card", {"card": card, **change})
    assert agent("get_card", card=card)["type"] == "task"
    agent.refused("GATE_REQUIRED", "move_card", card=card, column="done")


def test_the_type_of_a_done_card_is_fixed(agent):
    epic = agent.add(type="epic")
    done_card(agent, parent=epic)
    assert agent.refused("REPORT_IMMUTABLE", "update_card", card=epic, type="task")["field"] == "type"


@pytest.mark.parametrize("demand", [{"criteria": ["Documented"]}, {"validationCommands": ["false"]}])
def test_an_epic_that_lacks_something_stays_open_and_becomes_ready(agent, demand):
    epic = agent.add("Epic", type="epic", **demand)
    assert agent.keys(ready=True) == []
    closed = agent.force_done(agent.add(parent=epic))
    assert closed["epicsClosed"] == []
    assert closed["unblocked"] == [{"key": epic, "title": "Epic"}]
    agent.refused("GATE_REQUIRED", "move_card", card=epic, column="done")
    assert agent("get_next_task")["card"]["key"] == epic


def test_a_ready_epic_is_completed_through_the_gate_with_no_code_of_its_own(agent):
    epic = agent.add(type="epic", criteria=["Documented"], validationCommands=["true"])
    done_card(agent, parent=epic)
    agent("claim_card", card=epic)
    agent.pass_checks(epic)
    assert agent.complete(epic, tick=[1])["column"] == "Done"
    agent.add(parent=epic)
    assert agent("get_card", card=epic)["column"] == "Todo"


def test_an_epic_that_was_claimed_does_not_close_by_dropping_its_check(agent):
    epic = agent.add(type="epic", validationCommands=["false"])
    done_card(agent, parent=epic)
    agent("claim_card", card=epic)
    agent("update_card", card=epic, validationCommands=[])
    done_card(agent, parent=epic)
    agent.refused("GATE_REQUIRED", "move_card", card=epic, column="done")


def test_a_blocked_card_is_not_completed_and_keeps_its_mark(agent, repo):
    card = agent.claimed()
    repo.edit()
    agent.pass_checks(card)
    agent("update_card", card=card, blocked="Legal has to look first")
    agent.refused("CARD_BLOCKED", "complete_card", card=card, **REPORT)
    assert agent("get_card", card=card)["blocked"] == "Legal has to look first"


def test_an_override_records_what_it_waived(agent):
    card = done_card(agent, criteria=["Documented"])
    assert agent("get_card", card=card)["completion"]["waived"] == [f"{card} has unticked criteria."]


def submit(agent, repo, card):
    """Returns the news of its merge."""
    repo.edit().commit()
    agent.pass_checks(card)
    gate = open_gate(agent.app.workspace(writing=True), card, "", REPORT)
    facts = read_code(gate, REPORT).facts
    pull = {
        "repository": "acme/api",
        "number": 1,
        "url": "https://example.com/1",
        "branch": "b",
        "base": "main",
    }
    submission = {"claim": gate.card["claim"], "report": REPORT, "facts": facts, "pull": pull}
    agent.step(record_submission, card=card, tree="0" * 40, commits=[], **submission)
    return {"repository": "acme/api", "number": 1, "state": "merged", "head": facts["commit"]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"validationCommands": ["true", "false"]}, "The check `false`"),
        ({"blocked": "Wait"}, "is blocked: Wait"),
    ],
)
def test_a_merge_does_not_close_a_card_that_has_gained_a_demand(agent, repo, change, reason):
    card = agent.claimed(validationCommands=["true"])
    news = submit(agent, repo, card)
    agent("update_card", card=card, **change)
    (outcome,) = agent.step(settle_pull_request, **news)["cards"]
    assert outcome["column"] == "Review"
    assert reason in outcome["reason"]


def test_a_merge_closes_a_card_whose_own_checks_passed(agent, repo):
    card = agent.claimed(validationCommands=['sh  -c "exit 0"'])
    (outcome,) = agent.step(settle_pull_request, **submit(agent, repo, card))["cards"]
    assert outcome["column"] == "Done"
