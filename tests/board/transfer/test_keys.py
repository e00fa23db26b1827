"""An imported card is found by the key that old commits and descriptions know it by."""

import pytest

from board_mcp.board.transfer.foreign import import_cards
from board_mcp.toolkit.declare import OPERATIONS
from tests.board.transfer import examples
from tests.board.transfer.conftest import lost
from tests.support.both import tracker  # noqa: F401


def bring(agent, *ids, source="jira"):
    cards = [{"ref": original, "id": original, "title": f"Was {original}"} for original in ids]
    board = agent.app.workspace(writing=True).tracker
    return board.perform(OPERATIONS[import_cards], {"source": source, "cards": cards})


def key_of(agent, original):
    card = agent("get_card", card=original)
    assert card["title"].lower() == f"was {original}".lower()
    return card["key"]


@pytest.mark.parametrize(
    "keys",
    [
        {"CS-59": "CS-59", "cs-3": "CS-3", "CS-3.1": "CS-60", "OPS-59": "CS-61"},
        {"#12": "API-12", "#4": "API-4"},
        {"bd-12": "BD-12", "bd-012": "BD-13"},
        {"bd-a1f": "API-1", "bd-77": "API-2", "bd-x9": "API-3"},
    ],
)
def test_an_empty_board_keeps_the_prefix_and_the_numbers(agent, keys):
    bring(agent, *keys)
    assert {original: key_of(agent, original) for original in keys} == keys


def test_later_cards_keep_their_numbers_unless_those_are_spent(agent):
    bring(agent, "CS-59")
    assert agent.add() == "CS-60"
    report = bring(agent, "CS-59", "CS-60", "CS-70")
    assert lost(report)("keys that changed") == ["CS-60 is CS-71"]
    assert key_of(agent, "CS-70") == "CS-70"


def test_a_board_with_cards_keeps_its_own_keys_and_takes_original_ids(agent):
    agent.add()
    bring(agent, "CS-59", "TASK-7")
    assert key_of(agent, "cs-59") == "API-2"
    bring(agent, "TASK-7", source="linear")
    assert agent.refused("CARD_AMBIGUOUS", "get_card", card="TASK-7")["candidates"] == ["API-3", "API-4"]


def test_a_prefix_that_is_taken_is_reported(agent):
    agent("create_board", name="Support", prefix="CS")
    assert lost(bring(agent, "CS-59"))("a prefix") == ["CS is API here"]
    assert key_of(agent, "CS-59") == "API-59"


def test_a_beads_issue_deferred_into_the_future_is_not_ready(desk):
    issues = [
        {"id": f"bd-{number}", "title": "T", "status": "open", "priority": 2, "defer_until": until}
        for number, until in ((1, "2999-01-01T00:00:00Z"), (2, "2020-01-01T00:00:00Z"))
    ]
    desk.bring(examples.lines(*issues), name="issues.jsonl")
    assert desk.agent.keys(ready=True) == ["BD-2"]
