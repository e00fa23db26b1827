import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def tally(cards, points):
    return {"cards": cards, "points": points}


@pytest.fixture
def week(agent, at):
    """Monday to Friday, with 16 points in API-1 to API-4."""
    agent("create_sprint", name="One", goal="Ship the login", startDate="2027-03-01", endDate="5 March 2027")
    for points in (3, 5, 2, 6):
        agent.add(points=points, sprint="one")
    agent("activate_sprint", sprint="One")


def test_the_burndown_follows_every_kind_of_change(agent, at, week):
    agent.force_done("1")  # Monday: 16 - 3
    at("2027-03-02 10:00")
    agent.force_done("2")
    agent.add(points=4, sprint="current")  # Tuesday: 13 - 5 + 4
    at("2027-03-03 10:00")
    agent("move_card", card="2", column="todo")
    agent("update_card", card="4", points=8)  # Wednesday: 12 + 5 + 2
    at("2027-03-04 10:00")
    agent("assign_to_sprint", remove=["3"])
    agent("delete_card", card="5")
    agent.force_done("4")  # Thursday: 19 - 2 - 4 - 8
    agent("update_card", card="3", points=100)  # no longer in the sprint

    metrics = agent("get_sprint_metrics")
    assert metrics["burndown"] == {
        "days": [f"2027-03-0{day}" for day in range(1, 6)],
        "remaining": [13, 12, 19, 5],
        "scope": [16, 20, 22, 16],
        "ideal": [12.8, 9.6, 6.4, 3.2, 0],
    }
    assert [metrics[name] for name in ("committed", "scope", "done")] == [
        tally(4, 16),
        tally(3, 16),
        tally(2, 11),
    ]
    assert metrics["scopeChange"] == {
        "added": {**tally(1, 4), "keys": ["API-5"]},
        "removed": {**tally(2, 6), "keys": ["API-3", "API-5"]},
        "reestimated": 2,
    }
    # 11 points in 4 days, so 5 take 2 more.
    assert metrics["forecast"] == {
        "verdict": "late",
        "daysLeft": 1,
        "finishDate": "2027-03-06",
        "pointsPerDay": 2.75,
    }
    agent("update_sprint", sprint="current", endDate="2027-03-06")
    assert agent("standup")["sprint"]["forecast"]["verdict"] == "on track"


def test_days_follow_the_boards_time_zone(agent, at, week):
    at("2027-03-01 16:00")
    agent.force_done("1")
    at("2027-03-02 09:00")
    assert agent("get_sprint_metrics")["burndown"]["remaining"] == [13, 13]
    for zone in ("asia/tokyo", "+09:00"):
        agent("set_time_zone", timeZone=zone)
        assert agent("get_sprint_metrics")["burndown"]["remaining"] == [16, 13]
    assert agent.refused("ZONE_NOT_FOUND", "set_time_zone", timeZone="Tokio")["candidates"][0] == "Asia/Tokyo"


def test_a_completed_sprint_keeps_its_figures_and_hands_on_its_open_cards(agent, at, week):
    agent("create_sprint", name="Later", startDate="2027-04-01")
    agent("create_sprint", name="Two", startDate="2027-03-08")
    agent.force_done("1")
    agent.force_done("2")
    at("2027-03-05 17:00")
    ended = agent("complete_sprint")
    assert (ended["carriedTo"], ended["carried"]["keys"]) == ("Two", ["API-3", "API-4"])
    before = agent("get_sprint_metrics", sprint="One")
    assert (before["scope"], before["burndown"]["remaining"]) == (tally(4, 16), [8] * 5)

    agent("update_card", card="4", points=1)  # within the same millisecond
    at("2027-03-08 09:00")
    agent("move_card", card="1", column="todo")
    agent("delete_card", card="2")
    agent("activate_sprint", sprint="next")
    assert agent("get_sprint_metrics", sprint="S1") == before
    assert agent("list_sprints", state="completed")["sprints"][0]["done"] == tally(2, 8)
    now = agent("get_sprint_metrics")
    assert (now["sprint"]["endDate"], now["committed"]) == ("2027-03-21", tally(2, 3))
    assert now["velocity"]["average"] == tally(2, 8)
    assert now["forecast"]["finishDate"] == "2027-03-10"  # 3 points at the last sprint's 8 in 5 days
    agent.refused("SPRINT_COMPLETED", "assign_to_sprint", sprint="One", add=["3"])
    agent.refused("SPRINT_COMPLETED", "activate_sprint", sprint="One")


def test_work_done_before_a_sprint_is_no_part_of_its_velocity(agent, at, week):
    agent.force_done(agent.add(points=20))
    agent("assign_to_sprint", add=["5"])
    agent("create_sprint", name="Two")
    agent("update_card", card="5", sprint="Two")
    agent("activate_sprint", sprint="Two", force=True)
    agent.force_done("1")
    ended = agent("complete_sprint", carryTo="none")
    assert (ended["done"], ended["completed"]) == (tally(2, 23), tally(1, 3))
    assert agent.keys(sprint="none") == ["API-2", "API-3", "API-4"]


def test_ending_a_sprint_with_open_cards_needs_force(agent, week):
    agent("create_sprint", name="Two")
    agent.add(sprint="Two")
    agent.force_done("1")
    difference = agent("activate_sprint", sprint="Two", dryRun=True)
    assert (difference["ends"], difference["needsForce"]) == ("One", True)
    assert (difference["carried"]["count"], difference["planned"]["keys"]) == (3, ["API-5"])
    agent.refused("SPRINT_HAS_OPEN_CARDS", "activate_sprint", sprint="Two")
    assert agent("get_sprint")["name"] == "One"
    agent("activate_sprint", sprint="Two", force=True)
    assert agent("get_sprint")["total"] == 4
    assert [sprint["state"] for sprint in agent("list_sprints")["sprints"]] == ["active", "completed"]


def test_deleting_a_sprint_keeps_its_cards_and_frees_its_name(agent, week):
    assert agent("delete_sprint", sprint="One")["cardsKept"] == 4
    assert agent("create_sprint", name="One")["id"] == "S2"
    assert (len(agent.keys(sprint="none")), agent.keys(sprint="One")) == (4, [])


def test_an_epic_takes_its_open_cards_along_and_is_not_counted(agent, week):
    agent("create_epic", title="Epic", children=[{"title": "a"}, {"title": "b"}, {"title": "c"}])
    answer = agent("assign_to_sprint", add=["5"], remove=["8"])
    assert (answer["added"], answer["scope"]) == (3, tally(6, 16))
    assert sum(column["count"] for column in agent("list_columns", sprint="current")["columns"]) == 7


@pytest.mark.parametrize(
    ("code", "tool", "arguments", "hint"),
    [
        ("NAME_TAKEN", "create_sprint", {"name": "ÓNE"}, "ÓNE"),
        ("INVALID_ARGUMENT", "create_sprint", {"name": "Current"}, "next"),
        ("INVALID_ARGUMENT", "create_sprint", {"name": "x", "startDate": "03/04/2027"}, "YYYY-MM-DD"),
        ("INVALID_ARGUMENT", "create_sprint", {"name": "x", "startDate": "9999-12-31"}, "2999"),
        ("INVALID_ARGUMENT", "update_sprint", {"sprint": "One", "endDate": "2027-02-01"}, "from 2027-03-01"),
        ("INVALID_ARGUMENT", "update_sprint", {"sprint": "One", "endDate": ""}, "begun"),
        ("INVALID_ARGUMENT", "complete_sprint", {"carryTo": "One"}, "none"),
        ("SPRINT_NOT_FOUND", "complete_sprint", {"carryTo": "Too"}, "One"),
        ("SPRINT_NOT_FOUND", "get_next_task", {"sprint": "Too"}, "One"),
        ("SPRINT_NOT_FOUND", "update_card", {"card": "1", "points": 9, "sprint": "next"}, "create_sprint"),
        ("CARD_NOT_FOUND", "assign_to_sprint", {"remove": ["1", "99"]}, "remove[1]"),
    ],
)
def test_a_mistake_names_what_is_valid_and_changes_nothing(agent, week, code, tool, arguments, hint):
    before = agent("list_sprints"), agent("get_activity")
    assert hint in str(agent.refused(code, tool, **arguments))
    assert (agent("list_sprints"), agent("get_activity")) == before


ACTIONS = ("join", "leave", "points", "done", "reopen", "cancel", "delete", "restore")


@settings(max_examples=12)
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 2)), max_size=6), min_size=3, max_size=4
    )
)
def test_the_burndown_is_what_a_count_on_each_evening_gave(agent, at, days):
    at("2027-03-01 09:00")
    name = f"Sprint {agent('list_sprints')['total']}"
    agent("create_sprint", name=name)
    keys = [agent.add(points=points, sprint=name) for points in (1, 2, 4)]
    agent.add(points=8, sprint=name)  # keeps the unit at points
    agent("activate_sprint", sprint=name)
    evenings = []
    for day, actions in enumerate(days, 1):
        at(f"2027-03-0{day} 12:00")
        for action, number in actions:
            card = keys[number]
            calls = {
                "join": ("update_card", {"sprint": name}),
                "leave": ("update_card", {"sprint": "none"}),
                "points": ("update_card", {"points": day * 16}),
                "reopen": ("move_card", {"column": "todo"}),
                "cancel": ("move_card", {"column": "cancelled", "reason": "No."}),
                "delete": ("delete_card", {}),
                "restore": ("restore_card", {}),
            }
            if action != "done":
                agent.attempt(calls[action][0], {"card": card, **calls[action][1]})
            elif card in agent.keys(open=True):
                agent.force_done(card)
        cards = agent("search_cards", sprint=name, open=True, fields=["points"])["cards"]
        evenings.append(sum(card["points"] for card in cards))
    agent("complete_sprint")
    metrics = agent("get_sprint_metrics", sprint=name)
    change = metrics["scopeChange"]
    assert metrics["burndown"]["remaining"] == evenings
    assert (
        15 + change["added"]["points"] - change["removed"]["points"] + change["reestimated"]
        == metrics["scope"]["points"]
    )
