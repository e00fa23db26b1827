import json
from urllib.parse import urlencode

import pytest

from board_mcp.board.code.pull_requests import record_submission
from board_mcp.server.webhook import signature
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.proof import prove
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
    proven = {
        "report": REPORT,
        "proof": prove(gate, REPORT).proof,
        "tree": repo.git("rev-parse", "HEAD^{tree}"),
    }
    agent.step(record_submission, card=card, claim=gate.card["claim"], pull=PULL, commits=[], **proven)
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
