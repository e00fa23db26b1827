"""`run --submit`'s own part, stepped by hand. The test is the agent, under the lease that an attempt would give it."""

import os
from contextlib import closing, contextmanager

import pytest

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.code.pull_duties import submitted_by_runs
from board_mcp.board.crew.attempts import begin_attempt
from board_mcp.board.inbox.reviews import accept_card
from board_mcp.crew.pulls import merges
from board_mcp.crew.terms import Limits, Terms
from board_mcp.toolkit.calls import Call
from board_mcp.workspace.leases import CARD_VARIABLE, begin_lease, end_lease
from board_mcp.workspace.worktrees.start import Wish, start_card
from tests.connectors.github.conftest import github  # noqa: F401
from tests.support.agents import REPORT, Agent, choose_checks
from tests.support.repos import Repo
from tests.support.waiting import wait_until


class Run:
    def __init__(self, agent, repo, stand_in):
        self.agent, self.repo, self.github, self.said = agent, repo, stand_in, []
        main = agent.app.workspace(writing=True)
        self.terms = Terms(main, [], Limits(agents=2), {}, submits=True, merges=True)

    @contextmanager
    def seat(self):
        with closing(Agent(self.repo)) as other:
            yield other.app.workspace(writing=True)

    def work(self, key, files, *, is_killed=False, **report):
        """Returns the briefing."""
        with self.seat() as seat:
            briefing = start_card(seat, key, RUN_LABEL, Wish(base="main", fetch=True), approved=True)
            seat.tracker.run(begin_attempt, card=key, client="test", most=1)
            home, session = seat.machine.settings.home, seat.machine.presence.session_id
            self.worktree = root = Repo(briefing["worktree"])
            lease = {"session": session, "card": key, "root": str(root), "checks": None, "setup": []}
            begin_lease(home, {**lease, "submits": True, "isReview": False})
            for name, text in files.items():
                root.write(name, text)
            with closing(Agent(root, resident=False)) as author:
                author("validate", card=key, run=True)
                if is_killed:
                    seat.machine.presence.leave()
                author("complete_card", card=key, **{**REPORT, **report})
            end_lease(home, session)
        return briefing

    def go(self):
        """As a new run would, until all that is left waits for others."""
        self.pulls = pulls = merges.PullRequests(self.terms, self.seat, lambda: None, watches=False)

        def has_settled():
            pulls.hear()
            if not pulls.jobs:
                pulls.turn(())
            self.said += [news.text for news in pulls.take_news()]
            return not pulls.jobs

        wait_until(has_settled)

    def approve(self, number):
        self.github.add_check(self.github.tip(self.github.pulls[number]["head"]))
        self.github.review(number, "ada", "APPROVED")

    def column(self, key):
        return self.agent("get_card", card=key)["column"]


@pytest.fixture
def run(agent, repo, github, monkeypatch):  # noqa: F811
    monkeypatch.setattr(merges, "SETTLING_SECONDS", 0)
    monkeypatch.setattr("board_mcp.connectors.github.merge_requests.POLL_SECONDS", 0)
    monkeypatch.setenv(CARD_VARIABLE, "API-1")
    github.protection = {"review", "up to date"}
    github.remote.git("config", "receive.denyNonFastForwards", "true")
    choose_checks(repo, ["sh", "-c", "! test -e one.txt -a -e clash.txt"])
    return Run(agent, repo, github)


def hook(repo, name, script):
    repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
    os.chmod(f"{repo}/.git/hooks/{name}", 0o755)


def test_a_conflict_goes_to_its_agent_and_the_card_keeps_its_report(run, agent):
    first, second = agent.add(), agent.add()
    for key in (first, second):
        run.work(key, {"one.txt": key})
        run.go()
    run.approve(1)
    run.approve(2)
    run.go()
    briefing = run.work(second, {"one.txt": "both"}, report="Kept both.")
    assert "conflict markers in one.txt" in briefing["sentBack"][0]["text"]
    run.go()
    run.approve(2)
    run.go()
    assert run.github.remote.git("show", "main:one.txt") == "both"
    assert agent("get_card", card=second)["completion"]["report"] == REPORT["report"]
    assert len(run.repo.git("worktree", "list").splitlines()) == 1


def test_what_fails_with_the_target_is_not_pushed(run, agent, repo):
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    pushed = run.github.tip(run.github.pulls[1]["head"])
    repo.write("clash.txt", "").commit().git("push", "-q", "origin", "main")
    run.approve(1)
    run.go()
    assert run.column("API-1") == "Doing"
    assert run.github.tip(run.github.pulls[1]["head"]) == pushed


def test_an_agent_that_outlives_its_run_still_gets_a_pull_request(run, agent):
    key = agent.add()
    run.work(key, {"one.txt": "1"}, is_killed=True)
    assert "run --submit" in agent("get_inbox")["items"][0]["next"]
    run.go()
    assert len(run.github.pulls) == 1


def test_a_card_whose_agent_made_a_call_after_its_run_died_is_started_again(run, agent):
    key = agent.add()
    with run.seat() as seat:
        root = start_card(seat, key, RUN_LABEL, Wish(base="main"), approved=True)["worktree"]
    with closing(Agent(Repo(root), resident=False)) as orphan:
        orphan("validate", card=key)
    assert [card["key"] for card in run.terms.outlook(10)["startable"]] == [key]


def test_what_a_hook_rewrites_is_checked_again(run, agent, repo):
    hook(repo, "pre-commit", "grep -q tidy one.txt || { echo tidy > one.txt; exit 1; }")
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    run.approve(1)
    run.go()
    assert run.github.remote.git("show", "main:one.txt") == "tidy"
    assert run.column("API-1") == "Done"


@pytest.mark.parametrize("name", ["commit-msg", "pre-push"])
def test_a_hooks_refusal_goes_to_the_agent(run, agent, repo, name):
    hook(repo, name, "echo Not like this >&2; exit 1")
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    assert "Not like this" in agent("get_card", card="API-1")["sentBack"][0]["text"]


def test_a_push_that_the_server_rejects_goes_to_a_person(run, agent):
    run.github.remote.write("hooks/pre-receive", "#!/bin/sh\necho Signed commits only; exit 1\n")
    os.chmod(f"{run.github.remote}/hooks/pre-receive", 0o755)
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    (item,) = agent("get_inbox")["items"]
    assert item["kind"] == "blocked"
    assert "Signed commits only" in item["text"]


def test_a_held_card_is_merged_only_once_it_is_accepted_and_asks_once(run, agent, repo):
    repo.write("board-mcp.config.json", '{"review": "always"}').commit().git("push", "-q", "origin", "main")
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    run.approve(1)
    run.go()
    assert run.column("API-1") == "Review"
    with Call(client="cli"):
        agent.step(accept_card, card="API-1")
    repo.edit().commit().git("push", "-q", "origin", "main")
    run.go()
    assert "took in origin/main, passed its checks, and was pushed to #1" in run.said
    run.approve(1)
    run.go()
    assert run.column("API-1") == "Done"


def test_a_refused_merge_is_told_and_not_tried_again(run, agent):
    run.work(agent.add(), {"one.txt": "1"})
    run.go()
    run.approve(1)
    run.github.script["PUT", "/merge"] = lambda answer: (405, {"message": "Deployments are required"})
    run.go()
    run.go()
    assert "Deployments are required" in agent("get_inbox")["items"][0]["text"]
    assert [card["duty"] for card in agent.step(submitted_by_runs, site=run.terms.site())] == ["wait"]
