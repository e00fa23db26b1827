import random

import pytest


def test_a_card_waits_for_dependencies_its_ancestors_dependencies_and_its_children(agent):
    first = agent.add()
    parent = agent.add(dependsOn=[first])
    child = agent.add(parent=parent)
    assert agent("get_card", card=parent)["waitsFor"] == [first, f"{child} (child)"]
    assert agent("get_card", card=child)["waitsFor"] == [f"{first} (through {parent})"]
    for card, freed in ((first, child), (child, parent)):
        assert agent.keys(ready=True) == [card]
        assert [other["key"] for other in agent.force_done(card)["unblocked"]] == [freed]


def test_a_cancelled_dependency_stops_blocking_and_the_briefing_says_so(agent):
    first = agent.add()
    second = agent.add(dependsOn=[first])
    assert agent("move_card", card=first, column="cancelled", reason="Dropped")["unblocked"] == [
        {"key": second, "title": "A card"}
    ]
    briefing = agent("get_next_task")
    assert briefing["prerequisites"][0]["reason"] == "Dropped"
    assert f"{first} was cancelled" in briefing["warnings"][0]


def test_a_loop_is_refused_with_its_path(agent):
    a = agent.add()
    b = agent.add(dependsOn=[a])
    c = agent.add(dependsOn=[b])
    assert agent.refused("DEPENDENCY_LOOP", "update_card", card=a, dependsOn=[c])["path"] == [a, c, b, a]
    assert agent.refused("DEPENDENCY_LOOP", "update_card", card=a, dependsOn=[a])["path"] == [a, a]


def test_a_loop_through_parent_links_is_refused(agent):
    parent = agent.add()
    child = agent.add(parent=parent)
    assert agent.refused("DEPENDENCY_LOOP", "update_card", card=child, dependsOn=[parent])["path"] == [
        child,
        parent,
        child,
    ]
    agent.refused("DEPENDENCY_LOOP", "update_card", card=parent, dependsOn=[child])
    agent.refused("DEPENDENCY_LOOP", "update_card", card=parent, parent=child)
    agent.refused("DEPENDENCY_LOOP", "update_card", card=parent, parent=parent)


def test_a_loop_in_a_bulk_call_is_told_by_its_refs(agent):
    cards = [{"ref": "a", "title": "A", "dependsOn": ["b"]}, {"ref": "b", "title": "B", "dependsOn": ["a"]}]
    assert agent.refused("DEPENDENCY_LOOP", "create_cards_bulk", cards=cards)["path"] == ["b", "a", "b"]


def test_a_chain_of_thousands_is_checked_for_loops(agent):
    for start in range(0, 2000, 100):
        agent(
            "create_cards_bulk",
            cards=[{"title": "x", "dependsOn": [str(n)] if n else []} for n in range(start, start + 100)],
        )
    path = agent.refused("DEPENDENCY_LOOP", "update_card", card="1", dependsOn=["2000"])["path"]
    assert (path[:2], path[-2:]) == (["API-1", "API-2000"], ["API-2", "API-1"])


def test_nesting_has_a_limit(agent):
    cards = [{"ref": str(-n), "title": "x", "parent": str(1 - n) if n else ""} for n in range(21)]
    assert "20 deep" in agent.refused("INVALID_ARGUMENT", "create_cards_bulk", cards=cards)["message"]


def test_an_epic_closes_with_its_last_child_and_reopens_with_one(agent):
    epic = agent.add(type="epic")
    first, second = agent.add(parent=epic), agent.add(parent=epic)
    agent("move_card", card=first, column="cancelled", reason="Dropped")
    assert agent.force_done(second)["epicsClosed"] == [epic]
    assert agent("get_card", card=epic)["completion"]["ground"] == "children"
    agent("move_card", card=second, column="todo")
    assert agent("get_card", card=epic)["column"] == "Todo"
    agent("move_card", card=second, column="cancelled", reason="Dropped")
    assert agent("get_card", card=epic)["column"] == "Todo"
    assert "card" not in agent("get_next_task")


class Model:
    """The readiness rule once more, as plainly as it can be said."""

    def __init__(self, keys):
        self.state = dict.fromkeys(keys, "todo")
        self.deleted = set()
        self.needs = {key: [] for key in keys}
        self.parent = dict.fromkeys(keys)

    def is_open(self, key):
        return self.state[key] == "todo" and key not in self.deleted

    def line(self, key, through_deleted=False):
        parent = self.parent[key]
        return [
            key,
            *(
                self.line(parent, through_deleted)
                if parent and (through_deleted or parent not in self.deleted)
                else ()
            ),
        ]

    def awaited(self, key, through_deleted=False):
        children = [other for other, parent in self.parent.items() if parent == key]
        return [
            needed for member in self.line(key, through_deleted) for needed in self.needs[member]
        ] + children

    def ready(self):
        return {
            key
            for key in self.state
            if self.is_open(key)
            and not any(map(self.is_open, self.awaited(key)))
            and not any(self.state[member] == "cancelled" for member in self.line(key, False))
        }

    def could_all_finish(self):
        try:
            waits = {key: set(self.awaited(key, through_deleted=True)) for key in self.state}
        except RecursionError:
            return False
        while free := {key for key, awaited in waits.items() if not awaited}:
            waits = {key: awaited - free for key, awaited in waits.items() if key not in free}
        return not waits


@pytest.mark.parametrize("seed", range(8))
def test_readiness_and_loops_agree_with_a_model_after_any_changes(agent, seed):
    chance = random.Random(seed)
    keys = [agent.add() for _ in range(8)]
    model = Model(keys)
    for _ in range(120):
        key = chance.choice(keys)
        others = [other for other in keys if other not in model.deleted]
        action = (
            "restore"
            if key in model.deleted
            else chance.choice(["needs", "needs", "parent", "parent", "move", "delete"])
        )
        if action in ("needs", "parent"):
            links = getattr(model, action)
            former = links[key]
            links[key] = (
                chance.sample(others, min(chance.randint(0, 2), len(others)))
                if action == "needs"
                else chance.choice([None, *others])
            )
            answer, refused = agent.attempt(
                "update_card", {"card": key, "dependsOn" if action == "needs" else "parent": links[key]}
            )
            assert refused == (not model.could_all_finish()), answer
            links[key] = former if refused else links[key]
        elif action == "move":
            model.state[key] = chance.choice(["done", "cancelled"]) if model.state[key] == "todo" else "todo"
            agent.force_done(key) if model.state[key] == "done" else agent(
                "move_card", card=key, column=model.state[key], reason="x"
            )
        else:
            agent(f"{action}_card", card=key)
            model.deleted ^= {key}
        listed = agent("search_cards", ready=True)
        assert {card["key"] for card in listed["cards"]} == model.ready()
        assert listed["total"] == len(model.ready())
        assert all("waitsFor" in card for card in agent("search_cards", blocked=True)["cards"])


@pytest.mark.parametrize(
    ("tool", "stop", "go_on", "kind"),
    [
        ("update_card", {"blocked": "No budget"}, {"blocked": ""}, "blocked"),
        ("move_card", {"column": "cancelled", "reason": "Dropped"}, {"column": "backlog"}, "cancelled"),
    ],
)
def test_a_stopped_ancestor_holds_its_descendants_back(agent, tool, stop, go_on, kind):
    epic = agent.add(type="epic")
    grandchild = agent.add(parent=agent.add(parent=epic))
    agent(tool, card=epic, **stop)
    assert agent.keys(ready=True) == []
    refusal = agent.refused("DEPENDENCIES_OPEN", "claim_card", card=grandchild)
    assert refusal["waitsFor"] == [f"{epic} ({kind} parent)"]
    agent(tool, card=epic, **go_on)
    assert agent.keys(ready=True) == [grandchild]


def test_a_card_that_is_still_blocked_is_not_called_unblocked(agent):
    first = agent.add()
    agent("update_card", card=agent.add(dependsOn=[first]), blocked="No budget")
    assert "unblocked" not in agent("move_card", card=first, column="cancelled", reason="Dropped")


def test_a_blank_reason_blocks_nothing(agent):
    card = agent.add()
    agent("update_card", card=card, blocked=" ")
    assert "blocked" not in agent("get_card", card=card)
    assert agent.keys(ready=True) == [card]
