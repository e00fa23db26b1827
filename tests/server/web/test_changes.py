"""The server's side of a drop and of a change to many cards."""

import pytest

from board_mcp.board.page.changes import change_cards, undo_changes
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from tests.support.both import tracker  # noqa: F401


@pytest.fixture
def person(start_agent, repo):
    """Runs a step from a process of its own."""
    terminal = start_agent(repo, resident=False)

    def run(function, **arguments):
        with Call(client="cli"):
            return terminal.step(function, **arguments)

    return run


def refusal_of(person, **change):
    with pytest.raises(Refusal) as refused:
        person(change_cards, **change)
    return refused.value


def test_a_card_lands_before_its_neighbour_and_undo_gives_it_its_place_back(agent, person):
    first, second, third = (agent.add() for _ in range(3))
    moved = person(change_cards, cards=[third], column="todo", before=second)
    assert agent.keys(orderBy="position") == [first, third, second]
    person(undo_changes, undo=moved["undo"])
    parked = person(change_cards, cards=[first, second], column="backlog", priority="low")
    person(undo_changes, undo=parked["undo"])
    assert agent.keys(orderBy="position", column="todo", priority="medium") == [first, second, third]


def test_undo_leaves_a_card_that_someone_has_changed_or_claimed_since(agent, person):
    keys = [agent.add(column="backlog") for _ in range(3)]
    changed = person(change_cards, cards=keys, column="todo", priority="high")
    agent("update_card", card=keys[0], priority="urgent")
    agent("claim_card", card=keys[1])
    agent("add_comment", card=keys[2], text="This is no obstacle.")
    assert person(undo_changes, undo=changed["undo"]) == {"kept": keys[:2]}
    assert agent.keys(column="backlog") == keys[2:]


def test_cards_that_are_in_the_column_already_keep_their_places(agent, person):
    keys = [agent.add(), agent.add(), agent.add(column="backlog")]
    person(change_cards, cards=[keys[0], keys[2]], column="todo")
    assert agent.keys(column="todo", orderBy="position") == keys


def test_one_refusal_stops_the_whole_change_and_names_its_card(agent, person):
    free, waiting = agent.add(), agent.add(dependsOn=["1"])
    refusal = refusal_of(person, cards=[free, waiting], column="doing", addLabels=["new"])
    assert refusal.details["refusedCard"] == waiting
    assert agent.keys(column="todo") == [free, waiting]
    assert "labels" not in agent("get_card", card=free)


def test_an_agreement_does_not_cover_a_card_that_was_claimed_meanwhile(agent, person):
    keys = [agent.claimed(), agent.add()]
    agreed = refusal_of(person, cards=keys, deleted=True).details["agreed"]
    agent("claim_card", card=keys[1], agent="second")
    again = refusal_of(person, cards=keys, deleted=True, agreed=agreed)
    assert [held["key"] for held in again.details["follows"]["held"]] == keys
    person(change_cards, cards=keys, deleted=True, agreed=again.details["agreed"])
    assert agent.keys(deleted=True, q="CARD api-2") == keys[1:]


@pytest.mark.parametrize(("column", "stays"), [("review", True), ("backlog", False)])
def test_a_claim_stays_only_on_the_way_to_review(agent, person, column, stays):
    change = {"cards": [agent.claimed()], "column": column}
    person(change_cards, **change, agreed=refusal_of(person, **change).details["agreed"])
    card = agent("get_card", card="1")
    assert card["column"] == column.title()
    assert ("claim" in card) == stays
