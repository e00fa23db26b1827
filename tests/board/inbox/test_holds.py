"""A completion that lowers the bar waits for a person, and no tool clears that."""

import pytest

from board_mcp.board.gate.markdown import record_markdown
from tests.board.inbox.conftest import EXPECTED, SKIP, complete_with, held_card


def test_a_held_completion_is_no_error_and_its_dependents_wait(agent, repo):
    card = agent.claimed()
    dependent = agent.add(dependsOn=[card])
    repo.edit()
    answer = complete_with(agent, card, SKIP, EXPECTED)
    assert answer["column"] == "Review"
    assert answer["held"] == [SKIP]
    assert "Tell the user" in answer["next"]
    row = agent("search_cards", column="review")["cards"][0]
    assert row["held"] == [SKIP]
    assert row["unverifiedClaims"] == [
        "An expected value was edited. (test_app.py) Before: `assert x == 1` After: `assert x == 2`"
    ]
    assert agent("get_card", card=card)["review"]["report"] == "Did it."
    assert agent("get_card", card=dependent)["waitsFor"] == [card]


def test_undoing_the_cause_and_completing_again_leaves_only_the_agents_own_notes(agent, repo):
    card = agent.claimed()
    repo.edit()
    complete_with(agent, card, SKIP, EXPECTED, unverifiedClaims=["On Windows"])
    repo.edit()
    assert agent.complete(card)["column"] == "Done"
    view = agent("get_card", card=card)
    assert "held" not in view
    assert view["unverifiedClaims"] == ["On Windows"]


def test_the_policy_never_notes_and_always_holds(agent, repo):
    card = agent.claimed()
    repo.edit()
    assert complete_with(agent, card, review="always")["held"][0]["rule"] == "review_always"
    assert complete_with(agent, card, SKIP, review="never")["column"] == "Done"
    assert agent("get_card", card=card)["unverifiedClaims"] == ["A test is skipped. (app.py:2)"]


def test_a_held_card_is_deleted_only_while_nothing_waits_for_it_and_comes_back_held(agent, repo):
    card = held_card(agent, repo)
    agent("delete_card", card=card)
    agent("restore_card", card=card)
    assert agent("get_card", card=card)["held"]
    agent.add(dependsOn=[card])
    agent.refused("CARD_HELD", "delete_card", card=card)


def test_no_tool_clears_a_hold(agent, repo):
    epic = agent.add(type="epic")
    card = held_card(agent, repo, parent=epic)
    agent.force_done(agent.add(parent=epic))
    agent.refused("GATE_REQUIRED", "move_card", card=card, column="done")
    agent.refused("CARD_HELD", "move_card", card=card, column="cancelled", reason="Never mind")
    agent.refused("CARD_HELD", "delete_card", card=card)
    agent.refused("GATE_REQUIRED", "update_card", card=card, type="epic")
    agent.refused("GATE_REQUIRED", "move_card", card=epic, column="done")
    agent("release_card", card=card)
    assert agent("claim_card", card=card)["card"]["held"] == [SKIP]
    assert agent.complete(card, noCodeChange="It was there.")["held"] == [SKIP]


def test_a_person_may_cancel_a_held_card_or_close_it_with_its_holds_on_record(agent, person, repo):
    cancelled, closed = held_card(agent, repo), held_card(agent, repo)
    agent.close()
    person("move_card", card=cancelled, column="cancelled", reason="Not wanted")
    person.force_done(closed)
    assert person("get_card", card=closed)["completion"]["held"] == [SKIP]


def test_a_board_with_no_review_column_gets_one(agent, repo):
    agent("delete_column", column="review")
    held_card(agent, repo)
    roles = [column["role"] for column in agent("list_columns", summaryOnly=True)["columns"]]
    assert roles == ["backlog", "todo", "doing", "review", "done", "cancelled"]


@pytest.mark.parametrize(
    ("field", "instead", "rule"),
    [("criteria", ["It compiles"], "criterion_removed"), ("validationCommands", [], "card_check_removed")],
)
def test_a_demand_that_an_agent_took_away_holds_also_across_a_release(agent, repo, field, instead, rule):
    card = agent.claimed(**{field: ["false"]})
    agent("release_card", card=card)
    agent("update_card", card=card, **{field: instead})
    agent("claim_card", card=card)
    repo.edit()
    (finding,) = agent.complete(card, tick=[1] if instead else [])["held"]
    assert finding["rule"] == rule
    assert f"The agent {agent.label} removed" in finding["text"]


def test_planning_a_person_and_putting_it_back_take_nothing_away(agent, person, repo):
    card = agent.add(criteria=["Draft"])
    agent("update_card", card=card, criteria=["Fast", "Small"])
    agent("claim_card", card=card)
    person("update_card", card=card, criteria=["Fast"])
    agent("update_card", card=card, criteria=[])
    agent("update_card", card=card, criteria=["More", "Fast"])
    repo.edit()
    assert agent.complete(card, tick=[1, 2])["column"] == "Done"


def test_the_record_in_markdown_opens_with_its_holds_and_keeps_text_in_its_place():
    record = {
        "report": "```\n<!-- open",
        "held": [{**SKIP, "file": "a`b.py"}],
        "securityNotes": ["The key is weak"],
        "unverifiedClaims": ["On\nWindows"],
    }
    text = record_markdown(record, "tested", public=True)
    assert text.startswith("### Held for a person")
    assert "- A test is skipped. `` a`b.py:2 ``" in text
    assert "> ```\n> <\\!-- open" in text
    assert "- On Windows" in text
    assert "weak" not in text
