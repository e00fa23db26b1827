import base64
import os

import pytest


def keys_in(cards):
    return [card["key"] for card in cards]


def test_an_epic_rolls_up_and_closes_with_its_last_child(agent):
    children = [
        {"title": "a", "ref": "a", "points": 3},
        {"title": "inner", "ref": "inner", "type": "epic"},
        {"title": "b", "parent": "inner", "dependsOn": ["a"], "points": 5, "area": "Billing"},
        {"title": "c"},
    ]
    epic = agent("create_epic", title="Login", area="Auth", children=children, idempotencyKey="k")
    del epic["createdBoard"]
    assert agent("create_epic", title="Login", area="Auth", children=children, idempotencyKey="k") == epic
    assert agent.keys(area="auth") == ["API-1", "API-2", "API-3", "API-5"]
    agent.force_done("2")
    agent("move_card", card="5", column="cancelled", reason="Not needed.")
    assert agent("get_card", card="1")["progress"] == {
        "done": 1,
        "total": 2,
        "percent": 50,
        "pointsDone": 3,
        "points": 8,
    }
    assert agent("get_next_task")["card"]["key"] == "API-4"
    agent.force_done("4")
    assert agent.keys(open=True) == []


def test_a_bad_child_leaves_no_epic(agent):
    children = [{"title": "a"}, {"title": "b", "dependsOn": ["nothing"]}]
    assert (
        agent.refused("CARD_NOT_FOUND", "create_epic", title="x", children=children)["field"]
        == "children[1].dependsOn"
    )
    assert agent.keys() == []


def test_a_bug_report_is_a_card_and_names_its_likely_duplicates(agent):
    for title in (
        "Login crashes with empty passwords",
        "Add a login page",
        "Export crashes",
        "登录页面崩溃了",
    ):
        agent.add(title)
    steps = ["Open /login", "Submit"]
    bug = agent(
        "report_bug",
        title="Crash on login when the password is empty",
        steps=steps,
        expected="An error",
        actual="500",
        severity="critical",
    )
    assert keys_in(bug["likelyDuplicates"]) == ["API-1"]
    card = agent("get_card", card=bug["key"])
    assert (card["type"], card["priority"], card["severity"]) == ("bug", "urgent", "critical")
    assert (
        card["description"]
        == "## Steps to reproduce\n1. Open /login\n2. Submit\n\n## Expected\nAn error\n\n## Actual\n500"
    )
    assert keys_in(agent("report_bug", title="登录页面崩溃", steps="Open it")["likelyDuplicates"]) == [
        "API-4"
    ]
    for title in ("Import crashes", "🙂"):
        assert "likelyDuplicates" not in agent("report_bug", title=title)


def test_an_old_duplicate_is_found_among_many_cards_with_one_of_its_words(agent):
    titles = ["Export timeout", *(f"{word} part {n}" for word in ("Export", "Timeout") for n in range(45))]
    agent("create_cards_bulk", cards=[{"title": title} for title in titles])
    assert keys_in(agent("report_bug", title="Timeouts when exporting")["likelyDuplicates"]) == ["API-1"]


def test_links_read_from_both_ends_and_blocks_is_depends_on(agent):
    a, b, c = agent.add(), agent.add(), agent.add()
    for kind in ("blocks", "relates", "duplicates", "discovered-from"):
        assert agent("link_cards", card=b, type=kind, to=a)["changed"]
    assert not agent("link_cards", card=a, type="relates", to=b)["changed"]
    assert {name for name, value in agent("get_relations", card=b).items() if isinstance(value, list)} == {
        "blocks",
        "relates",
        "duplicates",
        "discoveredFrom",
    }
    card = agent("get_card", card=a)
    assert (card["dependsOn"], set(card["relations"])) == ([b], {"relates", "duplicatedBy", "discovered"})
    agent.refused("DEPENDENCY_LOOP", "link_cards", card=a, type="blocks", to=b)
    agent.refused("LINK_REVERSED", "link_cards", card=a, type="duplicates", to=b)
    agent.refused("INVALID_ARGUMENT", "link_cards", card=c, type="relates", to=c)
    agent.refused("LINK_NOT_FOUND", "unlink_cards", card=a, type="blocks", to=b)
    agent("unlink_cards", card=b, type="blocks", to=a)
    assert agent.keys(ready=True) == [a, b, c]
    agent("delete_card", card=b)
    assert agent("get_relations", card=a) == {"key": a}


def test_a_card_shows_its_blockers_neighbours_and_what_was_left_out(agent):
    blocker = agent.claimed("First", area="Auth")
    card = agent.add(dependsOn=[blocker], area="AUTH", platform="iOS")
    agent.add(area="Billing")
    for number in range(5):
        agent("add_comment", card=card, text=f"Note {number}")
    shown = agent("get_card", card=card)
    assert [(other["key"], other["column"], "claim" in other) for other in shown["blockers"]] == [
        (blocker, "Doing", True)
    ]
    assert (keys_in(shown["neighbours"]), shown["omitted"]) == (
        [blocker],
        "history, 2 more comments: see verbosity detailed",
    )
    assert "omitted" not in agent("get_card", card=card, verbosity="detailed")
    assert agent("get_platforms") == {
        "areas": [{"name": "Auth", "open": 2, "total": 2}, {"name": "Billing", "open": 1, "total": 1}],
        "platforms": [{"name": "iOS", "open": 1, "total": 1}],
        "repositories": [],
    }
    assert agent.refused("AREA_NOT_FOUND", "search_cards", area="Biling")["candidates"] == ["Billing", "Auth"]


def test_a_bulk_update_is_all_or_nothing(agent):
    a, b = agent.add(), agent.add()
    first = {"card": a, "priority": "high", "column": "backlog"}
    for code, second in (("GATE_REQUIRED", {"column": "done"}), ("INVALID_ARGUMENT", {"due": "soon"})):
        assert agent.refused(code, "update_cards_bulk", updates=[first, {"card": b, **second}])[
            "field"
        ].startswith("updates[1]")
    assert agent.keys(priority="high") == []
    done = agent("update_cards_bulk", updates=[first, {"card": b, "dependsOn": [a]}])
    assert [card["changed"] for card in done["cards"]] == [["priority", "column"], ["dependsOn"]]


def test_labels_are_renamed_merged_and_deleted_with_their_counts_and_views(agent):
    both, only_old, deleted = (agent.add(labels=labels) for labels in (["ui", "front"], ["front"], ["front"]))
    agent("delete_card", card=deleted)
    agent.force_done(only_old)
    agent("view_create", name="Front", filter={"label": "FRONT"})
    agent("manage_labels", action="create", label="spare")
    agent.refused("NAME_TAKEN", "manage_labels", action="rename", label="front", to="UI")
    agent("manage_labels", action="merge", label="front", to="ui")
    agent("manage_labels", action="rename", label="ui", to="UI")
    assert agent("manage_labels", action="list")["labels"] == [
        {"name": "UI", "open": 1, "total": 2},
        {"name": "spare", "open": 0, "total": 0},
    ]
    assert keys_in(agent("view_get", view="front")["cards"]) == [both, only_old]
    agent("restore_card", card=deleted)
    assert [
        agent("search_cards", label="ui", **more)["total"] for more in ({}, {"open": True}, {"open": False})
    ] == [3, 2, 1]
    agent("view_set_default", view="Front")
    agent("manage_labels", action="delete", label="ui")
    assert "labels" not in agent("get_card", card=both)
    assert agent.refused("LABEL_NOT_FOUND", "view_get", view="Front")["candidates"] == ["spare"]
    assert agent("view_get")["total"] == 3 and "not applied" in agent("view_get")["warning"]


def test_totals_and_pages_agree_with_the_cards_under_each_filter(agent):
    for number in range(12):
        fields = {
            "labels": ["a"] * (number % 2),
            "assignee": "me" * (number % 3 == 0),
            "due": f"2027-01-{20 - number}",
        }
        agent.add(priority="low" if number % 4 else "high", **fields)
    (
        agent.force_done("2"),
        agent.force_done("4"),
        agent("delete_card", card="6"),
        agent("delete_card", card="7"),
    )
    for filters, numbers in (
        ({"label": "a"}, [8, 10, 12, 2, 4]),
        ({"label": "a", "open": False}, [2, 4]),
        ({"label": "a", "deleted": True}, [6]),
        ({"label": "a", "mine": True}, [10, 4]),
        ({"label": "a", "q": "🙂"}, []),
        ({"mine": True, "open": True}, [1, 10]),
        ({"mine": False, "priority": "high"}, [5, 9]),
        ({"mine": False}, [5, 9, 3, 8, 11, 12, 2]),
        ({"assignee": "none", "orderBy": "due"}, [12, 11, 9, 8, 5, 3, 2]),
        ({"priority": "low"}, [3, 8, 10, 11, 12, 2, 4]),
    ):
        pages = [agent("search_cards", limit=2, **filters)]
        while "nextCursor" in pages[-1]:
            pages.append(agent("search_cards", limit=2, cursor=pages[-1]["nextCursor"], **filters))
        assert [key for page in pages for key in keys_in(page["cards"])] == [
            f"API-{number}" for number in numbers
        ]
        assert {page["total"] for page in pages} == {len(numbers)}


def test_a_view_is_a_named_filter_and_order(agent):
    low, high = (
        agent.add("Fix login", priority="low", type="bug"),
        agent.add("Fix logout", priority="high", type="bug"),
    )
    agent.add("Fix docs")
    agent(
        "view_create", name="Bugs", filter={"type": "bug", "column": "to do", "orderBy": "oldest", "q": "fix"}
    )
    agent("view_create", name="This sprint", filter={"sprint": "current"})
    agent("update_column", column="Todo", name="Ready")
    page = agent("view_get", view="bugs", limit=1)
    assert keys_in(page["cards"] + agent("view_get", view="bugs", cursor=page["nextCursor"])["cards"]) == [
        low,
        high,
    ]
    assert agent("list_columns", view="Bugs")["columns"][1]["count"] == 2
    agent("view_set_default", view="Bugs")
    agent("view_update", view="Bugs", name="Faults", filter={"type": "bug"})
    assert keys_in(agent("view_get")["cards"]) == [high, low]
    agent.refused("COLUMN_NOT_FOUND", "view_create", name="x", filter={"column": "nowhere"})
    agent.refused("NAME_TAKEN", "view_create", name="faults", filter={})
    agent("view_delete", view="Faults")
    assert (agent("view_get")["total"], len(agent("view_list")["views"])) == (3, 1)


def read_whole(agent, card, name, form):
    pages = [agent("get_attachment", card=card, attachment=name)]
    while "nextOffset" in pages[-1]:
        pages.append(agent("get_attachment", card=card, attachment=name, offset=pages[-1]["nextOffset"]))
    assert not any("cut" in page for page in pages)
    return "".join(page[form] for page in pages)


def test_attachments_come_back_whole_page_by_page(agent, tmp_path):
    card, text, image = agent.add(), 'é"\n日本🙂' * 3000, b"\x89PNG" + bytes(range(256)) * 100
    for name, content in (("log.txt", text.encode()), ("shot.png", image), ("empty", b"")):
        (tmp_path / "api" / name).write_bytes(content)
        agent("add_attachment", card=card, path=name)
    agent("add_attachment", card=card, url="https://example.com/spec", name="Spec")
    assert read_whole(agent, card, "log.txt", "text") == text
    assert base64.b64decode(read_whole(agent, card, "2", "base64")) == image
    assert read_whole(agent, card, "empty", "text") == ""
    assert agent("get_attachment", card=card, attachment="spec")["url"] == "https://example.com/spec"
    agent("delete_attachment", card=card, attachment="Spec")
    assert agent("add_attachment", card=card, path="empty")["id"] == 5
    assert [row["mediaType"] for row in agent("list_attachments", card=card)["attachments"]][:2] == [
        "text/plain",
        "image/png",
    ]


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("PATH_OUTSIDE_WORKSPACE", {"path": "../outside.txt"}),
        ("PATH_OUTSIDE_WORKSPACE", {"path": "link"}),
        ("FILE_MAY_HOLD_SECRETS", {"path": ".git/config"}),
        ("FILE_MAY_HOLD_SECRETS", {"path": ".env.local"}),
        ("FILE_TOO_LARGE", {"path": "large"}),
        ("INVALID_ARGUMENT", {"path": "pipe"}),
        ("INVALID_ARGUMENT", {"url": "javascript:alert(1)"}),
        ("INVALID_ARGUMENT", {"url": "https://user:secret@example.com/"}),
        ("INVALID_ARGUMENT", {}),
    ],
)
def test_what_cannot_be_attached(agent, tmp_path, code, arguments):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "api/link").symlink_to(tmp_path / "outside.txt")
    (tmp_path / "api/.env.local").write_text("KEY=1")
    (tmp_path / "api/large").write_bytes(bytes(5_000_001))
    os.mkfifo(tmp_path / "api/pipe")
    agent.refused(code, "add_attachment", card=agent.add(), **arguments)
    assert agent("list_attachments", card="1")["attachments"] == []


def test_a_follow_up_names_the_card_that_turned_it_up_in_one_call(agent):
    first = agent.add()
    follow_up = agent.add(discoveredFrom=first)
    assert agent("get_card", card=follow_up)["relations"]["discoveredFrom"][0]["key"] == first
    agent.refused("CARD_NOT_FOUND", "create_card", title="Lost", discoveredFrom="99")
