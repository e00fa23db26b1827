"""Every list leads to its end."""

import pytest
from playwright.sync_api import expect

from board_mcp.board.page.reading import plan_graph
from board_mcp.board.reports.trends import _percentiles
from tests.board.monitor.conftest import Reporter
from tests.board.monitor.events import error, frame
from tests.server.web.reading import answer, click, expect_keys, shown_once, tile
from tests.support.loopback import Loopback


def reporting_page(agent, open_board):
    agent.add()
    page = open_board("page=monitor")
    return page, Reporter(agent("monitor_setup", url=page.server.url)["dsn"])


def test_errors_and_firings_are_counted_paged_searched_and_seen_one_by_one(agent, open_board):
    page, application = reporting_page(agent, open_board)
    agent("monitor_create_alert", name="Watch", kind="new_error")
    for number in range(1, 31):
        application.send(error(f"Fault{number}", frames=[frame(f"step_{number}")], ago=100 - number))
    errors = page.locator(".box", has=page.get_by_role("heading", name="Errors ("))
    expect(errors).to_contain_text("25 of 30")
    expect(errors.locator("tbody tr").first).to_contain_text("Fault30")
    click(errors, "Show more")
    expect(errors.locator("tbody tr")).to_have_count(30)
    page.get_by_label("Search errors").fill("e-17")
    expect(errors.locator("tbody b")).to_contain_text(["Fault17"])

    expect(page.get_by_text("3 of 20")).to_be_visible()
    page.get_by_role("button", name="Seen").first.click()
    expect(page.get_by_text("3 of 19")).to_be_visible()


def test_an_old_error_shows_its_trace_its_causes_and_its_undelivered_alert(agent, open_board):
    page, application = reporting_page(agent, open_board)
    with Loopback(lambda request: (500, None)) as receiver:
        click(page, "Set a webhook")
        answer(page, "Save", webhookUrl=receiver.url)
        assert shown_once(page, "Signing secret")
        agent("monitor_create_alert", name="Pager", kind="new_error", action="webhook")
        kind, event = error(ago=40 * 3600)
        event["exception"]["values"].insert(0, {"type": "OSError", "value": "disk"})
        application.send((kind, event))
        expect(page.get_by_text("answered with status 500")).to_be_visible()
    expect(page.locator(".banner")).to_contain_text("Not delivered after 1 attempt")
    page.get_by_role("link", name="New error E-1").click()
    expect(page.locator(".box h3")).to_have_text(["KeyError: 'total'", "Caused by OSError: disk"])
    page.get_by_role("link", name="Pager").click()
    expect(page.get_by_label("Pager", exact=True)).to_be_focused()


def test_deleted_cards_are_searched_read_and_erased(agent, open_board):
    keys = [agent.add("Login form", description="The old plan."), agent.add("Typo")]
    agent("add_comment", card=keys[0], text="A secret")
    for key in keys:
        agent("delete_card", card=key)
    page = open_board("deleted=true&q=login")
    expect_keys(page, keys[0])
    tile(page, keys[0]).click()
    expect(page.locator("#panel")).to_contain_text("The old plan.")
    click(page, "Erase this comment")
    answer(page, "Erase")
    expect(page.locator(".comment")).not_to_contain_text("A secret")
    click(page, "Erase for good")
    answer(page, "Erase")
    assert agent.keys(deleted=True) == keys[1:]


def test_the_graph_has_every_dependency_and_an_agents_plan_keeps_the_critical_one(agent):
    light = [agent.add(points=1) for _ in range(11)]
    heavy = agent.add(points=8)
    agent.add(points=1, dependsOn=[*light, heavy])
    assert agent.step(plan_graph)["waves"][1]["cards"][0]["after"] == [*light, heavy]
    assert agent("get_plan")["waves"][1]["cards"][0]["after"] == [*light[:9], heavy]


@pytest.mark.parametrize("seconds", [15, 50])
def test_a_short_cycle_time_keeps_its_seconds(seconds):
    assert round(_percentiles([seconds * 1000])["p50"] * 3600) == seconds
