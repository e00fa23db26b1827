"""After any changes, what is read from kept sums or from part of the graph is what every card adds up to."""

import random
from collections import defaultdict

import pytest

from board_mcp.board.transfer.erasing import purge_card
from board_mcp.toolkit.calls import Call

FIELDS = {
    "type": ["task", "task", "bug", "epic"],
    "priority": ["urgent", "medium", "low"],
    "points": [None, 0, 0.1, 1 / 3, 2, 13],
    "assignee": ["me", "none"],
    "area": ["", "api", "web"],
    "platform": ["", "ios"],
    "repository": ["", "", "shop"],
    "labels": [[], ["red"], ["red", "green"], ["blue"]],
}
STATES = {"open": {"backlog", "todo", "doing", "review"}, "inProgress": {"doing", "review"}, "done": {"done"}}


def assert_sums_are_those_of_the_cards(agent):
    roles = {column["name"]: column["role"] for column in agent("list_columns", summaryOnly=True)["columns"]}
    cards = agent("search_cards", limit=200, fields=["column", *FIELDS])["cards"]
    for by in ("area", "platform", "repository", "label", "type", "assignee"):
        members = defaultdict(list)
        for card in cards:
            for name in card.get("labels", ["none"]) if by == "label" else [card.get(by, "none")]:
                members[name].append((roles[card["column"]], card.get("points")))
        groups = {group.pop("name"): group for group in agent("get_breakdown", by=by)["groups"]}
        assert groups == {name: figures_of(some) for name, some in members.items()}, by


def figures_of(cards):
    figures = {"total": len(cards)}
    for name, states in STATES.items():
        points = [points for state, points in cards if state in states]
        figures[name] = len(points)
        if name != "inProgress" and any(number is not None for number in points):
            figures[f"{name}Points"] = pytest.approx(sum(filter(None, points)), abs=0.02)
    return figures


def some_fields(chance, count):
    return {name: chance.choice(FIELDS[name]) for name in chance.sample(list(FIELDS), count)}


def change_something(agent, chance, keys):
    """A change that the board refuses, such as a loop, is passed over."""
    card, other = chance.sample(keys, 2)
    column = chance.choice(["backlog", "todo", "doing", "review", "cancelled"])
    tool, arguments = chance.choice(
        [
            *[("update_card", some_fields(chance, 2))] * 3,
            *[("update_card", {"dependsOn": chance.sample(keys, chance.randint(1, 2))})] * 3,
            ("update_card", {"parent": other}),
            ("move_card", {"column": column, "reason": "For the test."}),
            ("delete_card", {}),
            ("restore_card", {}),
        ]
    )
    agent.attempt(tool, {"card": card, **arguments})


def add_cards(agent, chance, count):
    fields = (some_fields(chance, 6) for _ in range(count))
    cards = [{"title": "A card", **{name: value for name, value in some.items() if value}} for some in fields]
    return [card["key"] for card in agent("create_cards_bulk", cards=cards)["cards"]]


def finish_one(agent, chance):
    agent.force_done(chance.choice(agent.keys(ready=True, type="task")))


def test_breakdowns_follow_every_change(agent):
    chance = random.Random(1)
    keys = add_cards(agent, chance, 40)
    for action, label, to in (("merge", "blue", "red"), ("delete", "green", ""), ("rename", "red", "sky")):
        for _ in range(3):
            finish_one(agent, chance)
        for _ in range(30):
            change_something(agent, chance, keys)
        agent("manage_labels", action=action, label=label, to=to)
        with Call(client="cli"):
            agent.step(purge_card, card=keys.pop())
        assert_sums_are_those_of_the_cards(agent)


@pytest.mark.parametrize("seed", range(2))
def test_the_plan_of_the_board_is_that_of_a_sprint_with_all_its_cards(agent, seed):
    """The sprint's plan reads every card. `none` is the sprint of all cards here."""
    chance = random.Random(seed)
    keys = add_cards(agent, chance, 40)
    for _ in range(4):
        for limit in (1, 3, 40):
            assert agent("get_plan", limit=limit) == agent("get_plan", limit=limit, sprint="none")
        finish_one(agent, chance)
        for _ in range(12):
            change_something(agent, chance, keys)


def test_one_large_card_far_down_the_list_is_the_critical_path(agent):
    agent.add(points=1, dependsOn=[agent.add(points=1)])
    agent.add(points=1)
    large, _equal = agent.add(points=8, priority="low"), agent.add(points=8, priority="low")
    plan = agent("get_plan", limit=2)
    assert plan["criticalPath"] == {"length": 1, "points": 8, "cards": [large]}
    assert [card["key"] for card in plan["waves"][0]["cards"]] == ["API-1", large]
    assert plan["waves"][0]["count"] == 4
