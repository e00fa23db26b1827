"""One list has all that needs a person, and nothing else."""

import sqlite3
from contextlib import closing

import pytest

from board_mcp.board.inbox.reviews import accept_card
from board_mcp.store.sqlite import SqliteDatabase
from tests.board.inbox.conftest import Person, held_card
from tests.support.terminal import Terminal


def listed(someone, **arguments):
    return [(item["kind"], item["card"]) for item in someone("get_inbox", **arguments)["items"]]


def test_the_oldest_come_first_in_pages_and_a_comment_does_not_move_one(agent):
    cards = [agent.add() for _ in range(5)]
    for card in reversed(cards):
        agent("update_card", card=card, blocked="No key")
    agent("add_comment", card=cards[-1], text="Still")
    first = agent("get_inbox", limit=3)
    assert first["total"] == agent("board_status")["inbox"] == agent("standup")["inbox"]["total"] == 5
    assert listed(agent, limit=3) + listed(agent, cursor=first["nextCursor"]) == [
        ("blocked", card) for card in reversed(cards)
    ]


def test_a_held_card_stays_listed_when_it_is_put_aside_but_not_while_it_is_reworked(agent, person, repo):
    card = held_card(agent, repo)
    agent("release_card", card=card)
    assert listed(agent) == [("review", card)]
    agent("claim_card", card=card)
    assert listed(agent) == []
    agent("move_card", card=card, column="backlog")
    assert person.step(accept_card, card=card)["column"] == "Done"
    assert listed(agent) == [("landing", card)]


def test_a_closed_or_deleted_cards_question_is_not_listed(agent):
    cancelled, deleted = agent.add(), agent.add()
    for card in (cancelled, deleted):
        agent("ask_user", card=card, question="Really?")
    agent("move_card", card=cancelled, column="cancelled", reason="No")
    agent("delete_card", card=deleted)
    assert listed(agent) == []
    agent("restore_card", card=deleted)
    assert listed(agent) == [("question", deleted)]


@pytest.mark.embedded_only
def test_no_query_of_the_inbox_reads_all_cards_or_sorts_them(agent, repo, state, monkeypatch):
    held_card(agent, repo)
    agent("update_card", card=agent.add(), blocked="No key")
    agent("ask_user", card=agent.claimed(), question="Really?")
    queries, rows = [], SqliteDatabase.rows

    def recorded(db, sql, *parameters):
        queries.append((sql, parameters))
        return rows(db, sql, *parameters)

    monkeypatch.setattr(SqliteDatabase, "rows", recorded)
    agent("get_inbox")
    with closing(sqlite3.connect(state / "boards.db")) as db:
        plans = [
            [step[3] for step in db.execute(f"EXPLAIN QUERY PLAN {sql}", given)] for sql, given in queries
        ]
    steps = [step for plan in plans for step in plan]
    assert [step for step in steps if step.startswith("SCAN") and "users" not in step] == []
    assert {step for step in steps if " cards_" in step} == {
        "SEARCH c USING INDEX cards_in_inbox (board_id=? AND blocked=?)"
    }
    assert [plan for plan in plans if len(plan) > 1 and "cards_in_inbox" in plan[0]] == []


@pytest.mark.embedded_only
def test_an_export_carries_questions_and_reviews(agent, person, repo, program, tmp_path):
    held, asking = held_card(agent, repo), agent.add()
    agent("review_card", card=held, verdict="approve", text="Fine", agent="reviewer")
    for question in ("First?", "Second?"):
        agent("ask_user", card=asking, question=question, options=["Yes"])
    person("answer_question", card=asking, text="No", number=1)
    (tmp_path / "board.jsonl").write_text(Terminal(program, repo)("export"))
    assert "# edited" not in (tmp_path / "board.jsonl").read_text()
    elsewhere = str(tmp_path / "elsewhere")
    Terminal(program, repo)("--home", elsewhere, "import", tmp_path / "board.jsonl")
    with Person(repo, resident=False, home=elsewhere) as there:
        assert listed(there) == listed(agent) == [("review", held), ("question", asking)]
        for card, fields in ((held, ["review"]), (asking, ["questions", "waitsFor"])):
            assert there("get_card", card=card, fields=fields) == agent("get_card", card=card, fields=fields)
        assert there("review_card", card=held)["approvals"][0]["text"] == "Fine"
        assert there("review_card", card=held)["files"][0].startswith("app.py: modified, +1 -0")
        assert there.step(accept_card, card=held)["column"] == "Done"
