import pytest


def names(agent):
    return [column["name"] for column in agent("list_columns", summaryOnly=True)["columns"]]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("Ready for review", "review"),
        ("In Progress", "doing"),
        ("Won't do", "cancelled"),
        ("Concluído", "done"),
        ("Design", "backlog"),
    ],
)
def test_a_role_is_taken_from_the_name(agent, name, role):
    assert agent("create_column", name=name)["role"] == role


def test_a_new_column_stands_with_its_role_unless_placed(agent):
    agent("create_column", name="QA")
    agent("create_column", name="Urgent", role="todo", position=1)
    assert names(agent) == ["Urgent", "Backlog", "Todo", "Doing", "Review", "QA", "Done", "Cancelled"]
    agent.refused("NAME_TAKEN", "create_column", name="qa")


def test_a_renamed_column_is_still_found_by_its_role(agent):
    agent("update_column", column="review", name="Revisão")
    key = agent.add()
    assert agent("move_card", card=key, column="revisao")["column"] == "Revisão"
    assert agent("move_card", card=key, column="to do")["column"] == "Todo"
    assert agent("move_card", card=key, column="review")["column"] == "Revisão"
    assert "Todo" in agent.refused("COLUMN_NOT_FOUND", "move_card", card=key, column="Tood")["candidates"]


def test_two_columns_of_a_role_give_candidates(agent):
    agent("update_column", column="review", name="Peer check")
    agent("create_column", name="QA")
    refusal = agent.refused("COLUMN_AMBIGUOUS", "move_card", card=agent.add(), column="review")
    assert [candidate["name"] for candidate in refusal["candidates"]] == ["Peer check", "QA"]


def test_changing_a_role_changes_what_is_ready(agent):
    key = agent.add(column="backlog")
    assert agent.keys(ready=True) == []
    agent("update_column", column="Backlog", role="todo")
    assert agent.keys(ready=True) == [key]


def test_deleting_a_column_never_loses_cards(agent):
    kept, deleted = agent.add(column="backlog"), agent.add(column="backlog")
    agent("delete_card", card=deleted)
    assert agent.refused("INVALID_ARGUMENT", "delete_column", column="backlog")["field"] == "moveTo"
    assert agent("delete_column", column="backlog", moveTo="todo") == {
        "deleted": "Backlog",
        "moved": 1,
        "to": "Todo",
    }
    assert agent("restore_card", card=deleted)["column"] == "Todo"
    assert set(agent.keys(column="todo")) == {kept, deleted}


@pytest.mark.parametrize("column", ["todo", "doing", "done"])
def test_the_columns_that_the_loop_needs_cannot_go(agent, column):
    agent.refused("COLUMN_REQUIRED", "delete_column", column=column)
    agent.refused("COLUMN_REQUIRED", "update_column", column=column, role="review")


def test_cancelling_needs_a_reason(agent):
    key = agent.add()
    assert agent.refused("INVALID_ARGUMENT", "move_card", card=key, column="cancelled")["field"] == "reason"
    agent.refused("INVALID_ARGUMENT", "create_card", title="x", column="cancelled")
    agent("move_card", card=key, column="cancelled", reason="Not needed")
    assert agent("get_card_history", card=key)["events"][0]["text"] == "Not needed"


def test_positions_hold_however_often_one_gap_is_split(agent):
    order = [agent.add() for _ in range(4)]
    for _ in range(60):
        order.insert(1, order.pop())
        agent("move_card", card=order[1], position=2)
    agent("move_card", card=order[2], position=1)
    agent("move_card", card=order[0], column="todo", position=99)
    assert agent.keys(column="todo", orderBy="position") == [order[2], order[1], order[3], order[0]]


def test_list_columns_takes_limit_columns_epic_and_fields(agent):
    epic = agent.add(type="epic", column="backlog")
    children = [agent.add(parent=epic, description="Long") for _ in range(3)]
    agent.add()
    listed = agent("list_columns", columns=["todo"], epic=epic, limit=2, fields=["description"])
    cards = [{"key": key, "title": "A card", "description": "Long"} for key in children[:2]]
    assert listed["columns"] == [{"name": "Todo", "role": "todo", "count": 3, "cards": cards}]
    assert "search_cards" in listed["more"]
    assert agent("list_columns", summaryOnly=True)["columns"][1] == {
        "name": "Todo",
        "role": "todo",
        "count": 4,
    }
