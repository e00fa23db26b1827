import random

import pytest

from board_mcp.toolkit.system import clock


def next_key(agent, /, **arguments):
    return agent("get_next_task", **arguments).get("card", {}).get("key")


def test_cards_are_handed_out_by_priority_then_board_order_and_never_twice(agent):
    agent("add_person", name="Ana")
    first, second, urgent = agent.add(), agent.add(), agent.add(priority="urgent")
    agent.add(priority="urgent", assignee="Ana"), agent.add(priority="urgent", column="backlog")
    agent("move_card", card=second, position=1)
    assert [next_key(agent, agent=label) for label in "abcd"] == [urgent, second, first, None]
    reason = agent("get_next_task")["reason"]
    assert "1 card ready but assigned to others, 3 cards in progress, 1 card in the backlog" in reason
    card = agent("get_card", card=first)
    assert (card["column"], card["assignee"]) == ("Doing", card["claim"]["user"])


def test_claiming_and_releasing_leave_the_board_order_alone(agent):
    keys = [agent.add() for _ in range(3)]
    agent("claim_card", card=keys[1])
    agent("release_card", card=keys[1], note="Half done: see the branch")
    assert agent.keys(column="todo") == keys
    briefing = agent("claim_card", card=keys[1])
    assert (briefing["comments"][0]["text"], briefing["comments"][0]["handOver"]) == (
        "Half done: see the branch",
        True,
    )


def test_claim_card_says_why_it_refuses(agent, start_agent, repo):
    held, done, blocked = agent.add(), agent.add(), agent.claimed()
    waiting, epic = agent.add(dependsOn=[held]), agent.add(type="epic")
    agent("claim_card", card=held, agent="one")
    agent.force_done(done)
    agent("release_card", card=blocked, blocked="No credentials")
    assert agent.refused("CARD_TAKEN", "claim_card", card=held, agent="two")["holder"]["agent"] == "one"
    start_agent(repo).refused("CARD_TAKEN", "claim_card", card=held, agent="one")
    agent.refused("CARD_DONE", "claim_card", card=done)
    assert "No credentials" in agent.refused("CARD_BLOCKED", "claim_card", card=blocked)["message"]
    assert agent.refused("DEPENDENCIES_OPEN", "claim_card", card=waiting)["waitsFor"] == [held]
    agent.refused("CARD_IS_EPIC", "claim_card", card=epic)


def test_a_blocked_card_is_not_handed_out_until_that_is_cleared(agent):
    key = agent.claimed()
    agent("release_card", card=key, blocked="No credentials")
    assert (next_key(agent), agent("my_work")["blocked"][0]["blocked"]) == (None, "No credentials")
    agent("update_card", card=key, blocked="")
    assert next_key(agent) == key


def test_moving_to_doing_is_a_claim(agent, start_agent, repo):
    key = agent.add()
    waiting = agent.add(dependsOn=[key])
    agent("move_card", card=key, column="in progress")
    start_agent(repo).refused("CARD_TAKEN", "move_card", card=key, column="doing")
    agent.refused("DEPENDENCIES_OPEN", "move_card", card=waiting, column="doing")
    repo.edit()
    agent.pass_checks(key)
    assert agent.complete(key)["changedFileCount"] == 1


def test_no_other_process_can_end_a_live_claim(agent, start_agent, repo):
    key, other = agent.claimed(), start_agent(repo)
    for tool, arguments in (
        ("release_card", {}),
        ("move_card", {"column": "todo"}),
        ("delete_card", {}),
        ("validate", {}),
    ):
        other.refused("CARD_TAKEN", tool, card=key, **arguments)


def test_a_card_in_review_keeps_its_claim_and_one_in_todo_does_not(agent):
    key = agent.claimed()
    agent("move_card", card=key, column="review")
    assert "claim" in agent("get_card", card=key)
    agent("move_card", card=key, column="todo")
    assert "claim" not in agent("get_card", card=key)


@pytest.mark.embedded_only
def test_silence_never_stalls_a_living_process(agent, start_agent, repo, monkeypatch):
    key = agent.claimed()
    later = clock.now() + 30 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    start_agent(repo).refused("CARD_TAKEN", "claim_card", card=key)


def test_a_claim_with_no_process_stalls_after_eight_idle_hours(agent, start_agent, repo, monkeypatch):
    terminal = start_agent(repo, resident=False)
    key, began = terminal.claimed(), clock.now()

    def stalled_after(hours):
        monkeypatch.setattr(clock, "now", lambda: began + hours * clock.HOUR)
        return agent("get_card", card=key)["claim"].get("stalled", False)

    assert not stalled_after(7)
    terminal("add_comment", card=key, text="Still at it")
    assert not stalled_after(14)
    assert stalled_after(16)


def test_when_its_process_dies_a_card_stalls_and_only_its_owner_resumes_it(start_server, repo):
    first = start_server(repo)
    key = first("claim_card", card=first.add(), agent="one")["card"]["key"]
    urgent = first.add(priority="urgent")
    repo.edit()
    first.pass_checks(key)
    first.close()

    second = start_server(repo)
    assert [card["key"] for card in second("my_work")["stalled"]] == [key]
    assert next_key(second, agent="two") == urgent
    briefing = second("get_next_task", agent="one")
    assert (briefing["card"]["key"], briefing["resumed"]) == (key, True)
    assert second.complete(key)["changedFileCount"] == 1


def test_taking_a_stalled_card_and_taking_over_a_live_one_are_recorded(agent, start_agent, repo):
    dead = start_agent(repo)
    stalled, live = dead.claimed(), agent.claimed()
    dead.close()
    assert agent("claim_card", card=stalled, agent="new")["takenFrom"]["stalled"] is True
    other = start_agent(repo)
    assert other.refused("INVALID_ARGUMENT", "claim_card", card=live, takeOver=True)["field"] == "reason"
    other("claim_card", card=live, takeOver=True, reason="It died")
    newest = [agent("get_card_history", card=key)["events"][0] for key in (stalled, live)]
    assert [(event["kind"], event.get("text")) for event in newest] == [
        ("taken_over", None),
        ("taken_over", "It died"),
    ]
    agent.refused("CARD_TAKEN", "validate", card=live)


def test_among_several_worktrees_cwd_is_required_and_named(agent, repo, tmp_path):
    side = repo.add_worktree(tmp_path / "side")
    keys = [agent.add() for _ in range(3)]
    assert agent.refused("CWD_REQUIRED", "get_next_task")["candidates"] == [str(repo), str(side)]
    agent.refused("CWD_REQUIRED", "move_card", card=keys[0], column="doing")
    (side.root / "deep").mkdir()
    alone = agent("get_next_task", cwd=str(side.root / "deep"), agent="one")
    assert (alone["worktree"], "warnings" in alone) == (str(side), False)
    assert "warnings" not in agent("get_next_task", cwd=str(repo), agent="two")
    assert f"{keys[0]} by" in agent("get_next_task", cwd=str(side), agent="three")["warnings"][0]


def test_my_work_lists_active_cards_and_what_is_ready(agent):
    assert agent("my_work") == {"active": [], "stalled": [], "blocked": []}
    held, ready = agent.claimed(), agent.add()
    work = agent("my_work")
    assert ([card["key"] for card in work["active"]], [card["key"] for card in work["ready"]]) == (
        [held],
        [ready],
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_card_has_one_holder_whatever_agents_do(start_agent, tmp_path, seed):
    chance = random.Random(seed)
    servers = [start_agent(tmp_path) for _ in range(3)]
    keys = [servers[0].add() for _ in range(5)]
    holders = {}  # key: (server, label); a server that is no longer in `servers` has died
    for _ in range(150):
        place, label, key = chance.randrange(3), chance.choice("ab"), chance.choice(keys)
        server, action = servers[place], chance.choice(["next", "claim", "release", "release", "restart"])
        is_free = key not in holders or holders[key][0] not in servers or holders[key] == (server, label)
        if action == "restart":
            server.close()
            servers[place] = start_agent(tmp_path)
        elif action == "next":
            resumable = {k for k, (owner, name) in holders.items() if owner not in servers and name == label}
            handed = next_key(server, agent=label)
            if (server, label) in holders.values():
                assert handed is None
            else:
                assert handed in (resumable or set(keys) - set(holders) or {None})
            holders.update({handed: (server, label)} if handed else {})
        elif action == "claim":
            assert server.attempt("claim_card", {"card": key, "agent": label})[1] == (not is_free)
            holders.update({key: (server, label)} if is_free else {})
        else:
            may_release = is_free and key in holders
            assert server.attempt("release_card", {"card": key, "agent": label})[1] == (not may_release)
            if may_release:
                del holders[key]
        shown = {
            c["key"]: (c["claim"]["agent"], "stalled" in c["claim"])
            for c in servers[0]("search_cards")["cards"]
            if "claim" in c
        }
        assert shown == {k: (name, owner not in servers) for k, (owner, name) in holders.items()}


def test_my_work_tells_another_agents_card_from_mine(agent, start_agent, repo):
    mine, theirs = agent.claimed(), start_agent(repo).claimed()
    marks = {row["key"]: row.get("heldByAnotherAgent") for row in agent("my_work")["active"]}
    assert marks == {mine: None, theirs: True}


def test_a_card_in_review_whose_process_has_ended_is_not_stalled(start_agent, repo):
    author, other = start_agent(repo), start_agent(repo)
    card = author.claimed()
    author("move_card", card=card, column="review")
    author.close()
    assert "stalled" not in other("get_card", card=card)["claim"]
    assert card not in other("get_next_task")["reason"]
    assert other("my_work")["stalled"] == []


def test_a_person_is_never_taken_for_the_agent_that_claimed_from_the_terminal(start_agent, repo):
    terminal = start_agent(repo, resident=False)
    card = terminal("claim_card", card=terminal.add(), agent="builder")["card"]["key"]
    refusal = terminal.refused("CARD_TAKEN", "move_card", card=card, column="todo")
    assert refusal["holder"]["agent"] == "builder"
    terminal("release_card", card=card)
    released, claimed = terminal("get_card_history", card=card)["events"][:2]
    assert "builder" in claimed["by"]
    assert "builder" not in released["by"]


def test_a_holder_that_leaves_its_label_out_still_acts_under_it(agent):
    card = agent("claim_card", card=agent.add(), agent="builder")["card"]["key"]
    agent("move_card", card=card, column="review")
    assert "builder" in agent("get_card_history", card=card)["events"][0]["by"]
