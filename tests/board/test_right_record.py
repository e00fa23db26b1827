"""A call changes the thing that it names, and nothing that it did not mean."""

import subprocess

import pytest

from tests.support.both import tracker  # noqa: F401

BLANKS = {"description": "", "labels": [], "criteria": [], "dependsOn": [], "assignee": ""}


def test_a_sprints_id_never_finds_the_sprint_of_that_name(agent):
    for name in ("S0", "S1", "S2"):
        agent("create_sprint", name=name)
    for sprint in agent("list_sprints")["sprints"]:
        assert agent("get_sprint", sprint=sprint["id"])["name"] == sprint["name"]
        assert agent("get_sprint", sprint=f"id:{sprint['id']}")["name"] == sprint["name"]
        assert agent("get_sprint", sprint=sprint["name"])["name"] == sprint["name"]
    agent("create_sprint", name="id:S9")
    agent.refused("SPRINT_NOT_FOUND", "get_sprint", sprint="id:S9")


def test_things_named_by_a_number_are_told_from_ids(agent):
    key = agent.add()
    agent("create_column", name="2", role="backlog")
    assert agent("move_card", card=key, column="2")["column"] == "2"

    first = agent("monitor_create_alert", name="First", kind="new_error")["alert"]
    agent("monitor_create_alert", name=str(first), kind="new_error")
    listed = agent("monitor_list_alerts")["alerts"]
    agent("monitor_update_alert", alert=listed[0]["alert"], name="Renamed")
    agent("monitor_delete_alert", alert="1")
    assert [alert["name"] for alert in agent("monitor_list_alerts")["alerts"]] == ["Renamed"]

    for name in ("2", "1"):
        agent("add_attachment", card=key, url="https://example.com", name=name)
    for attachment in agent("list_attachments", card=key)["attachments"]:
        assert agent("get_attachment", card=key, attachment=attachment["id"])["name"] == attachment["name"]


def test_a_boards_name_wins_over_anothers_prefix(agent):
    agent("create_board", name="Mobile App", prefix="MOB")
    agent("create_board", name="mob")
    assert agent("select_board", board="MOB")["board"] == "mob"


def test_blanks_count_as_empty_values(agent):
    key = agent.add(description="Kept", labels=["a"], criteria=["Works"])
    agent.refused("WOULD_ERASE", "update_card", card=key, description=" ", labels=[], criteria=[])


def test_a_call_full_of_empty_values_erases_nothing(agent):
    key = agent.add(description="Kept", labels=["a"], criteria=["Works"])
    refusal = agent.refused("WOULD_ERASE", "update_card", card=key, title="New", **BLANKS)
    assert refusal["fields"] == ["description", "labels", "criteria"]
    agent.refused("WOULD_ERASE", "update_cards_bulk", updates=[{"card": key, **BLANKS}])
    card = agent("get_card", card=key)
    assert (card["title"], card["description"], card["labels"]) == ("A card", "Kept", ["a"])
    assert agent("update_card", card=key, description="", labels=[])["changed"] == ["description", "labels"]
    assert agent("update_card", card=agent.add(), title="New", **BLANKS)["changed"] == ["title"]


def test_only_a_new_type_in_a_title_changes_the_type(agent):
    key = agent.add("[bug] x", type="feature")
    assert agent("update_card", card=key, title="[bug] y")["changed"] == ["title"]
    assert agent("update_card", card=key, title="[chore] y")["changed"] == ["title", "type"]


def test_none_stands_for_no_parent_and_no_epic(agent):
    epic = agent.add(type="epic")
    child, alone = agent.add(parent=epic), agent.add(parent="none")
    assert agent.keys(parent="none") == [epic, alone]
    assert agent.keys(epic="None") == [epic, alone]
    assert agent("update_card", card=child, parent="none")["changed"] == ["parent"]


@pytest.mark.parametrize(("field", "cleared"), [("dependsOn", []), ("parent", "")])
def test_a_link_to_a_deleted_card_outlasts_an_edit(agent, field, cleared):
    needed = agent.add()
    key = agent.add(**{field: needed})
    agent("delete_card", card=needed)
    agent("update_card", card=key, **{field: cleared})
    agent("restore_card", card=needed)
    assert needed in str(agent("get_card", card=key, fields=[field])[field])


def test_a_dash_reads_a_long_text_from_standard_input(cli):
    def piping(text, *words):
        return subprocess.run([*cli.program, *words], cwd=cli.folder, input=text, capture_output=True)

    piping("Ação\r\nsecond line\n".encode(), "add", "-", "--description", "-")
    piping(b"A note", "comment", "1", "-")
    assert b"standard input, which is empty" in piping(b"", "edit", "1", "--description", "-").stderr
    card = cli.json("show", "1")
    assert card["title"] == "-"
    assert card["description"] == "Ação\nsecond line"
    assert card["comments"][0]["text"] == "A note"
