import json
import re

import pytest

from board_mcp.toolkit.system.jsontext import to_bytes
from tests.support.agents import choose_checks, run_line


def keys_in(group):
    return [card["key"] for card in group.get("cards") or group.get("items", ())]


def follow(agent, call):
    tool, arguments = re.fullmatch(r"(\w+)\((.*)\)", call).groups()
    return agent(tool, **json.loads(arguments))


@pytest.fixture
def history(agent, at):
    """Four days, from Monday 1 March."""
    agent.add("one"), agent.add("two", type="bug"), agent.add("three"), agent.add("four", type="bug")
    at("2027-03-01 11:00")
    agent("claim_card", card="1")
    at("2027-03-01 15:00")
    agent.force_done("1")  # lead 6 h, cycle 4 h
    at("2027-03-02 09:00")
    agent("claim_card", card="2")
    agent.force_done("2")
    agent("move_card", card="3", column="cancelled", reason="No.")
    agent.add("five", type="bug")
    at("2027-03-03 09:00")
    agent("move_card", card="2", column="todo")
    agent("delete_card", card="4")
    agent("claim_card", card="5")
    at("2027-03-04 09:00")
    agent.force_done("2")  # lead 72 h, cycle 48 h


def test_trends_are_what_happened_on_each_day(agent, history):
    trends = agent("get_card_trends", since="2027-02-28")
    assert trends["days"] == ["2027-02-28", "2027-03-01", "2027-03-02", "2027-03-03", "2027-03-04"]
    assert {name: trends[name] for name in trends["totals"]} == {
        "created": [0, 4, 1, 0, 0],
        "done": [0, 1, 1, 0, 1],
        "cancelled": [0, 0, 1, 0, 0],
        "reopened": [0, 0, 0, 1, 0],
        "deleted": [0, 0, 0, 1, 0],
    }
    assert trends["flow"] == {
        "backlog": [0] * 5,
        "todo": [0, 3, 2, 1, 0],
        "doing": [0, 0, 0, 1, 1],
        "review": [0] * 5,
        "done": [0, 1, 2, 1, 2],
        "cancelled": [0, 0, 1, 1, 1],
    }
    assert trends["leadTimeHours"] == {"cards": 2, "p50": 6, "p85": 72, "p95": 72}
    assert trends["cycleTimeHours"] == {"cards": 2, "p50": 4, "p85": 48, "p95": 48}
    assert trends["cycleTimeByBucket"]["p50"] == [None, 4, None, None, 48]
    past = agent("get_card_trends", since="2027-02-22", until="2027-03-02", bucket="week")
    assert (past["days"], past["created"], past["flow"]["done"]) == (
        ["2027-02-22", "2027-03-01"],
        [0, 5],
        [0, 2],
    )
    assert past["leadTimeHours"]["cards"] == 1


def test_a_day_has_23_hours_when_the_clocks_go_forward(agent, at):
    agent("set_time_zone", timeZone="America/New_York")
    for moment in ("2027-03-14 04:59", "2027-03-14 05:00", "2027-03-15 03:59", "2027-03-15 04:00"):
        at(moment)
        agent.add()
    assert agent("get_card_trends", since="3d")["created"] == [1, 2, 1]


@pytest.mark.parametrize(
    ("since", "start"),
    [
        ("today", "2027-03-03T23:00:00Z"),
        ("Monday", "2027-02-28T23:00:00Z"),
        ("thursday", "2027-02-24T23:00:00Z"),
        ("36h", "2027-03-02T21:00:00Z"),
        ("1 week", "2027-02-25T23:00:00Z"),
        ("2 March 2027", "2027-03-01T23:00:00Z"),
        ("2027-03-02 08:30", "2027-03-02T07:30:00Z"),
        ("2027-03-02T08:30:00.000Z", "2027-03-02T08:30:00Z"),
    ],
)
def test_the_ways_to_say_since(agent, at, since, start):
    at("2027-03-04 09:00")
    agent("set_time_zone", timeZone="Europe/Paris")
    assert agent("standup", since=since)["since"] == start


@pytest.mark.parametrize(
    ("arguments", "valid"),
    [
        ({"since": "lately"}, "7d"),
        ({"since": "2027-03-01T25:00"}, "7d"),
        ({"since": "2030-01-01"}, "today"),
        ({"since": "today", "until": "yesterday"}, "today"),
        ({"since": "365d", "bucket": "day"}, "week"),
    ],
)
def test_a_bad_range_lists_what_is_valid(agent, at, arguments, valid):
    assert valid in agent.refused("INVALID_ARGUMENT", "get_card_trends", **arguments)["candidates"]


def test_health_names_the_cards_behind_each_figure(agent, at, history, start_agent, repo):
    agent.add(due="2027-03-19"), agent.add(due="2027-03-20", dependsOn=["5"]), agent.add(column="backlog")
    at("2027-03-20 09:00")
    gone = start_agent(repo)
    gone("claim_card", card="6", agent="lost")
    gone.close()
    health = agent("get_project_health")
    assert health["overdue"]["cards"] == [
        {"key": "API-6", "title": "A card", "due": "2027-03-19", "daysLate": 1}
    ]
    assert [(card["key"], card["days"]) for card in health["ageing"]["cards"]] == [
        ("API-5", 17),
        ("API-7", 16),
    ]
    assert (keys_in(health["blocked"]), keys_in(health["stalled"])) == (["API-7"], ["API-6"])
    bugs = health["bugs"]
    assert (set(keys_in(bugs["opened"])), keys_in(bugs["closed"]), bugs["net"], bugs["open"]) == (
        {"API-2", "API-5"},
        ["API-2"],
        1,
        1,
    )
    assert agent("get_project_health", limit=1)["ageing"]["total"] == 2


def test_the_standup_says_what_is_stuck_and_why(agent, history, start_agent, repo):
    gone = start_agent(repo)
    gone("claim_card", card=agent.add(), agent="lost")
    gone.close()
    agent("update_card", card=agent.add(), blocked="No access")
    standup = agent("standup")
    assert (keys_in(standup["finished"]), standup["bugsOpened"]) == (["API-2"], {"total": 0})
    assert [(who.get("agent"), keys_in(who)) for who in standup["inProgress"]["holders"]] == [
        (agent.label, ["API-5"]),
        ("lost", ["API-6"]),
    ]
    why = {card["key"]: card["why"] for card in standup["stuck"]["cards"]}
    assert (
        list(why) == ["API-6", "API-7"]
        and "(lost) has stalled" in why["API-6"]
        and why["API-7"] == "blocked: No access"
    )
    assert keys_in(agent("standup", since="tuesday")["bugsOpened"]) == ["API-5"]


def test_each_triage_entry_is_settled_by_its_next_call(agent, start_agent, repo):
    agent.add(priority="low"), agent.add(priority="urgent", column="backlog"), agent.add(assignee="me")
    agent.add(type="epic")
    agent.force_done(agent.add())
    gone = start_agent(repo)
    gone.claimed()
    gone.close()
    inbox = agent("triage_inbox")
    assert [keys_in(inbox[name]) for name in ("unowned", "stalled", "closedUnverified")] == [
        ["API-2", "API-1"],
        ["API-6"],
        ["API-5"],
    ]
    assert inbox["unowned"]["total"] == 2
    for _ in range(2):
        for section in agent("triage_inbox").values():
            for item in section.get("items", ()):
                follow(agent, item["next"])
    assert not any(section["total"] for section in agent("triage_inbox").values())


def test_verification_counts_each_done_card_by_its_last_attempt(agent, tmp_path):
    choose_checks(agent.folder, ["test", "-e", "ok"])
    marker = tmp_path / "api/ok"

    def work(card, fails_first, method):
        agent("claim_card", card=card)
        marker.unlink(missing_ok=True)
        if fails_first:
            assert run_line(agent("validate", card=card)["commands"][0], marker.parent).returncode
            agent("validate", card=card)
            assert agent("standup")["stuck"]["cards"][0]["why"] == "its last validation failed"
        marker.write_text(card + method)
        agent.pass_checks(card)
        agent.complete(card, verification={"method": method, "evidence": "ok"})

    work(agent.add(), True, "unverified")
    work(agent.add(), True, "tested")
    agent("move_card", card="1", column="todo")
    work("1", False, "tested")
    agent.force_done(agent.add())
    report = agent("get_verification_report")
    assert report["byMethod"] == [
        {"method": "tested", "cards": 2, "percent": 67},
        {"method": "override", "cards": 1, "percent": 33},
    ]
    assert report["firstTry"] == {"validated": 2, "passed": 1, "percent": 50}
    assert [(card["key"], card["reason"]) for card in report["overrides"]["cards"]] == [
        ("API-3", "For the test.")
    ]


def test_counts_and_breakdowns(agent):
    agent.add(labels=["a", "b"], points=2, area="Auth", type="bug", assignee="me")
    agent.force_done(agent.add(labels=["a"], points=3, area="Auth", priority="high"))
    agent.claimed()
    agent("delete_card", card=agent.add(labels=["a"], area="Auth"))
    overview = agent("get_card_overview")
    assert [column["count"] for column in overview["byColumn"]] == [0, 1, 1, 0, 1, 0]
    assert overview["byType"] == {"task": {"total": 2, "open": 1}, "bug": {"total": 1, "open": 1}}
    assert overview["byPriority"] == {"high": {"total": 1, "open": 0}, "medium": {"total": 2, "open": 2}}
    assert agent("get_breakdown", by="area")["groups"] == [
        {"name": "Auth", "total": 2, "open": 1, "inProgress": 0, "done": 1, "openPoints": 2, "donePoints": 3},
        {"name": "none", "total": 1, "open": 1, "inProgress": 1, "done": 0},
    ]
    me = agent("whoami")["name"]
    for by, totals in (("label", {"a": 2, "b": 1, "none": 1}), ("assignee", {me: 2, "none": 1})):
        assert {group["name"]: group["total"] for group in agent("get_breakdown", by=by)["groups"]} == totals
    assert [agent("search_cards", assignee=name)["total"] for name in ("me", "none")] == [2, 1]
    assert [(user["name"], user["openCards"]) for user in agent("list_users")["users"]] == [(me, 2)]


def test_my_work_has_assigned_cards_the_sprint_and_the_unowned_backlog(agent):
    agent("create_sprint", name="One")
    agent("activate_sprint", sprint="One")
    idea = agent.add(column="backlog")
    low, high = (
        agent.add(assignee="me", priority="low", sprint="One"),
        agent.add(assignee="me", priority="high", dependsOn=[idea]),
    )
    work = agent("my_work")
    assert [(card["key"], card.get("waitsFor")) for card in work["assigned"]] == [(high, [idea]), (low, None)]
    assert (work["sprint"]["scope"]["cards"], keys_in(work["unowned"])) == (1, [idea])


def test_activity_is_paged_and_filtered(agent, history):
    seen, cursor = [], ""
    while cursor is not None:
        page = agent("get_activity", limit=4, cursor=cursor)
        seen, cursor = seen + page["events"], page.get("nextCursor")
    assert len(seen) == page["total"] == 14 and (seen[0]["card"], seen[0]["kind"]) == ("API-2", "completed")
    assert [event["kind"] for event in agent("get_activity", card="4")["events"]] == ["deleted", "created"]
    assert agent("get_activity", since="yesterday", kind="Claimed")["total"] == 1
    assert "completed" in agent.refused("KIND_NOT_FOUND", "get_activity", kind="done")["candidates"]


def test_the_dashboard_and_search_reach_every_board(agent):
    assert agent("get_dashboard")["boards"] == agent("global_search", q="login")["cards"] == []
    agent.claimed("Fix login")
    agent("create_board", name="web")
    for tool, arguments in (
        ("create_card", {"title": "Style the login"}),
        ("log_decision", {"decision": "Logins use cookies", "confidence": "reviewed"}),
        ("create_sprint", {"name": "One", "goal": "Ship the Lógin"}),
    ):
        agent("call_write", tool=tool, arguments=arguments, board="web")
    boards = agent("get_dashboard")["boards"]
    assert [(b["board"], b["counts"], keys_in(b["mine"])) for b in boards] == [
        ("api", {"doing": 1}, ["API-1"]),
        ("web", {"todo": 1}, []),
    ]
    found = agent("global_search", q="login")
    assert found["totals"] == {"cards": 2, "decisions": 1, "sprints": 1}
    assert [(card["board"], card["key"]) for card in found["cards"]] == [("api", "API-1"), ("web", "WEB-1")]
    assert agent("whoami")["board"] == "api"


READS = ["standup", "triage_inbox", "get_project_health", "get_card_trends", "get_card_overview", "get_plan"]
READS += [
    "get_verification_report",
    "get_activity",
    "list_sprints",
    "list_labels",
    "get_platforms",
    "view_get",
]


def test_reports_answer_on_a_new_board_and_stay_small_on_a_wordy_one(agent):
    for tool in READS:
        assert agent(tool)
    cards = [
        {"title": "語" * 500, "type": "bug", "due": "2020-01-01", "area": f"{n}" * 40} for n in range(100)
    ]
    agent("create_cards_bulk", cards=cards)
    assert max(len(to_bytes(agent(tool))) for tool in READS) <= 10_000
    assert len(agent("get_card_trends", since="1975-01-01")["days"]) < 93
