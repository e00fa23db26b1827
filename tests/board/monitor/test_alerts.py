import hmac
import threading

from board_mcp.board.monitor.firing import FIRINGS_PER_HOUR
from board_mcp.server.ingest.jobs import send_webhooks
from tests.board.monitor.conftest import Member
from tests.board.monitor.events import batch, error, span
from tests.support.loopback import Loopback


def fired(caller):
    return sorted(firing["text"] for firing in caller("monitor_list_alerts").get("fired", ()))


def at_once(action, times=8):
    threads = [threading.Thread(target=action) for _ in range(times)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_a_new_error_and_its_regression_each_fire_once_into_the_inbox(owner, shop):
    owner("monitor_create_alert", name="New", kind="new_error")
    owner("monitor_create_alert", name="Back", kind="regression")
    at_once(lambda: shop.send(error()))
    assert (
        fired(owner) == ["New error E-1: KeyError: 'total'"]
        and owner("monitor_overview")["errors"]["count"] == 8
    )
    assert owner("triage_inbox")["alerts"]["items"][0]["name"] == "New"
    owner("monitor_update_alert", alert="new", acknowledge=True)
    owner("monitor_update_error", error="E-1", status="resolved")
    at_once(lambda: shop.send(error()))
    assert [item["name"] for item in owner("triage_inbox")["alerts"]["items"]] == ["Back"]
    owner("monitor_update_error", error="E-1", status="resolved")
    assert "alerts" not in owner("triage_inbox")
    owner("monitor_delete_alert", alert="1")
    assert fired(owner) == ["Regression of E-1: KeyError: 'total'"]


def test_an_alert_for_one_environment_fires_when_the_error_gets_there(agent, app):
    agent("monitor_create_alert", name="New", kind="new_error", environment="Production", action="card")
    app.send(error(environment="staging"))
    assert agent.keys() == []
    app.send(error(), error())
    app.send(error())
    assert (
        agent.keys(column="backlog") == [agent("monitor_get_error", error="E-1")["card"]]
        and len(fired(agent)) == 1
    )


def test_a_threshold_fires_once_and_again_only_after_a_quiet_window(owner, shop, wait):
    def slow(count, **fields):
        shop.send(batch(*(span("/pay", 900, **fields) for _ in range(count))))

    owner("monitor_create_alert", name="Many", kind="rate", threshold=2, action="card")
    owner("monitor_create_alert", name="Slow", kind="p95", threshold=500, route="/pay")
    shop.send(error(), error())
    slow(4)
    slow(9, attributes={"sentry.platform": "board-mcp"})
    assert fired(owner) == []
    slow(1)
    for _ in range(4):
        shop.send(*(error(timestamp=None) for _ in range(3)))
        wait(3)
    assert fired(owner) == ["5 errors in 5 minutes, above 2", "p95 of 900 ms in 5 minutes, above 500"]
    wait(7)
    shop.send(*(error(timestamp=None) for _ in range(3)))
    assert len(owner.keys(column="backlog")) == 2


def test_a_paused_alert_is_silent_and_a_flood_makes_few_cards(agent, app):
    agent("monitor_create_alert", name="New", kind="new_error", action="card")
    agent("monitor_update_alert", alert="New", enabled=False)
    app.send(error())
    assert agent.keys() == []
    agent("monitor_update_alert", alert="New", enabled=True)
    app.send(*(error(f"Flood{n}") for n in range(60)))
    assert len(agent.keys()) == FIRINGS_PER_HOUR


def test_a_rule_that_could_never_fire_is_refused(agent):
    agent.refused("INVALID_ARGUMENT", "monitor_create_alert", name="A", kind="p95")
    agent.refused("WEBHOOK_REQUIRED", "monitor_create_alert", name="A", kind="new_error", action="webhook")
    agent("monitor_create_alert", name="A", kind="rate", threshold=0)
    agent.refused("NAME_TAKEN", "monitor_create_alert", name="a", kind="regression")
    agent("monitor_update_alert", alert="A", threshold=9, windowMinutes=60)
    rule = {"alert": 1, "name": "A", "kind": "rate", "action": "inbox", "threshold": 9, "windowMinutes": 60}
    assert agent("monitor_list_alerts") == {"alerts": [{**rule, "enabled": True}]}


def drain(owner, receiver, requests):
    """The server's own job may be the one that sends."""
    at_once(lambda: send_webhooks(owner.team.service), 3)
    while len(receiver.requests) < requests:
        send_webhooks(owner.team.service)


def test_a_webhook_is_signed_retried_and_delivered_once(owner, shop, wait):
    statuses = [200, 500]
    with Loopback(lambda request: (statuses.pop(), None)) as receiver:
        secret = owner("monitor_configure", webhookUrl=f"{receiver.url}/hook/s3cret/?a=1")["webhookSecret"]
        owner("monitor_create_alert", name="New", kind="new_error", action="webhook")
        shop.send(error(value="<!channel>"), error())
        drain(owner, receiver, 1)
        while "lastFailure" not in (listed := owner("monitor_list_alerts"))["webhook"]:
            pass
        assert "500" in listed["webhook"]["lastFailure"] and "s3cret" not in str(listed)
        wait(1)
        drain(owner, receiver, 2)
        while "waiting" in owner("monitor_list_alerts")["webhook"]:
            pass
        wait(600)
        drain(owner, receiver, 2)
    first, second = receiver.requests
    assert first.body == second.body and (second.path, second.query) == ("/hook/s3cret/", {"a": "1"})
    assert second.json()["text"] == "Shop: the alert New fired (E-1)"
    signature = hmac.new(secret.encode(), second.body, "sha256").hexdigest()
    assert second.headers["X-Board-Signature-256"] == f"sha256={signature}"


def test_only_an_administrator_points_a_webhook_at_a_private_address(owner, shop, wait):
    owner.team.add_user("Bo", "owner")
    with Loopback(lambda request: (200, None)) as receiver:
        Member(owner.team, "Bo").refused("INVALID_ARGUMENT", "monitor_configure", webhookUrl=receiver.url)
        # As for a public name that has since been pointed at this machine
        owner("monitor_configure", webhookUrl=receiver.url)
        with owner.team.store.transaction(write=True) as db:
            db.execute("UPDATE monitors SET webhook_trusted = 0")
        owner("monitor_create_alert", name="New", kind="new_error", action="webhook")
        shop.send(error())
        while "alerts" not in owner("triage_inbox"):  # where it goes once every attempt has failed
            send_webhooks(owner.team.service)
            wait(240)
    assert "not a public address" in owner("monitor_list_alerts")["webhook"]["lastFailure"]
    assert receiver.requests == []
