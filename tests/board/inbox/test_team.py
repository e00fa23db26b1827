"""What a team server learns, on both engines, and its webhook."""

import hmac

import pytest

from board_mcp.board.inbox.files import get_review_diff
from board_mcp.board.inbox.reviews import accept_card, get_review
from board_mcp.server.inbox import send_inbox_news
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace import approvals
from tests.support.agents import choose_checks
from tests.support.engines import chosen_tracker
from tests.support.loopback import Loopback

TEST = "def test_value():\n    assert secret_sauce() == 1\n\n\ndef test_other():\n    assert True\n"


@pytest.fixture(params=["sqlite", "postgres"])
def tracker(request, monkeypatch):
    monkeypatch.setenv("TEST_TRACKER", request.param)
    with chosen_tracker(request) as team:
        yield team


def stored(team):
    return str([team.sql(f"SELECT * FROM {table}") for table in TABLES])


TABLES = ("events", "card_work", "review_files", "card_bodies", "completions", "awaited_approvals")


def test_code_reaches_the_server_only_once_an_owner_has_turned_that_on(tracker, agent, person, repo):
    repo.write("test_app.py", TEST).commit()
    choose_checks(repo, ["true"])
    card = agent.claimed()
    repo.write(
        "test_app.py",
        "import pytest\n"
        + TEST.replace("== 1", "== 2").replace("def test_o", "@pytest.mark.skip\ndef test_o"),
    )
    agent.pass_checks(card)
    assert agent.complete(card)["held"][0]["rule"] == "skip"
    assert "secret_sauce" not in stored(tracker)
    review = person.step(get_review, card=card)
    assert review["noCode"]
    assert [(file["path"], file["added"], file["removed"]) for file in review["files"]] == [
        ("test_app.py", 3, 1)
    ]
    assert "+    assert secret_sauce() == 2" in agent("get_card", card=card, diffPage=1)["diff"]

    agent.refused("FORBIDDEN", "configure_inbox", shareCode=True)
    assert person("configure_inbox", shareCode=True)["shareCode"]
    person("review_card", card=card, verdict="changes", text="Once more")
    agent.pass_checks(agent("get_next_task")["card"]["key"])
    agent.complete(card)
    assert "secret_sauce" in person.step(get_review_diff, card=card)["files"][0]["patch"]
    with pytest.raises(Refusal, match="Only a person"):
        agent.step(accept_card, card=card)
    assert person.step(accept_card, card=card)["column"] == "Done"
    assert tracker.sql("SELECT * FROM review_files") == []


def test_the_server_learns_that_an_agent_waits_for_approval_but_not_for_what(
    tracker, agent, start_agent, repo, tmp_path
):
    card = agent.add()
    choose_checks(repo, ["secret-command"])
    agent("claim_card", card=card)
    request = agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True)
    agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True)
    (item,) = agent("get_inbox")["items"]
    assert (item["kind"], item["card"], item["text"]) == ("approval", card, "Run the checks")
    assert item["next"].endswith(f"approvals allow-once {request['id']}")
    assert "secret-command" not in stored(tracker)
    other_machine = start_agent(repo, home=str(tmp_path / "other"))
    (seen_there,) = other_machine("call_read", tool="get_inbox", board="api")["items"]
    assert "to allow validation" in seen_there["text"]
    assert "next" not in seen_there
    approvals.decide(agent.app.machine, request["id"], "denied")
    assert tracker.sql("SELECT * FROM awaited_approvals") == []


def test_the_webhook_gets_each_new_item_once(tracker, agent, person):
    old, card = agent.add(), agent.claimed()
    agent("update_card", card=old, blocked="Before it was turned on")
    person.refused("WEBHOOK_REQUIRED", "configure_inbox", webhook=True)
    with Loopback(lambda request: (200, None)) as receiver:
        secret = person("monitor_configure", webhookUrl=receiver.url)["webhookSecret"]
        person("configure_inbox", webhook=True)
        agent("ask_user", card=card, question="<!channel> Which port?")
        while not receiver.requests:  # the server's own job may be the one that sends
            send_inbox_news(tracker.service)
        send_inbox_news(tracker.service)
    (request,) = receiver.requests
    assert request.json()["text"] == "api: 1 new item in the inbox (API-2 question)"
    assert request.json()["items"][0]["text"] == "<!channel> Which port?"
    signature = hmac.new(secret.encode(), request.body, "sha256").hexdigest()
    assert request.headers["X-Board-Signature-256"] == f"sha256={signature}"
