"""The page as it is deployed, with real programs around it."""

import os
import re
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from board_mcp.server.ingest.jobs import send_webhooks
from tests.board.monitor.conftest import Reporter, wait  # noqa: F401
from tests.board.monitor.events import error
from tests.server.web.reading import answer, click, expect_keys, fill, go_to, shown_once, sign_in
from tests.support.engines import database_for
from tests.support.loopback import Loopback
from tests.support.needs import require
from tests.support.team import PASSWORD, Team
from tests.support.tls import certificate_in, free_port, nginx

# A busy machine is never idle, so the SDK is left to use its timers, as it does in Safari.
SHOP = """<!doctype html><script>requestIdleCallback = undefined</script><script src="/sentry.js"></script>
<script>Sentry.init({ dsn: "%s", tracesSampleRate: 1, integrations: [Sentry.browserTracingIntegration()] })</script>
<h1>The cart</h1><button onclick="for (const until = Date.now() + 120; Date.now() < until; );">Pay</button>"""

CLICK_IS_MEASURED = 'performance.getEntriesByType("first-input").length'


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    paths = certificate_in(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", paths[0])
    return paths


def test_sign_in_an_invitation_and_a_device_on_two_replicas_behind_nginx(
    certificate, cli, new_page, request, tmp_path
):
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    options = {"database": database_for("postgres", request), "publicUrl": url, "behindProxy": True}
    with ExitStack() as stack:
        replicas = [stack.enter_context(Team(tmp_path / name, **options)) for name in ("one", "two")]
        stack.enter_context(nginx(tmp_path, port, [one.server.origin.port for one in replicas], *certificate))
        owner, guest = new_page(ignore_https_errors=True), new_page(ignore_https_errors=True)
        owner.goto(f"{url}/setup#{replicas[0].setup_token}")
        fill(owner, "Create the account", name="admin", password=PASSWORD)
        click(owner, "New board")
        answer(owner, "Create", name="API")
        expect(owner.get_by_text("No cards yet")).to_be_visible()
        assert [cookie["secure"] for cookie in owner.context.cookies()] == [True]
        go_to(owner, "Settings")
        click(owner, "Invite")
        answer(owner, "Make a link")
        guest.goto(shown_once(owner, "Invitation link"))
        fill(guest, "Create the account", name="guest", password=PASSWORD)
        expect(owner.get_by_label("Role of guest")).to_have_value("member")
        go_to(owner, "Board")

        guest.context.clear_cookies()
        command = [*cli.program, "login", "--api-url", url]
        with subprocess.Popen(
            command, cwd=cli.folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as login:
            guest.goto(url + login.stderr.readline().strip().partition(url)[2])
            fill(guest, "Sign in", name="guest", password=PASSWORD)
            click(guest, "Continue")
            click(guest, "Approve")
            assert "as guest" in login.communicate()[0]
        cli("--api-url", url, "--board", "API", "add", "Through the proxy")
        expect_keys(owner, "API-1")


def test_an_alerts_webhook_is_retried_over_https_until_it_is_accepted(certificate, team, new_page, wait):  # noqa: F811
    team.add_user("owner")
    owner = team.browser("owner")
    owner("create_board", name="Shop")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*certificate)
    statuses = [200, 503, 500]
    with Loopback(lambda request: (statuses.pop(), None), tls=context) as receiver:
        owner("monitor_configure", webhookUrl=receiver.url)
        owner("monitor_create_alert", name="Pager", kind="new_error", action="webhook")
        Reporter(owner("monitor_setup", url=team.url)["dsn"]).send(error())
        page = sign_in(new_page(), team, "owner", "page=monitor")
        for minutes, failed in ((0, "1 attempt"), (1, "2 attempts")):
            wait(minutes)
            send_webhooks(team.service)
            expect(page.locator(".banner")).to_contain_text(f"Not delivered after {failed}")
        wait(5)
        send_webhooks(team.service)
        expect(page.locator(".banner")).to_have_count(0)
    assert receiver.url.startswith("https://")
    assert len({request.body for request in receiver.requests}) == 1
    assert statuses == []


def test_web_vitals_come_from_the_real_browser_sdk(agent, open_board, new_page):
    sdk = Path(require(os.environ.get("TEST_SENTRY_BROWSER"), "Sentry's browser SDK")).read_bytes()
    agent.add()
    board = open_board("page=monitor")
    cart = (SHOP % agent("monitor_setup", url=board.server.url)["dsn"]).encode()
    files = {"/sentry.js": (200, sdk, {"Content-Type": "text/javascript"})}
    with Loopback(
        lambda request: files.get(request.path, (200, cart, {"Content-Type": "text/html"}))
    ) as shop:
        visitor = new_page()
        with visitor.expect_response("**/envelope/**", timeout=60_000):
            visitor.goto(f"{shop.url}/cart")
        click(visitor, "Pay")
        visitor.wait_for_function(CLICK_IS_MEASURED)
        row = board.locator(".box", has_text="Web vitals").get_by_role("row", name="/cart")
        expect(row).to_be_visible()
        # The SDK reports the last of them as the visitor leaves.
        visitor.goto("about:blank")
        expect(row.get_by_role("cell")).to_have_text(["/cart", *[re.compile(r"\d")] * 5])
