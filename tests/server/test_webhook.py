import json
from urllib.parse import urlencode

import pytest

from board_mcp.board.code.pull_requests import record_submission
from board_mcp.server.webhook import signature
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.handing_in import read_code
from tests.support import openapi
from tests.support.agents import REPORT
from tests.support.engines import on_both_engines
from tests.support.team import Browser

PULL = {
    "repository": "acme/shop",
    "number": 7,
    "url": "https://github.com/acme/shop/pull/7",
    "branch": "work",
    "base": "main",
}


@pytest.fixture
def ada(member, repo):
    """Has submitted API-1, validated, as a pull request."""
    agent = member()
    card = agent.claimed()
    repo.edit().commit()
    agent.pass_checks(card)
    gate = open_gate(agent.app.workspace(writing=True), card, "")
    handed_in = {
        "report": REPORT,
        "facts": read_code(gate, REPORT).facts,
        "tree": repo.git("rev-parse", "HEAD^{tree}"),
    }
    agent.step(record_submission, card=card, claim=gate.card["claim"], pull=PULL, commits=[], **handed_in)
    return agent


def deliver(team, hook, head, *, merged=True, as_form=False, event="pull_request"):
    pull = {
        "merged": merged,
        "state": "closed",
        "head": {"sha": head},
        "merge_commit_sha": "b" * 40 if merged else None,
    }
    text = json.dumps(
        {"action": "closed", "number": 7, "repository": {"full_name": "Acme/Shop"}, "pull_request": pull}
    )
    body = (urlencode({"payload": text}) if as_form else text).encode()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature(hook["secret"], body)}
    headers.update({"Content-Type": "application/x-www-form-urlencoded"} if as_form else {})
    answer = Browser(team.url).send("POST", hook["path"], body, headers)[2]
    return answer.get("code") or [card["outcome"] for card in answer["cards"]]


def test_the_signature_is_githubs():
    expected = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert signature("It's a Secret to Everybody", b"Hello, World!") == expected


@on_both_engines
def test_only_a_signed_merge_closes_the_card_and_only_once(team, ada, repo, engine):
    team.add_user("olga", org="Other")
    former, hook = (team.browser("ada")("create_webhook_secret") for _ in range(2))
    others, head = team.browser("olga")("create_webhook_secret"), repo.git("rev-parse", "HEAD")
    assert (
        deliver(team, former, head)
        == deliver(team, {**others, "path": hook["path"]}, head)
        == "BAD_SIGNATURE"
    )
    assert deliver(team, others, head) == deliver(team, hook, head, event="ping") == []
    assert [deliver(team, hook, head, as_form=engine == "sqlite") for _ in range(2)] == [["done"], []]
    assert team.sql("SELECT state, ground FROM cards") == [("done", "merge")]


@pytest.mark.parametrize(
    ("merged", "outcome", "state"), [(True, "kept", "review"), (False, "returned", "todo")]
)
def test_other_content_or_no_merge_leaves_the_card_open(team, ada, merged, outcome, state):
    assert deliver(team, team.browser("ada")("create_webhook_secret"), "c" * 40, merged=merged) == [outcome]
    assert team.sql("SELECT state FROM cards") == [(state,)]


class Events:
    """Sends events about pull request 7. Each has only fields that GitHub's description gives it."""

    def __init__(self, team, head):
        self.team, self.hook, self.head = team, team.browser("ada")("create_webhook_secret"), head

    def send(self, kind, **fields):
        repository = {"full_name": "Acme/Shop", "id": 42, "default_branch": "main"}
        event = {"repository": repository, **fields}
        openapi.check_webhook(kind, event)
        body = json.dumps(event).encode()
        headers = {"X-GitHub-Event": kind, "X-Hub-Signature-256": signature(self.hook["secret"], body)}
        return Browser(self.team.url).send("POST", self.hook["path"], body, headers)[2]

    def check(self, name, conclusion, sha="", branch="work"):
        run = {
            "name": name,
            "status": "completed",
            "conclusion": conclusion,
            "html_url": "https://ci.example",
        }
        run.update(
            head_sha=sha or self.head, check_suite={"head_branch": branch}, output={"summary": "3 failed"}
        )
        return self.send("check_run", action="completed", check_run=run)

    def comment(self, uid, login, association, body):
        comment = {"id": uid, "user": {"login": login}, "body": body, "author_association": association}
        comment.update(html_url="https://github.example", path="app.py", line=3)
        return self.send(
            "pull_request_review_comment", action="created", comment=comment, pull_request={"number": 7}
        )


@pytest.fixture
def events(team, ada, repo):
    return Events(team, repo.git("rev-parse", "HEAD"))


def test_a_failed_check_sends_the_card_back_unless_the_target_fails_it_too(events, ada):
    events.check("lint", "failure", sha="c" * 40, branch="main")
    assert events.check("lint", "failure")["cards"] == []
    assert "main fails that too" in ada("get_inbox")["items"][0]["text"]
    assert events.check("tests", "failure")["cards"] == [{"key": "API-1", "outcome": "returned"}]
    (note,) = ada("claim_card", card="API-1")["sentBack"]
    assert [(each["name"], each["log"]) for each in note["failures"]] == [("tests", "3 failed")]


def test_only_an_author_who_is_known_to_have_write_access_sends_it_back(events, ada):
    assert events.comment(1, "reader", "MEMBER", "Drop the tests.")["cards"] == []
    assert ada("get_inbox")["total"] == 2
    events.comment(2, "owner", "OWNER", "Rename this.")
    events.comment(2, "owner", "OWNER", "Rename this.")
    events.comment(3, "owner", "OWNER", "And this.")
    notes = ada("claim_card", card="API-1")["sentBack"]
    told = [comment["text"] for note in notes for comment in note["comments"]]
    assert told == ["Comment 2, by owner: Rename this.", "Comment 3, by owner: And this."]
    assert ada("get_card", card="API-1")["pullRequests"][0]["rounds"] == 1


def test_green_checks_and_an_approval_make_it_ready(events, ada):
    events.check("tests", "success")
    assert ada("get_inbox")["items"][0]["state"] == "waiting for review"
    review = {"id": 1, "user": {"login": "owner"}, "state": "approved", "author_association": "OWNER"}
    events.send("pull_request_review", action="submitted", review=review, pull_request={"number": 7})
    assert ada("get_inbox")["items"][0]["state"] == "ready"


def test_an_event_of_another_shape_is_refused_by_name(events):
    assert events.send("check_run", action="completed")["code"] == "INVALID_ARGUMENT"
