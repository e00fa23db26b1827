import pytest

from board_mcp.board.claims.claim import IDLE_LIMIT, RUN_LABEL
from board_mcp.toolkit.system import clock
from tests.board.inbox.conftest import held_card


@pytest.mark.parametrize("recall", ["answered", "sent back"])
def test_a_card_that_a_person_has_dealt_with_leaves_the_inbox(start_agent, person, repo, monkeypatch, recall):
    with start_agent(repo) as gone:
        card = held_card(gone, repo) if recall == "sent back" else gone.claimed()
        if recall == "answered":
            gone("ask_user", card=card, question="Why?")
    if recall == "answered":
        person("answer_question", card=card, text="Because")
    else:
        person("review_card", card=card, verdict="changes", text="Again")
    assert person("get_inbox")["total"] == 0

    later = clock.now() + IDLE_LIMIT + 1
    monkeypatch.setattr(clock, "now", lambda: later)
    assert "No agent has come back for it" in person("get_inbox")["items"][0]["text"]


def test_a_card_that_waits_for_the_next_run_needs_no_person(start_agent, person, repo):
    with start_agent(repo) as gone:
        gone("claim_card", card=gone.add(), agent=RUN_LABEL)
    assert person("get_inbox")["total"] == 0


def test_a_stall_gives_its_cause(start_agent, person, repo, monkeypatch):
    with start_agent(repo) as gone:
        gone.claimed()
    person("claim_card", card=person.add(), agent="script")
    later = clock.now() + IDLE_LIMIT + 1
    monkeypatch.setattr(clock, "now", lambda: later)
    ended, idle = person("get_inbox")["items"]
    assert "Its agent has ended" in ended["text"]
    assert "nothing on it for 8 hours" in idle["text"]
