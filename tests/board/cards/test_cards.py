from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

AWKWARD = '  <b>\'; DROP TABLE cards; --</b> "ação" 日本語 🚀 \x1b[31m \x00 \r\n\ttrailing  '


def test_the_first_write_makes_a_board_named_after_the_repository(agent):
    assert agent("create_card", title="First") == {"key": "API-1", "createdBoard": ANY}
    assert agent("board_status")["board"]["name"] == "api"


def test_reading_before_any_write_stores_nothing(agent, state):
    assert agent("search_cards") == {"total": 0, "cards": []}
    assert [column["role"] for column in agent("list_columns")["columns"]][:3] == ["backlog", "todo", "doing"]
    agent("board_status")
    agent("my_work")
    agent.refused("CARD_NOT_FOUND", "get_card", card="1")
    assert [*state.glob("boards.db*"), *state.glob("*.json")] == []


def test_a_card_has_sensible_defaults_and_no_empty_fields(agent):
    card = agent("get_card", card=agent.add("Plain"))
    del card["updatedAt"]
    assert card == {
        "key": "API-1",
        "title": "Plain",
        "column": "Todo",
        "type": "task",
        "priority": "medium",
        "ready": True,
        "omitted": "history: see verbosity detailed",
    }


def test_every_field_comes_back(agent):
    notes = {
        name: [f"a {name}"]
        for name in ("residualRisks", "knownLimitations", "securityNotes", "unverifiedClaims")
    }
    fields = {
        "description": "Why",
        "type": "chore",
        "priority": "urgent",
        "labels": ["ui", "db"],
        "points": 0.5,
    }
    fields |= {"due": "2027-03-01", "validationCommands": ["make check"], **notes}
    card = agent("get_card", card=agent.add(criteria=["works"], assignee="me", column="backlog", **fields))
    assert {name: card[name] for name in fields} == fields
    assert card["criteria"] == [{"text": "works", "done": False}]
    assert (card["column"], card["assignee"]) == ("Backlog", agent("board_status")["user"])


@pytest.mark.parametrize("spelling", ["API-1", "api-1", "1", 1, "#1", " API-1 "])
def test_a_card_is_named_by_key_or_number(agent, spelling):
    agent.add()
    assert agent("get_card", card=spelling)["key"] == "API-1"


@pytest.mark.parametrize("ref", ["API-2", "WEB-1", "0", "first", "9" * 30, "-1", "١"])
def test_other_names_are_not_found(agent, ref):
    agent.add()
    agent.refused("CARD_NOT_FOUND", "get_card", card=ref)


def test_any_text_comes_back_unchanged(agent):
    @settings(max_examples=40)
    @given(st.text(max_size=60))
    def round_trip(text):
        text += AWKWARD
        key = agent.add(text, description=text, criteria=[text])
        agent("add_comment", card=key, text=text)
        card = agent("get_card", card=key)
        assert (
            card["title"]
            == card["description"]
            == card["criteria"][0]["text"]
            == card["comments"][0]["text"]
            == text
        )
        assert key in agent.keys(q=text)

    round_trip()


def test_a_title_prefix_sets_the_type_unless_one_is_given(agent):
    assert agent("get_card", card=agent.add("[Bug] Crash"))["type"] == "bug"
    assert agent("get_card", card=agent.add("[bug] Crash", type="chore"))["type"] == "chore"


def test_omitted_is_unchanged_and_empty_clears(agent):
    key = agent.add(
        description="Why", labels=["ui"], points=3, due="2027-03-01", assignee="me", criteria=["x"]
    )
    assert agent("update_card", card=key, priority="high", title="A card")["changed"] == ["priority"]
    assert agent("get_card", card=key)["description"] == "Why"
    agent("update_card", card=key, description=None, labels=[])
    agent("update_card", card=key, points=None, due="", assignee="none")
    agent("update_card", card=key, criteria=[])
    assert not {"description", "labels", "points", "due", "assignee", "criteria"} & set(
        agent("get_card", card=key)
    )


def test_replaced_text_stays_in_the_history(agent):
    key = agent.add("Old title", description="Old words")
    agent("update_card", card=key, title="New title", description="New words")
    newest = agent("get_card_history", card=key)["events"][0]
    assert newest["changes"] == {
        "title": {"from": "Old title", "to": "New title"},
        "description": {"from": "Old words"},
    }


def test_an_edit_that_crosses_another_is_refused_when_asked(agent):
    key = agent.add()
    revision = agent("get_card", card=key, fields=["revision"])["revision"]
    agent("update_card", card=key, labels=["ui"], ifRevision=revision)
    agent.refused("EDIT_CONFLICT", "update_card", card=key, title="Late", ifRevision=revision)


def test_ticks_survive_rewording_of_other_criteria(agent):
    key = agent.add(criteria=["a", "b"])
    agent("update_card", card=key, tick=[2])
    agent("update_card", card=key, criteria=["b", "c"])
    assert [item["done"] for item in agent("get_card", card=key)["criteria"]] == [True, False]
    assert agent.refused("INVALID_ARGUMENT", "update_card", card=key, tick=[3])["field"] == "tick"


@pytest.mark.parametrize(
    "typed",
    [
        "2027-03-25",
        "2027/3/25",
        "25/03/2027",
        "3/25/2027",
        "25 Mar 2027",
        "March 25th, 2027",
        "25 de março de 2027",
    ],
)
def test_a_due_date_may_be_spelled_in_many_ways(agent, typed):
    assert agent("get_card", card=agent.add(due=typed))["due"] == "2027-03-25"


@pytest.mark.parametrize(
    ("typed", "cause"), [("01/02/2027", "day or the month"), ("2027-02-30", "must be a day")]
)
def test_an_ambiguous_or_impossible_date_is_refused(agent, typed, cause):
    assert cause in agent.refused("INVALID_ARGUMENT", "create_card", title="x", due=typed)["message"]


def test_labels_keep_their_first_spelling(agent):
    agent.add(labels=["Ação"])
    assert agent("get_card", card=agent.add(labels=["acao", "ACAO"]))["labels"] == ["Ação"]


def test_an_unknown_person_is_refused_with_the_way_to_add_them(agent):
    assert (
        "add_person" in agent.refused("PERSON_NOT_FOUND", "create_card", title="x", assignee="Inês")["next"]
    )
    agent("add_person", name="Inês", email="ines@example.com")
    for name in ("ines", "INES@example.com"):
        assert agent("get_card", card=agent.add(assignee=name))["assignee"] == "Inês"


def test_bulk_refs_point_backwards_and_forwards(agent):
    cards = [
        {"title": "A", "dependsOn": ["b"], "parent": "e"},
        {"ref": "b", "title": "B"},
        {"ref": "e", "title": "E", "type": "epic"},
    ]
    created = agent("create_cards_bulk", cards=cards)
    assert created == {
        "createdBoard": ANY,
        "count": 3,
        "cards": [{"key": "API-1"}, {"key": "API-2", "ref": "b"}, {"key": "API-3", "ref": "e"}],
    }
    first = agent("get_card", card="1")
    assert (first["dependsOn"], first["parent"], first["epic"]) == (["API-2"], "API-3", "API-3")


@pytest.mark.parametrize(
    ("bad", "code", "field"),
    [
        ({"dependsOn": ["nowhere"]}, "CARD_NOT_FOUND", "cards[1].dependsOn"),
        ({"ref": "a"}, "INVALID_ARGUMENT", "cards[1].ref"),
        ({"priority": "soon"}, "INVALID_ARGUMENT", "cards[1].priority"),
        ({"column": "done"}, "GATE_REQUIRED", "cards[1].column"),
    ],
)
def test_bulk_is_all_or_nothing_and_names_the_bad_card(agent, bad, code, field):
    cards = [{"ref": "a", "title": "Good"}, {"title": "Bad", **bad}]
    assert agent.refused(code, "create_cards_bulk", cards=cards)["field"] == field
    assert agent.keys() == []


def test_bulk_takes_a_hundred_cards_and_no_more(agent):
    assert agent("create_cards_bulk", cards=[{"title": "x"}] * 100)["count"] == 100
    agent.refused("INVALID_ARGUMENT", "create_cards_bulk", cards=[{"title": "x"}] * 101)


def test_a_repeated_create_with_an_idempotency_key_is_harmless(agent):
    assert agent.add("Once", idempotencyKey="k") == agent.add("Once", idempotencyKey="k") == "API-1"
    bulk = {"cards": [{"title": "a"}, {"title": "b"}], "idempotencyKey": "many"}
    assert agent("create_cards_bulk", **bulk) == agent("create_cards_bulk", **bulk)
    agent.refused("IDEMPOTENCY_CONFLICT", "create_card", title="Another", idempotencyKey="k")
    assert len(agent.keys()) == 3


def test_a_deleted_card_comes_back_whole_and_its_key_is_not_reused(agent):
    key = agent.add("Zebra", labels=["ui"])
    agent("add_comment", card=key, text="stripes")
    waiting = agent.add(dependsOn=[key])
    assert agent("delete_card", card=key)["unblocked"] == [{"key": waiting, "title": "A card"}]
    assert "restore_card" in agent.refused("CARD_DELETED", "get_card", card=key)["next"]
    assert (agent.keys(q="zebra"), agent.keys(deleted=True), agent.add()) == ([], [key], "API-3")
    agent("restore_card", card=key)
    assert agent.keys(q="zebra stripes", label="ui") == [key]
    assert agent("get_card", card=waiting)["waitsFor"] == [key]


def test_comments_are_paged_newest_first(agent):
    key = agent.add()
    for number in range(5):
        agent("add_comment", card=key, text=f"note {number}", agent="scout")
    first = agent("get_comments", card=key, limit=3)
    second = agent("get_comments", card=key, limit=3, cursor=first["nextCursor"])
    assert [note["text"][-1] for note in first["comments"] + second["comments"]] == list("43210")
    assert (first["total"], "nextCursor" in second) == (5, False)
    assert first["comments"][0]["by"].endswith("(scout)")


def test_a_long_description_is_cut_by_default_and_can_be_read_whole(agent):
    description = "🚀" * 10_000
    key = agent.add(description=description)
    concise = agent("get_card", card=key)
    assert "description" in concise["cut"] and "offset" in concise["more"]
    head = agent("get_card", card=key, fields=["description"])["description"]
    assert (
        head + agent("get_card", card=key, fields=["description"], offset=len(head))["description"]
        == description
    )
    agent.refused("INVALID_ARGUMENT", "create_card", title="x", description="x" * 10_001)
