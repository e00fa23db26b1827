"""Under `run`, Plane's limit and its outages are waited out. Whatever happens, each post arrives once."""

import time

import pytest

from board_mcp.board.code.landing_steps import cards_to_land, record_landings
from board_mcp.connectors.plane import logins
from board_mcp.connectors.plane.client import Plane
from board_mcp.workspace import patience
from tests.connectors.plane.routes import LIMITED, key_of
from tests.support.agents import REPORT, choose_checks

TOO_MANY = 429, LIMITED, {"Retry-After": 40}


@pytest.fixture
def linked(plane, start_agent, repo):
    agent = start_agent(repo)
    agent("link_workspace", plane="ACME")
    choose_checks(repo, ["true"])
    return agent


@pytest.fixture
def waits(monkeypatch):
    """Each wait of the run, which passes at once."""
    seen, now = [], time.time

    def wait(self, seconds, why):
        seen.append((seconds, why))
        return not self.gives_up()

    monkeypatch.setattr(patience.Patience, "wait", wait)
    monkeypatch.setattr(time, "time", lambda: now() + sum(seconds for seconds, _ in seen))
    with patience.as_a_run(print) as of_the_run:
        of_the_run.outage_seconds = patience.LONGEST_OUTAGE
        yield seen


def validated(agent, repo):
    agent("claim_card", card="ACME-1")
    repo.edit()
    agent.pass_checks("ACME-1")


def count(plane, task, text):
    return sum(text in comment for comment in plane.comments(task))


def test_a_limit_in_the_middle_of_a_claim_is_waited_out(plane, linked, waits):
    task = plane.task()
    plane.fail("PATCH", "", TOO_MANY)
    linked("claim_card", card="ACME-1")
    assert [round(seconds) for seconds, _ in waits] == [40]
    assert plane.shows(task)[0] == "In Progress"
    assert count(plane, task, "Claimed") == 1


def test_an_outage_and_a_lost_answer_are_waited_out(plane, linked, repo, waits):
    task = plane.task()
    validated(linked, repo)
    plane.lose_answer("POST", "comments", times=2)
    plane.fail("GET", "users/me", (502, b"Bad Gateway"), times=3)
    linked("complete_card", card="ACME-1", **REPORT)
    assert [seconds for seconds, _ in waits] == [2, 4, 8]
    assert plane.shows(task)[0] == "Done"
    assert count(plane, task, REPORT["report"]) == 1


def test_a_request_that_fails_while_plane_is_up_is_no_outage(plane, linked, waits):
    plane.task()
    plane.fail("PATCH", "", times=10)
    linked.refused("PLANE_FAILED", "claim_card", card="ACME-1")
    assert waits == []


def test_a_run_that_is_stopped_waits_no_longer(plane, linked, waits):
    plane.task()
    patience.of_the_run().gives_up = lambda: True
    plane.fail("PATCH", "", TOO_MANY)
    linked.refused("RATE_LIMITED", "claim_card", card="ACME-1")


def test_processes_know_what_the_others_have_spent(plane, linked):
    plane.rate_limit = 5
    login, home = logins.Login(plane.url, "acme", key_of("marta"), ""), linked.app.machine.settings.home
    one, other = Plane(home, login), Plane(home, login)
    for _ in range(4):
        one.ask_who_i_am()
    assert other.seconds_until_room_for(1) == 0
    assert other.seconds_until_room_for(2) > 50


def test_a_repeated_completion_with_other_notes_leaves_one_record(plane, linked, repo):
    task = plane.task()
    validated(linked, repo)
    plane.fail("PATCH", "", TOO_MANY)
    linked.refused("RATE_LIMITED", "complete_card", card="ACME-1", **REPORT)
    plane.block(task, plane.task("Other"))
    linked("complete_card", card="ACME-1", **REPORT)
    assert count(plane, task, REPORT["report"]) == 1
    assert count(plane, task, "blocked in Plane by ACME-2") == 1


def test_a_landing_that_plane_was_not_told_of_goes_with_the_next_call(plane, linked, repo):
    task = plane.task()
    validated(linked, repo)
    linked("complete_card", card="ACME-1", **REPORT)
    (card,) = linked.step(cards_to_land, cards=["ACME-1"])
    commit = {"sha": "a" * 40, "repository": "", "subject": "It"}
    plane.fail("POST", "comments", TOO_MANY)
    news = {"key": "ACME-1", "fingerprint": card["fingerprint"], "state": "landed", "commit": commit}
    linked.step(record_landings, news=[news])
    assert count(plane, task, "Landed") == 0
    linked("my_work")
    linked("my_work")
    assert count(plane, task, "Landed") == 1
