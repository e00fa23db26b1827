"""What the monitor does between requests: it sends webhooks, and prunes boards that have gone quiet."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from contextlib import closing

from board_mcp.board.monitor import outbox
from board_mcp.board.monitor.intake import open_for_writing
from board_mcp.board.monitor.retention import prune
from board_mcp.server.routing import job
from board_mcp.server.service import Service
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import HttpClient

WEBHOOK_SECONDS = 5


@job(seconds=2)
def send_webhooks(service: Service) -> None:
    with service.store.transaction(write=False) as db:
        waiting = [] if service.settings.read_only else outbox.due(db)
    failing = set()
    for board_id, uid in waiting:
        if board_id in failing:  # one dead receiver must not hold up other boards for long
            continue
        with service.store.transaction(write=True) as db:
            delivery = outbox.lease(db, board_id, uid)
        if delivery:
            failure = deliver(delivery)
            failing.update([board_id] if failure else [])
            with service.store.transaction(write=True) as db:
                outbox.settle(db, delivery, failure)


def deliver(delivery: outbox.Delivery) -> str | None:
    """What went wrong, if anything. Nothing of the answer but its status is kept."""
    if not delivery.url:
        return "The webhook was removed."
    signature = hmac.new(delivery.secret.encode(), delivery.body, "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "X-Board-Signature-256": f"sha256={signature}"}
    with closing(
        HttpClient(delivery.url, seconds=WEBHOOK_SECONDS, max_bytes=10**6, follow_redirects=False)
    ) as client:
        try:
            # Such an address is https, so a name that resolves anew to a private host fails at the certificate.
            if not delivery.may_be_private and not _is_public(client.origin.host):
                return f"{client.origin} is not a public address."
            status = client.request("POST", delivery.url, body=delivery.body, headers=headers).status
        except Refusal as refusal:
            return refusal.message
        except (OSError, ValueError):
            return f"{client.origin} has no address."
    return None if 200 <= status < 300 else f"{client.origin} answered with status {status}."


def _is_public(host: str) -> bool:
    return all(ipaddress.ip_address(found[4][0]).is_global for found in socket.getaddrinfo(host, None))


@job(seconds=600)
def prune_quiet_boards(service: Service) -> None:
    with service.store.transaction(write=False) as db:
        quiet = db.column("SELECT board_id FROM monitors WHERE pruned_at < ?", clock.now() - clock.HOUR)
    for board_id in () if service.settings.read_only else quiet:
        with service.store.transaction(write=True) as db:
            prune(*open_for_writing(db, board_id))
