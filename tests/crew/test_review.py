import pytest

from board_mcp.board.crew.attempts import begin_attempt, record_attempt
from board_mcp.board.crew.outlook import crew_outlook
from board_mcp.board.crew.reviews import begin_review, give_verdict
from board_mcp.board.inbox.reviews import accept_card
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from tests.support.agents import choose_checks


def verdicts(agent, card):
    return [review["verdict"] for review in agent("get_card", card=card)["usage"]["reviews"]]


def hand_in(agent, card):
    number = agent.step(begin_attempt, card=card, client="codex", most=1)["number"]
    assert number
    agent("claim_card", card=card)  # for the briefing, which tells why it came back
    agent.complete(card)
    agent.step(record_attempt, card=card, number=number, spent={}, outcome="completed")


def judge(agent, card, verdict):
    assert agent.step(begin_review, card=card, client="gemini")
    return agent.step(
        give_verdict, card=card, verdict=verdict, text="Handle the empty list.", agent="reviewer"
    )


def outlook(agent):
    site = agent.app.workspace(writing=True).site()
    return agent.step(crew_outlook, site=site, scope={}, limit=10, reviews=True)


@pytest.fixture
def card(agent, repo):
    choose_checks(repo)
    key = agent.claimed()
    repo.write("new.txt", "new\n")
    return key


def test_a_card_lands_only_once_its_reviewer_approves(runs, agent):
    runs.agree("--review", "--max-attempts", "1")
    card = agent.add("picky 1")
    assert [row["card"] for row in runs.finish()["landed"]] == [card]
    assert verdicts(agent, card) == ["changes", "approved"]
    assert "Handle the empty list." in (runs.notes / f"prompt-{card}").read_text()
    assert '+{"missing": []}' in (runs.notes / f"review-{card}").read_text()
    usage = agent("get_card", card=card)["usage"]
    assert usage["attempts"] == 2
    assert usage["costUsd"] == 0.6
    assert usage["reviews"][1]["costUsd"] == 0.05


def test_the_third_request_for_changes_goes_to_a_person_who_can_accept_the_card(agent, card):
    for _ in range(3):
        hand_in(agent, card)
        assert outlook(agent)["toLand"] == {}
        judge(agent, card, "changes")
    assert verdicts(agent, card) == ["changes", "changes", "referred"]
    assert [item["kind"] for item in agent("get_inbox")["items"]] == ["review"]
    assert "Handle the empty list." in agent("get_card", card=card)["held"][0]["text"]
    with Call(client="cli"):
        agent.step(accept_card, card=card)
    assert list(outlook(agent)["toLand"]) == [card]
    assert agent("get_card", card=card)["usage"]["doneBy"] == "codex"


def test_a_card_on_which_two_reviewers_give_no_verdict_is_held(agent, card):
    hand_in(agent, card)
    for _ in range(2):
        number = agent.step(begin_review, card=card, client="gemini")
        agent.step(record_attempt, card=card, number=number, spent={}, outcome="unread", why="crashed")
    assert agent.step(begin_review, card=card, client="gemini") == 0
    assert "The last one crashed" in agent("get_card", card=card)["held"][0]["text"]


def test_an_approval_clears_no_hold_and_is_given_once(agent, repo, card):
    repo.write("board-mcp.config.json", '{"review": "always"}')
    hand_in(agent, card)
    assert "stays held" in judge(agent, card, "approve")["note"]
    assert outlook(agent)["toLand"] == {}
    with pytest.raises(Refusal, match="needs no more"):
        agent.step(give_verdict, card=card, verdict="changes", text="On second thought", agent="reviewer")
