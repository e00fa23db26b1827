"""Errors, timings and alerts go with an export."""

import pytest

from board_mcp.board.transfer.tables import TABLES
from tests.board.monitor.events import error, transaction


@pytest.mark.usefixtures("wait")  # each answer names the second at which it was made
def test_a_monitors_data_moves_with_its_board_and_its_secrets_do_not(owner, shop):
    secret = owner("monitor_configure", webhookUrl="https://example.com/S3CRET")["webhookSecret"]
    owner("monitor_create_alert", name="New", kind="new_error")
    shop.send(error())
    shop.send(transaction())
    parts = owner("export_rows")["parts"]
    exported = "".join(parts)
    assert [name for name in TABLES if name.startswith("monitor") and f'"row":"{name}"' not in exported] == []
    assert [text for text in (secret, "S3CRET", shop.dsn[7:39]) if text in exported] == []

    browser = owner.team.browser("Ana")
    browser("create_board", name="Copy")
    for _ in range(2):
        assert browser("import_archive", "Copy", parts=parts)["notCarried"] == []
    for tool in ("monitor_list_errors", "monitor_endpoints", "monitor_transactions"):
        assert browser(tool, "Copy") == browser(tool, "Shop")
    assert (
        browser("monitor_list_alerts", "Copy")["alerts"] == browser("monitor_list_alerts", "Shop")["alerts"]
    )
    assert browser("monitor_create_alert", "Copy", name="Next", kind="new_error")["alert"] == 2

    browser("create_board", name="Busy")
    browser("monitor_create_alert", "Busy", name="Own", kind="new_error")
    (loss,) = browser("import_archive", "Busy", parts=parts)["notCarried"]
    assert "New" in loss["items"]
