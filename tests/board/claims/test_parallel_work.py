from itertools import count

import pytest

from board_mcp.board.claims.overlap import patterns_meet

LABELS = map("agent-{}".format, count())


def taken(agent, /, **arguments):
    return agent("get_next_task", agent=next(LABELS), **arguments)["card"]["key"]


def test_the_active_sprint_comes_first_and_a_scope_narrows_the_choice(agent):
    agent("create_sprint", name="One")
    agent("create_sprint", name="Two")
    urgent, planned = agent.add(priority="urgent"), agent.add(priority="low", sprint="One")
    later, labelled = agent.add(sprint="Two"), agent.add(labels=["ui"])
    epic = agent("create_epic", title="Epic", priority="low", children=[{"title": "Child"}])
    agent("activate_sprint", sprint="One")
    assert [card["key"] for card in agent("my_work")["ready"]][:2] == [planned, urgent]
    assert taken(agent, epic=epic["key"]) == epic["children"][0]["key"]
    assert [taken(agent, label="UI"), taken(agent, sprint="Two")] == [labelled, later]
    assert "in the label ui: 1 card in progress" in agent("get_next_task", label="ui")["reason"]
    assert [taken(agent), taken(agent)] == [planned, urgent]
    assert "card" not in agent("get_next_task")


def test_a_card_that_shares_files_with_a_live_claim_comes_last(agent, start_agent, repo):
    other = start_agent(repo)
    held = other.claimed(files=["./src/auth/"])
    clashing = [agent.add(priority="urgent", files=["src/**/*.py"]) for _ in range(15)]
    clear = agent.add(priority="low", files=["docs/*.md"])
    assert taken(agent) == clear
    briefing = agent("get_next_task")
    assert briefing["card"]["key"] == clashing[0]
    assert any(held in warning and "src/**/*.py" in warning for warning in briefing["warnings"])
    agent("release_card", card=clashing[0])
    agent.add(priority="low")
    other.close()  # its claim stalls, and keeps no one away
    assert agent("my_work")["ready"][0]["key"] == clashing[0]


def test_files_of_different_repositories_do_not_overlap(agent):
    agent.claimed(files=["README.md"], repository="api")
    agent.add(files=["README.md"], repository="API")
    elsewhere = agent.add(files=["README.md"], repository="web")
    assert taken(agent) == elsewhere
    agent.refused("INVALID_ARGUMENT", "create_card", title="x", files=["/etc/passwd"])


@pytest.mark.parametrize(
    ("first", "second", "meet"),
    [
        ("src/a.py", "src/a.py", True),
        ("src/a.py", "src/b.py", False),
        ("src", "src/deep/a.py", True),
        ("src", "srcs/a.py", False),
        ("v1.2", "v1.2/a.py", True),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/a.js", False),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src/deep/a.js", False),
        ("src/**", "src/deep/a.js", True),
        ("src/**/*.py", "src/**/*.js", False),
        ("src/test_*", "src/*.py", True),
        ("*.md", "docs/a.md", True),
        ("*.md", "src/a.py", False),
        ("README.md", "docs/README.md", False),
        ("src/*.{ts,tsx}", "src/a.tsx", True),
        ("app/[id]/page.tsx", "app/i/page.tsx", False),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        (".", "any/thing.c", True),
    ],
)
def test_whether_patterns_can_name_the_same_file(first, second, meet):
    assert patterns_meet(first, second) == patterns_meet(second, first) == meet


def test_a_full_column_takes_no_more_cards_by_any_way(agent):
    for column in ("doing", "review"):
        assert agent("update_column", column=column, wipLimit=1)["wipLimit"] == 1
    first, second = agent.claimed(), agent.add()
    assert "limit of 1 card" in agent("get_next_task", agent="other")["reason"]
    agent.refused("WIP_LIMIT", "claim_card", card=second)
    agent.refused("WIP_LIMIT", "move_card", card=second, column="doing")
    agent.refused("WIP_LIMIT", "create_card", title="x", column="doing")
    assert agent("claim_card", card=first)["resumed"]
    agent("move_card", card=first, column="review")
    assert agent("get_next_task")["card"]["key"] == second
    agent.refused("WIP_LIMIT", "move_card", card=second, column="review")
    assert [column.get("wipLimit") for column in agent("list_columns")["columns"]] == [
        None,
        None,
        1,
        1,
        None,
        None,
    ]
    agent("update_column", column="review", wipLimit=0)
    agent("move_card", card=second, column="review")
    agent.refused("INVALID_ARGUMENT", "update_column", column="done", wipLimit=3)


def test_a_full_column_does_not_bar_the_way_to_another_of_its_role(agent):
    agent("update_column", column="doing", wipLimit=1)
    agent("create_column", name="Expedite", role="doing")
    agent.claimed()
    card = agent.add()
    assert agent("move_card", card=card, column="Expedite")["claimed"]
    assert "claimed" not in agent("move_card", card=card, position=1)


def waves_of(plan):
    return [[card["title"] for card in wave["cards"]] for wave in plan["waves"]]


@pytest.fixture
def graph(agent):
    cards = [
        {"title": "a", "points": 1, "files": ["src/"]},
        {"title": "b", "points": 8, "files": ["src/b.py"]},
        {"title": "c", "points": 1, "dependsOn": ["a"]},
        {"title": "e", "type": "epic", "dependsOn": ["c"]},
        {"title": "e1", "points": 2, "parent": "e"},
        {"title": "e2", "points": 3, "parent": "e", "dependsOn": ["b"]},
        {"title": "z", "points": 1, "dependsOn": ["e"], "labels": ["last"]},
    ]
    agent("create_cards_bulk", cards=[{**card, "ref": card["title"]} for card in cards])


def test_the_plan_has_waves_and_the_path_that_takes_longest(agent, graph):
    plan = agent("get_plan")
    assert waves_of(plan) == [["a", "b"], ["c"], ["e1", "e2"], ["z"]]
    # b, e2, z is 8 + 3 + 1; the chain with more cards is 1 + 1 + 3 + 1.
    assert plan["criticalPath"] == {"length": 3, "points": 12, "cards": ["API-2", "API-6", "API-7"]}
    assert plan["waves"][3]["cards"][0]["after"][:2] == ["API-5", "API-6"]
    assert plan["waves"][0]["cards"][0]["overlaps"] == ["API-2"]
    agent.force_done("1")
    agent("delete_card", card="2")
    assert waves_of(agent("get_plan")) == [["c"], ["e1", "e2"], ["z"]]


def test_a_part_of_the_plan_shows_what_it_waits_for(agent, graph):
    plan = agent("get_plan", epic="4")
    outside = {card["title"] for wave in plan["waves"] for card in wave["cards"] if card.get("outside")}
    assert (plan["total"], outside) == (5, {"a", "b", "c"})
    assert agent("get_plan", label="last")["waveCount"] == 4


def test_a_title_stays_text_in_the_graph(agent):
    assert agent("get_plan")["waves"] == []
    agent.add('x"] --> y\n%%{init}<b>')
    agent.add("次", dependsOn=["1"])
    assert agent("get_plan", mermaid=True)["mermaid"].splitlines()[:4] == [
        "flowchart LR",
        '  c1["API-1 x#34;#93; #45;#45;#62; y #37;#37;#123;init#125;#60;b#62;"]',
        '  c2["API-2 次"]',
        "  c1 --> c2",
    ]


def test_a_long_plan_shows_fewer_cards_and_a_whole_graph(agent):
    cards = [
        {"title": "長" * 200, "ref": f"r{n}", "dependsOn": [f"r{n - 1}"] if n else []} for n in range(100)
    ]
    agent("create_cards_bulk", cards=cards)
    plan = agent("get_plan", mermaid=True)
    assert (plan["waveCount"], plan["criticalPath"]["length"]) == (100, 100)
    assert "cut" not in plan and "more" in plan and plan["mermaid"].endswith(" critical")
