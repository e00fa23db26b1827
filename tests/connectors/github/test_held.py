"""A held pull request opens with its holds, and closes its card only once a person has accepted it."""

import pytest

from board_mcp.board.inbox.reviews import accept_card
from tests.board.inbox.conftest import Person
from tests.connectors.github.test_submit import card, webhook  # noqa: F401
from tests.support.agents import REPORT
from tests.support.approving import approved


@pytest.fixture
def held(agent, card, github):  # noqa: F811
    """The head of pull request 1."""
    for criteria in (["Fast"], []):
        agent("update_card", card=card, criteria=criteria)
    answer = approved(agent, "submit_work", card=card, **REPORT)
    assert answer["held"][0]["rule"] == "criterion_removed"
    github.add_check(answer["commit"], "success")
    return answer["commit"]


def accept(repo):
    with Person(repo, resident=False) as person:
        return person.step(accept_card, card="1")


def test_it_is_not_merged_until_it_is_accepted(agent, repo, github, held):
    assert github.pulls[1]["body"].splitlines()[1].startswith("### Held for a person")
    agent.refused("CARD_HELD", "github_merge_pr", number=1, force=True, reason="Hurry")
    assert accept(repo)["column"] == "Review"
    assert agent("get_inbox")["items"][0]["state"] == "waiting for CI"
    assert agent("github_merge_pr", number=1)["cards"][0]["column"] == "Done"


def test_a_merge_by_hand_closes_its_card_only_with_the_acceptance(agent, repo, held):
    assert webhook(agent, held, merge_commit="a" * 40)[0]["outcome"] == "kept"
    assert accept(repo)["column"] == "Done"
    completion = agent("get_card", card="1")["completion"]
    assert (completion["ground"], completion["mergeCommit"]) == ("merge", "a" * 40)
    assert completion["acceptedBy"]
