"""An agent asks without dropping its card, and hears what others say."""

import threading

import pytest

from tests.support.agents import REPORT, run_line


def test_a_card_that_waits_for_an_answer_keeps_its_claim_and_comes_back_with_it(
    agent, person, start_agent, repo
):
    card, other = agent.claimed(), agent.add()
    assert agent("ask_user", card=card, question="Which port?", options=["Keep 80", "Use 8080"])["waiting"]
    assert agent("get_card", card=card)["waitsFor"] == ["an answer"]
    assert agent("get_next_task")["card"]["key"] == other
    agent("release_card", card=other)
    person("answer_question", card=card, text="2")
    briefing = agent("get_next_task")
    assert briefing["card"]["key"] == card
    (asked,) = briefing["questions"]
    assert (asked["question"], asked["answer"]) == ("Which port?", "Use 8080")
    assert "relayed" not in asked
    assert agent("get_next_task")["holding"] == card


def test_it_is_neither_stalled_nor_handed_out_when_its_agent_has_gone(agent, person, start_agent, repo):
    card, unclaimed = agent.claimed(), agent.add()
    for key in (card, unclaimed):
        agent("ask_user", card=key, question="Really?")
    agent.close()
    restarted = start_agent(repo)
    assert "card" not in restarted("get_next_task")
    assert restarted("my_work")["stalled"] == []
    restarted.refused("CARD_TAKEN", "claim_card", card=card, agent="other")
    person("answer_question", card=card, text="Yes")
    assert restarted("get_next_task")["questions"][0]["answer"] == "Yes"


def test_an_answer_that_an_agent_passes_on_is_recorded_as_relayed(agent):
    card = agent.claimed()
    agent("ask_user", card=card, question="Really?")
    agent("answer_question", card=card, text="Yes")
    (asked,) = agent("get_card", card=card)["questions"]
    assert asked["relayed"]
    assert agent.label in asked["answeredBy"]


def test_the_call_waits_for_the_answer_and_a_repeat_adds_no_question(agent, person):
    card = agent.claimed()
    assert agent("ask_user", card=card, question="Really?", wait=0.01)["waiting"]
    answering = threading.Timer(0.05, lambda: person("answer_question", card=card, text="No"))
    answering.start()
    assert agent("ask_user", card=card, question="Really?", wait=30)["answer"] == "No"
    answering.join()
    assert len(agent("get_card", card=card)["questions"]) == 1
    assert "unread" not in agent("validate", card=card)


def test_mistaken_answers_name_the_choices(agent, person):
    card = agent.claimed()
    person.refused("NO_QUESTION", "answer_question", card=card, text="Yes")
    agent("ask_user", card=card, question="Which?", options=["Red", "Blue"])
    agent("ask_user", card=card, question="How many?", options=["2", "1"])
    assert person.refused("INVALID_ARGUMENT", "answer_question", card=card, text="1")["field"] == "number"
    assert person("answer_question", card=card, text="1", number=2)["answer"] == "1"


def test_the_last_failing_run_goes_with_the_question(agent, repo):
    card = agent.claimed(validationCommands=["sh -c 'echo four tests fail; exit 1'"])
    run_line(agent("validate", card=card)["commands"][0], repo)
    agent("ask_user", card=card, question="These fail without my change too. Go on?")
    assert "four tests fail" in agent("get_card", card=card)["questions"][0]["failingRun"]["log"]


def test_completing_past_an_open_question_is_noted(agent, repo):
    card = agent.claimed()
    agent("ask_user", card=card, question="Really?")
    repo.edit()
    agent.complete(card)
    assert agent("get_card", card=card)["unverifiedClaims"] == ["It was completed with no answer to: Really?"]


def test_what_others_said_comes_with_validate_once(agent, start_agent, repo):
    card = agent.claimed()
    agent("add_comment", card=card, text="My own note")
    start_agent(repo)("add_comment", card=card, text="Mind the cache")
    assert [note["text"] for note in agent("validate", card=card)["unread"]] == ["Mind the cache"]
    assert "unread" not in agent("validate", card=card)


def test_completing_is_refused_once_for_a_persons_unread_comment(agent, person, start_agent, repo):
    card = agent.claimed()
    repo.edit()
    person("add_comment", card=card, text="Do not merge")
    assert (
        agent.refused("COMMENT_UNREAD", "complete_card", card=card, **REPORT)["unread"][0]["text"]
        == "Do not merge"
    )
    start_agent(repo)("add_comment", card=card, text="An agent's remark stops nothing")
    assert agent.complete(card)["column"] == "Done"


def test_history_tells_a_person_from_each_agent(agent, person, start_agent, repo):
    card, second = agent.add(), start_agent(repo)
    for someone in (agent, second, person):
        someone("add_comment", card=card, text="Here")
    agent("add_comment", card=card, text="Here", agent="named")
    *agents, by_person, named = [
        comment["by"] for comment in reversed(agent("get_comments", card=card)["comments"])
    ]
    assert agents == [f"{by_person} ({agent.label})", f"{by_person} ({second.label})"]
    assert agent.label != second.label
    assert named == f"{by_person} (named)"


def test_a_number_picks_an_option_that_only_begins_with_another_number(agent, person):
    card = agent.claimed()
    for typed, meant in (("1", "19%"), ("7", "7")):
        agent("ask_user", card=card, question=f"Which rate, {typed}?", options=["19%", "7%"])
        assert person("answer_question", card=card, text=typed)["answer"] == meant


@pytest.mark.parametrize(
    ("question", "options", "typed"),
    [
        ("How many retries?", ["None", "A few", "Plenty"], "3"),
        ("Retries?", ["One", "Five", "Ten"], "3"),
        ("Which port?", ["The default", "Any free one"], "9090"),
    ],
)
def test_a_number_that_could_be_the_answer_stands_as_typed(agent, person, question, options, typed):
    card = agent.claimed()
    agent("ask_user", card=card, question=question, options=options)
    assert person("answer_question", card=card, text=typed)["answer"] == typed
